// The Potts models on an image.
#include <pybind11/native_enum.h>

#include "bindings/pixels.hpp"
#include "bindings/tree.hpp"
#include "sna/segmentation/segment.hpp"

namespace sna::bindings {
namespace {

using namespace segmentation;

bool is_in_range(std::span<const float> values, float max) {
  return std::ranges::all_of(values, [=](float value) { return value >= 0 && value <= max; });
}

SegmentOptions make_options(Model model, std::vector<float> betas, Node min_size,
                            Optimizer optimizer, std::vector<float> temperatures, Node n_labels,
                            bool relabel, bool nested, bool refine, std::uint64_t seed) {
  require(is_in_range(betas, 1e20f), "betas must be in [0, 1e20]");
  require(is_in_range(temperatures, 1e20f), "temperatures must be in [0, 1e20]");
  require(n_labels != 1 && n_labels <= kMaxNodes, "n_labels must be 0 or in [2, 2**30]");
  return {model, betas, min_size, optimizer, temperatures, n_labels, relabel, nested, refine, seed};
}

TreeArrays segment_image(const py::array& image, double data_range, const DistanceOptions& distance,
                         const std::optional<Array<bool>>& mask, std::array<double, 3> spacing,
                         int connectivity, const std::optional<Array<Node>>& regions,
                         const std::optional<Array<float>>& boundaries,
                         const std::optional<Array<float>>& beta_map, const SegmentOptions& options,
                         unsigned threads, const py::object& progress) {
  require(options.model == Model::edge || !(boundaries || beta_map),
          "boundaries and beta_map require the edge model");
  const Pixels pixels = make_pixels(image, data_range);
  const SegmentInputs inputs{make_lattice(image, Axes::zyx_channel, spacing, connectivity),
                             pixels,
                             make_distance(distance, pixels),
                             view_array(mask, pixels.size, "mask"),
                             view_array(regions, pixels.size, "regions"),
                             view_array(boundaries, pixels.size, "boundaries"),
                             view_array(beta_map, pixels.size, "beta_map")};
  require(is_in_range(inputs.beta_map, 1e6f), "beta_map must be in [0, 1e6]");
  Segmentation result = run_without_gil(
      threads, progress, [&](Context& context) { return segment(context, inputs, options); });
  return to_tree_arrays(std::move(result.tree), get_shape(inputs.lattice), result.beta);
}

}  // namespace

void register_segmentation(py::module_& module) {
  py::native_enum<Model>(module, "PottsModel", "enum.Enum")
      .value("edge", Model::edge)
      .value("mean", Model::mean)
      .value("mixed", Model::mixed)
      .value("histogram", Model::histogram)
      .value("pooled", Model::pooled)
      .finalize();
  py::native_enum<Optimizer>(module, "PottsOptimizer", "enum.Enum")
      .value("dominant", Optimizer::dominant)
      .value("icm", Optimizer::icm)
      .value("anneal", Optimizer::anneal)
      .value("metropolis", Optimizer::metropolis)
      .value("hcf", Optimizer::hcf)
      .finalize();
  py::class_<SegmentOptions>(module, "SegmentOptions", "See sna/segmentation/segment.hpp.")
      .def(py::init(&make_options), py::kw_only(), "model"_a, "betas"_a, "min_size"_a,
           "optimizer"_a, "temperatures"_a, "n_labels"_a, "relabel"_a, "nested"_a, "refine"_a,
           "seed"_a);
  module.def("segment_image", segment_image, "image"_a, py::kw_only(), "data_range"_a, "distance"_a,
             "mask"_a, "spacing"_a, "connectivity"_a, "regions"_a, "boundaries"_a, "beta_map"_a,
             "options"_a, "threads"_a, "progress"_a,
             "Segment a (z, y, x, channel) image. Betas apply to `image / data_range`.");
}

}  // namespace sna::bindings
