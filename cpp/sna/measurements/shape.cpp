#include "sna/measurements/shape.hpp"

#include "sna/measurements/convex_hull.hpp"

namespace sna::measurements {
namespace {

ObjectShape compute_shape(Runs runs) {
  ObjectShape shape{.geometry = {}, .convex_size = count_convex_pixels(runs)};
  // Relative to the first pixel, the sums are exact for all but very large objects.
  const Run origin = runs.front();
  std::array<double, 3> sums{};
  std::array<double, 9> products{};
  for (const Run& run : runs) {
    shape.geometry.add_run({run.z, run.y, run.begin}, run.end - run.begin);
    const double length = run.end - run.begin;
    const std::array<double, 3> center{double(run.z - origin.z), double(run.y - origin.y),
                                       run.begin - origin.begin + (length - 1) / 2};
    for (int i = 0; i < 3; ++i) sums[i] += length * center[i];
    for (int i = 0; i < 9; ++i) products[i] += length * center[i / 3] * center[i % 3];
    products[8] += length * (length * length - 1) / 12;
  }
  const auto size = double(shape.geometry.size);
  for (int i = 0; i < 9; ++i) {
    shape.covariance[i] = (size * products[i] - sums[i / 3] * sums[i % 3]) / (size * size);
  }
  return shape;
}

// A range of flat indices into a volume with one more row and column than the image. A step in any
// direction is then a constant offset, and never wraps around to another pixel.
struct Interval {
  std::int64_t begin, end;
};
using Intervals = std::vector<Interval>;

std::int64_t to_flat_index(Direction zyx, Extent extent) {
  return (zyx[0] * (extent[1] + 1) + zyx[1]) * (extent[2] + 1) + zyx[2];
}

Intervals to_intervals(Runs runs, Extent extent) {
  Intervals intervals;
  intervals.reserve(runs.size());
  for (const Run& run : runs) {
    const std::int64_t row = to_flat_index({run.z, run.y, 0}, extent);
    intervals.push_back({row + run.begin, row + run.end});
  }
  return intervals;
}

// Calls body(Interval) for the indices i of `first` such that i + offset is in `second`.
template <class Body>
void for_each_overlap(const Intervals& first, const Intervals& second, std::int64_t offset,
                      Body body) {
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    const Interval overlap{std::max(a->begin, b->begin - offset),
                           std::min(a->end, b->end - offset)};
    if (overlap.begin < overlap.end) body(overlap);
    ++(a->end == overlap.end ? a : b);
  }
}

// Returns the indices of the pixels that have a 4-neighbor outside the object, in ascending order.
std::vector<std::int64_t> find_border_pixels(const Intervals& object, std::int64_t row_stride) {
  Intervals interior = object;
  for (const std::int64_t offset : Extent{-1, 1, row_stride}) {
    Intervals eroded;
    for_each_overlap(interior, object, offset, [&](Interval part) { eroded.push_back(part); });
    interior = std::move(eroded);
  }
  std::vector<std::int64_t> border;
  auto run = object.begin();
  std::int64_t index = run->begin;
  const auto append_until = [&](std::int64_t stop) {
    while (index < stop) {
      border.push_back(index);
      if (++index == run->end) index = ++run == object.end() ? stop : run->begin;
    }
  };
  for_each_overlap(interior, object, -row_stride, [&](Interval part) {
    append_until(part.begin);
    index = part.end;  // An interior pixel is never the last of its run.
  });
  append_until(object.back().end);
  return border;
}

ContourSteps count_steps(Runs runs, Extent extent) {
  const std::int64_t row_stride = to_flat_index({0, 1, 0}, extent);
  const auto border = find_border_pixels(to_intervals(runs, extent), row_stride);
  ContourSteps steps{};
  std::array<std::size_t, 3> cursors{};  // For the rows above, at and below the pixel.
  for (const std::int64_t pixel : border) {
    std::array<int, 3> neighbors{};  // Border pixels along y, along x and along a diagonal.
    for (int row = 0; row < 3; ++row) {
      const std::int64_t center = pixel + (row - 1) * row_stride;
      std::size_t& cursor = cursors[row];
      while (cursor < border.size() && border[cursor] < center - 1) ++cursor;
      for (std::size_t i = cursor; i < border.size() && border[i] <= center + 1; ++i) {
        if (border[i] != pixel) ++neighbors[border[i] == center ? 0 : row == 1 ? 1 : 2];
      }
    }
    const int axial = neighbors[0] + neighbors[1], diagonal = neighbors[2];
    double axial_length = 0;
    if ((axial == 2 || axial == 3) && diagonal <= 2) {
      axial_length = 1;
    } else if (axial == 1 && (diagonal == 1 || diagonal == 2)) {
      axial_length = 0.5;
      steps[2] += 0.5;
    } else if (axial <= 1 && diagonal == axial + 2) {
      steps[2] += 1;
    }
    if (axial_length == 0) continue;
    for (const int axis : {0, 1}) steps[axis] += axial_length * neighbors[axis] / axial;
  }
  return steps;
}

}  // namespace

Buffer<ObjectShape> compute_shapes(Context& context, Objects objects) {
  Buffer<ObjectShape> shapes(objects.size());
  context.for_each(objects.split(), [&](std::size_t i) { shapes[i] = compute_shape(objects[i]); });
  return shapes;
}

Buffer<ContourSteps> count_contour_steps(Context& context, Objects objects, Extent extent) {
  Buffer<ContourSteps> steps(objects.size());
  context.for_each(objects.split(),
                   [&](std::size_t i) { steps[i] = count_steps(objects[i], extent); });
  return steps;
}

Buffer<std::int64_t> count_intercepts(Context& context, Objects objects, Extent extent,
                                      std::span<const Direction> directions) {
  Buffer<std::int64_t> counts(objects.size() * directions.size());
  context.for_each(objects.split(), [&](std::size_t object) {
    const Intervals intervals = to_intervals(objects[object], extent);
    std::int64_t size = 0;
    for (const Interval& interval : intervals) size += interval.end - interval.begin;
    for (std::size_t i = 0; i < directions.size(); ++i) {
      std::int64_t count = size;
      for_each_overlap(intervals, intervals, to_flat_index(directions[i], extent),
                       [&](Interval part) { count -= part.end - part.begin; });
      counts[object * directions.size() + i] = count;
    }
  });
  return counts;
}

}  // namespace sna::measurements
