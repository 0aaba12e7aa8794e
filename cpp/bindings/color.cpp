#include <pybind11/native_enum.h>

#include "bindings/pixels.hpp"
#include "sna/color/growing.hpp"
#include "sna/color/maps.hpp"

namespace sna::bindings {
namespace {

using namespace color;

using Mask = std::optional<Array<bool>>;
constexpr std::size_t kMaxClasses = 1 << 12;

// Clustering sets `energy` and `beta`. Region growing sets the tolerances.
struct ClassArrays {
  Array<Node> labels;
  Array<float> prototypes;
  std::optional<double> energy;
  float beta, tolerance, step_tolerance;
};

MaskedImage make_image(const py::array& image, double data_range, const Mask& mask,
                       std::array<double, 3> spacing = {1, 1, 1}, int connectivity = 1) {
  const Pixels pixels = make_pixels(image, data_range);
  return {make_lattice(image, Axes::zyx_channel, spacing, connectivity), pixels,
          view_array(mask, pixels.size, "mask")};
}

// A positive `white_fraction` lets prototypes be converted back to colors.
Distance make_invertible_distance(const DistanceOptions& options, const Pixels& pixels,
                                  float white_fraction) {
  require(white_fraction > 0 && white_fraction <= 1, "white_fraction must be in (0, 1]");
  return make_distance(options, pixels).with_white_fraction(white_fraction);
}

std::span<const Node> view_labels(const Array<Node>& labels, std::size_t size, std::size_t count) {
  const auto values = view_array(labels);
  require(values.size() == size && count <= size && std::ranges::max(values) <= count,
          "labels must have one value per pixel, at most the class count");
  return values;
}

Array<float> to_color_array(Prototypes prototypes, const Distance& distance) {
  for (std::size_t k = 0; k < prototypes.size(); ++k) distance.unwhiten(prototypes[k]);
  const Shape shape{py::ssize_t(prototypes.size()), py::ssize_t(prototypes.channels)};
  return Array<float>(shape, prototypes.values.data());
}

ClassArrays to_class_arrays(Classes classes, const Distance& distance, const Lattice& lattice,
                            const GrowthOptions& growth = {}) {
  return {.labels = to_numpy(std::move(classes.labels), get_shape(lattice)),
          .prototypes = to_color_array(std::move(classes.prototypes), distance),
          .energy = classes.energy,
          .beta = classes.beta,
          .tolerance = growth.tolerance.value_or(0),
          .step_tolerance = growth.step_tolerance.value_or(0)};
}

Array<float> compute_distances(const py::array& a, const py::array& b, double data_range,
                               const DistanceOptions& distance_options, const Mask& mask,
                               unsigned threads, const py::object& progress) {
  const Pixels first = make_pixels(a, data_range), second = make_pixels(b, data_range);
  require(second.channels == first.channels && (second.size == 1 || second.size == first.size),
          "b must have the channels of a, and either its size or size 1");
  const Distance distance = make_distance(distance_options, first);
  const auto valid = view_array(mask, first.size, "mask");
  return to_numpy(run_without_gil(threads, progress, [&](Context& context) {
    return color::compute_distances(context, first, second, valid, distance);
  }));
}

Array<float> compute_neighbor_distances(const py::array& array, double data_range,
                                        const DistanceOptions& distance_options, const Mask& mask,
                                        int connectivity, Reduction reduction, unsigned threads,
                                        const py::object& progress) {
  const MaskedImage image = make_image(array, data_range, mask, {1, 1, 1}, connectivity);
  const Distance distance = make_distance(distance_options, image.pixels);
  return to_numpy(run_without_gil(threads, progress, [&](Context& context) {
    return color::compute_neighbor_distances(context, image, distance, reduction);
  }));
}

Array<float> compute_class_centers(const py::array& array, double data_range,
                                   const DistanceOptions& distance_options, float white_fraction,
                                   const Array<Node>& labels, std::size_t class_count,
                                   CenterRule center_rule, unsigned threads) {
  constexpr int kPowerIterations = 5;
  const Pixels pixels = make_pixels(array, data_range);
  const Distance distance = make_invertible_distance(distance_options, pixels, white_fraction);
  const Node* const classes = view_labels(labels, pixels.size, class_count).data();
  Prototypes centers{pixels.channels, std::vector<float>(class_count * pixels.channels)};
  run_without_gil(threads, py::none(), [&](Context& context) {
    const EmbeddedImage whitened(context, pixels, distance, EmbeddedImage::Stage::whitened);
    const WeightedColors colors{whitened.planes(), pixels.size, {}};
    update_prototypes(context, colors, classes, CenterRule::mean, centers);
    for (int i = 0; center_rule == CenterRule::principal && i < kPowerIterations; ++i) {
      update_prototypes(context, colors, classes, center_rule, centers);
    }
  });
  return to_color_array(std::move(centers), distance);
}

ClassArrays cluster_pixels(const py::array& array, double data_range,
                           const DistanceOptions& distance_options, float white_fraction,
                           const Mask& mask, std::array<double, 3> spacing,
                           const std::optional<Array<float>>& prototypes,
                           const ClusterOptions& options, unsigned threads,
                           const py::object& progress) {
  const MaskedImage image = make_image(array, data_range, mask, spacing);
  const std::size_t channels = image.pixels.channels, count = options.class_count;
  const Distance distance =
      make_invertible_distance(distance_options, image.pixels, white_fraction);
  require(count >= 1 && count <= kMaxClasses, "class_count must be in [1, 4096]");
  const float beta = options.mrf ? options.mrf->beta.value_or(0) : 0;
  require(beta >= 0 && beta <= 1e30f, "beta must be in [0, 1e30]");
  const auto colors = view_array(prototypes, count * channels, "prototypes");
  Prototypes initial{channels, {colors.begin(), colors.end()}};
  for (std::size_t k = 0; k < initial.size(); ++k) distance.whiten({initial[k], 1, channels}, 1);
  Classes classes = run_without_gil(threads, progress, [&](Context& context) {
    return color::cluster_pixels(context, image, distance, std::move(initial), options);
  });
  return to_class_arrays(std::move(classes), distance, image.lattice);
}

ClassArrays grow_regions(const py::array& array, double data_range,
                         const DistanceOptions& distance_options, float white_fraction,
                         const Mask& mask, const std::optional<Array<Node>>& seeds,
                         std::size_t seed_count, GrowthOptions options, unsigned threads,
                         const py::object& progress) {
  const MaskedImage image = make_image(array, data_range, mask);
  const Distance distance =
      make_invertible_distance(distance_options, image.pixels, white_fraction);
  std::span<const Node> labels;
  if (seeds) labels = view_labels(*seeds, image.pixels.size, seed_count);
  Classes classes = run_without_gil(threads, progress, [&](Context& context) {
    return color::grow_regions(context, image, distance, labels, seed_count, options);
  });
  return to_class_arrays(std::move(classes), distance, image.lattice, options);
}

void register_types(py::module_& module) {
  py::class_<DistanceSpec>(module, "DistanceSpec")
      .def_readonly("name", &DistanceSpec::name)
      .def_readonly("is_scale_free", &DistanceSpec::is_scale_free)
      .def_readonly("is_statistical", &DistanceSpec::is_statistical)
      .def_readonly("is_shift_invariant", &DistanceSpec::is_shift_invariant)
      .def_readonly("has_image_units", &DistanceSpec::has_image_units);
  py::class_<DistanceOptions>(module, "DistanceOptions")
      .def(py::init([](std::string kind, std::vector<float> noise, float noise_gain,
                       std::vector<float> white, bool ignore_highlights) {
             return DistanceOptions{kind, {noise, noise_gain, white, ignore_highlights}};
           }),
           "kind"_a, "noise"_a = py::tuple(), "noise_gain"_a = 0, "white"_a = py::tuple(),
           "ignore_highlights"_a = false);
  py::native_enum<Reduction>(module, "Reduction", "enum.Enum")
      .value("max", Reduction::max)
      .value("mean", Reduction::mean)
      .finalize();
  py::native_enum<CenterRule>(module, "CenterRule", "enum.Enum")
      .value("mean", CenterRule::mean)
      .value("principal", CenterRule::principal)
      .finalize();
  py::native_enum<PrototypeUpdate>(module, "PrototypeUpdate", "enum.Enum")
      .value("fixed", PrototypeUpdate::fixed)
      .value("mean", PrototypeUpdate::mean)
      .value("sample", PrototypeUpdate::sample)
      .finalize();
  py::class_<MrfOptions>(module, "MrfOptions")
      .def(py::init<std::optional<float>, bool, float, std::size_t>(), "beta"_a, "reliability"_a,
           "saturation"_a, "sweep_count"_a);
  py::class_<ClusterOptions>(module, "ClusterOptions")
      .def(py::init<std::size_t, CenterRule, PrototypeUpdate, std::optional<MrfOptions>,
                    std::uint64_t>(),
           "class_count"_a, "center_rule"_a, "update"_a, "mrf"_a, "seed"_a);
  py::class_<GrowthOptions>(module, "GrowthOptions")
      .def(py::init<std::optional<float>, std::optional<float>, std::size_t>(), "tolerance"_a,
           "step_tolerance"_a, "min_size"_a);
  py::class_<ClassArrays>(module, "ColorClasses")
      .def_readonly("labels", &ClassArrays::labels)
      .def_readonly("prototypes", &ClassArrays::prototypes)
      .def_readonly("energy", &ClassArrays::energy)
      .def_readonly("beta", &ClassArrays::beta)
      .def_readonly("tolerance", &ClassArrays::tolerance)
      .def_readonly("step_tolerance", &ClassArrays::step_tolerance);
}

}  // namespace

void register_color(py::module_& module) {
  register_types(module);
  module.def("list_distances", [] { return std::vector(kDistances.begin(), kDistances.end()); });
  module.def("compute_distances", compute_distances, "a"_a, "b"_a, "data_range"_a, "distance"_a,
             "mask"_a, "threads"_a, py::kw_only(), "progress"_a,
             "Return one distance per color of `a`, flattened.");
  module.def("compute_neighbor_distances", compute_neighbor_distances, "image"_a, "data_range"_a,
             "distance"_a, "mask"_a, "connectivity"_a, "reduction"_a, "threads"_a, py::kw_only(),
             "progress"_a);
  module.def("compute_class_centers", compute_class_centers, "image"_a, "data_range"_a,
             "distance"_a, py::kw_only(), "white_fraction"_a, "labels"_a, "class_count"_a,
             "center_rule"_a, "threads"_a);
  module.def("cluster_pixels", cluster_pixels, "image"_a, "data_range"_a, "distance"_a,
             py::kw_only(), "white_fraction"_a, "mask"_a, "spacing"_a, "prototypes"_a, "options"_a,
             "threads"_a, "progress"_a, "If `prototypes` is None, they are fitted.");
  module.def("grow_regions", grow_regions, "image"_a, "data_range"_a, "distance"_a, py::kw_only(),
             "white_fraction"_a, "mask"_a, "seeds"_a, "seed_count"_a, "options"_a, "threads"_a,
             "progress"_a, "If `seeds` is None, regions grow from brightness peaks.");
}

}  // namespace sna::bindings
