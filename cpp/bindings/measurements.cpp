// Run-length encoding of label images, and the shapes, intensities and outlines of their objects.
#include "bindings/tables.hpp"
#include "sna/measurements/intensity.hpp"
#include "sna/measurements/outlines.hpp"
#include "sna/measurements/shape.hpp"

namespace sna::bindings {
namespace {

using namespace measurements;
using RunTable = Array<std::int32_t>;
using Offsets = Array<std::int64_t>;

Extent validate_extent(Extent extent) {
  const auto is_valid = [](std::int64_t side) { return 0 < side && side <= kMaxSide; };
  require(std::ranges::all_of(extent, is_valid) && extent[0] * extent[1] <= kMaxVolume / extent[2],
          "shape must have sides from 1 to 2**29, and at most 2**52 pixels");
  return extent;
}

Objects validate_objects(const RunTable& runs, const Offsets& offsets, Extent extent) {
  validate_extent(extent);
  const Objects objects{view_records<Run>(runs), view_array(offsets)};
  const auto bounds = objects.offsets;
  require(!bounds.empty() && bounds.front() == 0 && bounds.back() == runs.shape(0) &&
              std::ranges::adjacent_find(bounds, std::greater_equal{}) == bounds.end(),
          "offsets must increase from 0 to the number of runs");
  bool is_valid = true;
  for (std::size_t i = 0; i < objects.size(); ++i) {
    std::array previous_end{0, 0, -1};
    for (const auto [z, y, begin, end] : objects[i]) {
      is_valid &= previous_end < std::array{z, y, begin} && z < extent[0] && 0 <= y &&
                  y < extent[1] && 0 <= begin && begin < end && end <= extent[2];
      previous_end = {z, y, end};
    }
  }
  require(is_valid, "an object's runs must be inside the shape, sorted and not adjacent");
  return objects;
}

template <class Label>
auto find_label_runs(const py::array_t<Label, py::array::c_style>& labels, unsigned threads) {
  require(labels.ndim() == 3, "labels must have axes (z, y, x)");
  check_aligned(labels);
  const auto extent = validate_extent({labels.shape(0), labels.shape(1), labels.shape(2)});
  return to_table<std::int32_t>(run_without_gil(threads, py::none(), [&](Context& context) {
    return find_runs(context, labels.data(), extent);
  }));
}

template <class Value>
auto compute_object_intensities(const RunTable& runs, const Offsets& offsets,
                                const py::array_t<Value, 0>& values, unsigned threads) {
  require(values.ndim() == 4, "values must have axes (z, y, x, channel)");
  check_aligned(values);
  const auto objects =
      validate_objects(runs, offsets, {values.shape(0), values.shape(1), values.shape(2)});
  const py::ssize_t channels = values.shape(3);
  require(channels < 1 << 20, "values must have fewer than 2**20 channels");
  std::array<std::ptrdiff_t, 4> strides;
  for (int i = 0; i < 4; ++i) strides[i] = values.strides(i) / py::ssize_t(sizeof(Value));
  auto intensities = run_without_gil(threads, py::none(), [&](Context& context) {
    return compute_intensities(context, objects, values.data(), strides, channels);
  });
  return to_numpy(std::move(intensities), Shape{py::ssize_t(objects.size()), channels});
}

auto compute_object_shapes(const RunTable& runs, const Offsets& offsets, Extent shape,
                           unsigned threads) {
  const auto objects = validate_objects(runs, offsets, shape);
  return to_numpy(run_without_gil(
      threads, py::none(), [&](Context& context) { return compute_shapes(context, objects); }));
}

auto count_object_steps(const RunTable& runs, const Offsets& offsets, Extent shape,
                        unsigned threads) {
  const auto objects = validate_objects(runs, offsets, shape);
  return to_table<double>(run_without_gil(threads, py::none(), [&](Context& context) {
    return count_contour_steps(context, objects, shape);
  }));
}

auto count_object_intercepts(const RunTable& runs, const Offsets& offsets, Extent shape,
                             const Array<std::int32_t>& directions, unsigned threads) {
  const auto objects = validate_objects(runs, offsets, shape);
  const auto steps = view_records<Direction>(directions);
  require(std::ranges::all_of(view_array(directions), [](int d) { return -1 <= d && d <= 1; }),
          "directions must have components from -1 to 1");
  auto counts = run_without_gil(threads, py::none(), [&](Context& context) {
    return count_intercepts(context, objects, shape, steps);
  });
  return to_numpy(std::move(counts), Shape{py::ssize_t(objects.size()), directions.shape(0)});
}

auto trace_object_outlines(const RunTable& runs, const Offsets& offsets, Extent shape,
                           unsigned threads) {
  const auto objects = validate_objects(runs, offsets, shape);
  auto outlines = run_without_gil(
      threads, py::none(), [&](Context& context) { return trace_outlines(context, objects); });
  return std::pair(to_table<std::int64_t>(std::move(outlines.rings)),
                   to_table<std::int32_t>(std::move(outlines.vertices)));
}

template <class... Label>
void register_find_runs(py::module_& module) {
  (module.def("find_runs", &find_label_runs<Label>, "labels"_a.noconvert(), "threads"_a,
              "Return a row (z, y, begin, end) for each run of equal nonzero labels."),
   ...);
}

template <class... Value>
void register_intensities(py::module_& module) {
  (module.def("compute_intensities", &compute_object_intensities<Value>, "runs"_a, "offsets"_a,
              "values"_a.noconvert(), "threads"_a),
   ...);
}

}  // namespace

void register_measurements(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Intensity, count, sum, squared_deviation, min, max);
  PYBIND11_NUMPY_DTYPE(ObjectShape, geometry, convex_size, covariance);
  register_find_runs<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(module);
  register_intensities<std::uint8_t, std::uint16_t, float, double>(module);
  module.def("compute_shapes", &compute_object_shapes, "runs"_a, "offsets"_a, "shape"_a,
             "threads"_a);
  module.def("count_contour_steps", &count_object_steps, "runs"_a, "offsets"_a, "shape"_a,
             "threads"_a, "Return each object's steps along y, along x and along a diagonal.");
  module.def("count_intercepts", &count_object_intercepts, "runs"_a, "offsets"_a, "shape"_a,
             "directions"_a, "threads"_a);
  module.def("trace_outlines", &trace_object_outlines, "runs"_a, "offsets"_a, "shape"_a,
             "threads"_a, "Return rings (object, z, is_hole, vertex_count) and vertices (x, y).");
}

}  // namespace sna::bindings
