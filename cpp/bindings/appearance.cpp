// The steps of the appearance model: find superpixels, merge them, and refine the contours.
#include "bindings/pixels.hpp"
#include "bindings/tables.hpp"
#include "sna/segmentation/appearance/contours.hpp"
#include "sna/segmentation/appearance/merging.hpp"
#include "sna/segmentation/appearance/superpixels.hpp"

namespace appearance = sna::segmentation::appearance;

namespace sna::bindings {
namespace {

using namespace appearance;
using OptionalFloats = std::optional<Array<float>>;
using Range = std::array<float, 2>;  // Of sRGB colors, or of a boundary map.

struct SuperpixelArrays {
  Array<Node> base, endpoints;
  Array<float> edges, histograms, codebook;
  Array<RegionFeatures> features;
};

ColorSource make_source(const py::array& image, double data_range, const OptionalFloats& axes,
                        Range value_range, const Array<float>& limits) {
  const Pixels pixels = make_pixels(image, data_range);
  require(axes ? axes->ndim() == 2 && std::size_t(axes->shape(0) - 1) < kColorAxes &&
                     std::size_t(axes->shape(1)) == pixels.channels + 1
               : pixels.channels == 3,
          "axes must have shape (1 to 5, channels + 1), or be None for 3 channels");
  const auto ranges = view_records<ValueRange>(limits);
  require(ranges.empty() || ranges.size() == pixels.channels,
          "limits must be empty or have one row for each channel");
  return {pixels,
          axes ? view_array(*axes) : std::span<const float>{},
          {value_range[0], value_range[1]},
          ranges};
}

SuperpixelArrays call_find_superpixels(
    const py::array& image, double data_range, const OptionalFloats& axes, Range value_range,
    const Array<float>& limits, const std::optional<Array<bool>>& mask,
    std::array<double, 3> spacing, int connectivity, const std::optional<Array<Node>>& regions,
    const OptionalFloats& boundaries, float blur, float noise, bool despeckle, float target_area,
    const OptionalFloats& codebook, unsigned threads, const py::object& progress) {
  const ColorSource source = make_source(image, data_range, axes, value_range, limits);
  const std::size_t size = source.pixels.size;
  const MaskedLattice domain{make_lattice(image, Axes::zyx_channel, spacing, connectivity), spacing,
                             view_array(mask, size, "mask")};
  const auto map = view_array(boundaries, size, "boundaries");
  SuperpixelOptions options{view_array(regions, size, "regions"), target_area, {}};
  if (codebook) {
    require(view_records<Codebook>(*codebook).size() == 1, "codebook must have one row");
    options.codebook = view_records<Codebook>(*codebook)[0];
  }
  Superpixels result;
  EdgeList list = run_without_gil(threads, progress, [&](Context& context) {
    context.begin_stage(0.3);
    PixelFeatures planes =
        map.empty()
            ? compute_color_features(context, domain, source, {blur, noise, despeckle})
            : smooth_boundary_map(context, domain, map, {value_range[0], value_range[1]}, blur);
    result = find_superpixels(context, domain, std::move(planes), options);
    return EdgeList(context, result.graph);
  });
  return {.base = to_numpy(std::move(result.base), get_shape(domain.lattice)),
          .endpoints = to_table<Node>(std::move(list.endpoints)),
          .edges = to_table<float>(std::move(list.edges)),
          .histograms = to_table<float>(std::move(result.histograms)),
          .codebook = to_table<float>(std::vector{result.codebook}),
          .features = to_numpy(std::move(result.features))};
}

auto call_merge_superpixels(const Array<Node>& endpoints, const Array<float>& edge_table,
                            const Array<RegionFeatures>& feature_array,
                            const Array<float>& histogram_table, int dimensions,
                            Exponents exponents, float min_size, float threshold, float noise,
                            unsigned threads, const py::object& progress) {
  const auto edges = view_records<Boundary>(edge_table);
  const auto features = view_array(feature_array);
  const auto histograms = view_records<Histogram>(histogram_table);
  require(histograms.empty() || histograms.size() == features.size(),
          "histograms must be empty or have the length of features");
  require(dimensions > 0, "dimensions must be positive");
  const auto pairs = validate_endpoints(endpoints, edge_table.shape(0), features.size());
  auto [merges, n_selected] = run_without_gil(threads, progress, [&](Context& context) {
    const auto graph = build_from_edge_list(context, Node(features.size()), pairs,
                                            [&](std::size_t e) { return edges[e]; });
    return merge_superpixels(context, graph, features, histograms,
                             {dimensions, exponents, min_size, threshold, noise});
  });
  return std::pair{to_numpy(std::move(merges)), n_selected};
}

auto call_refine_contours(const py::array& image, double data_range, const OptionalFloats& axes,
                          Range value_range, const Array<float>& limits, int connectivity,
                          py::array_t<Node, py::array::c_style>& base,
                          const Array<RegionFeatures>& feature_array,
                          const Array<Node>& region_lookup, float noise, float min_step,
                          double min_size, unsigned threads, const py::object& progress) {
  const ColorSource source = make_source(image, data_range, axes, value_range, limits);
  const Lattice lattice = make_lattice(image, Axes::zyx_channel, {1, 1, 1}, connectivity);
  const auto features = view_array(feature_array);
  check_aligned(base);
  const std::span labels(base.mutable_data(), std::size_t(base.size()));
  const auto lookup = view_array(region_lookup);
  require(labels.size() == lattice.size() && lookup.size() == features.size() + 1 &&
              std::max(std::ranges::max(labels), std::ranges::max(lookup)) <= features.size(),
          "base, features and region_lookup have inconsistent sizes or labels");
  return to_numpy(run_without_gil(threads, progress, [&](Context& context) {
    refine_contours(context, lattice, source, features, lookup, noise, min_step, min_size,
                    labels.data());
    return renumber_labels(context, labels, Node(features.size()));
  }));
}

}  // namespace

void register_appearance(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(RegionFeatures, area, boundary_strength, mean);
  PYBIND11_NUMPY_DTYPE(Merge, survivor, absorbed, score, boundary_length, smaller_area,
                       boundary_strength, color_step);
  py::class_<Exponents>(module, "Exponents")
      .def(py::init<float, float, float, float, float, float, float, float, float, float>(),
           py::kw_only(), "size"_a, "union_size"_a, "boundary_length"_a, "boundary_strength"_a,
           "interior_strength"_a, "contrast"_a, "histogram"_a, "mean_difference"_a,
           "strength_floor"_a, "histogram_floor"_a);
  py::class_<SuperpixelArrays>(module, "Superpixels")
      .def_readonly("base", &SuperpixelArrays::base, "Labels from 1, as (z, y, x).")
      .def_readonly("endpoints", &SuperpixelArrays::endpoints, "Pairs of labels minus 1.")
      .def_readonly("edges", &SuperpixelArrays::edges, "Rows of summed strength and length.")
      .def_readonly("histograms", &SuperpixelArrays::histograms, "In pixels; empty for a map.")
      .def_readonly("codebook", &SuperpixelArrays::codebook)
      .def_readonly("features", &SuperpixelArrays::features, "area, boundary_strength and mean.");
  module.def("find_superpixels", call_find_superpixels, "image"_a, py::kw_only(), "data_range"_a,
             "axes"_a, "value_range"_a, "limits"_a, "mask"_a, "spacing"_a, "connectivity"_a,
             "regions"_a, "boundaries"_a, "blur"_a, "noise"_a, "despeckle"_a, "target_area"_a,
             "codebook"_a, "threads"_a, "progress"_a);
  module.def("merge_superpixels", call_merge_superpixels, "endpoints"_a, "edges"_a, "features"_a,
             "histograms"_a, py::kw_only(), "dimensions"_a, "exponents"_a, "min_size"_a,
             "threshold"_a, "noise"_a, "threads"_a, "progress"_a,
             "Return the merges, and how many of them give the result.");
  module.def("refine_contours", call_refine_contours, "image"_a, py::kw_only(), "data_range"_a,
             "axes"_a, "value_range"_a, "limits"_a, "connectivity"_a, "base"_a.noconvert(),
             "features"_a, "region_lookup"_a, "noise"_a, "min_step"_a, "min_size"_a, "threads"_a,
             "progress"_a,
             "Refine and renumber `base` in place, and return the new label for each old label.");
}

}  // namespace sna::bindings
