// The shape of each object, in pixels. The caller applies the spacing.
#pragma once

#include "sna/core/buffer.hpp"
#include "sna/hierarchy/region_properties.hpp"
#include "sna/measurements/runs.hpp"

namespace sna::measurements {

struct ObjectShape {
  hierarchy::Geometry geometry;
  std::int64_t convex_size = 0;
  std::array<double, 9> covariance{};  // Of the pixel centers: a 3 × 3 matrix over (z, y, x).
};

Buffer<ObjectShape> compute_shapes(Context& context, Objects objects);

// The numbers of steps along y, along x and along a diagonal in the contour of a 2-D object.
using ContourSteps = std::array<double, 3>;

// Uses the estimator of scikit-image's `perimeter` (Benkrid and Crookes), whose contour passes
// through the centers of the border pixels.
Buffer<ContourSteps> count_contour_steps(Context& context, Objects objects, Extent extent);

// A (z, y, x) step, with components from -1 to 1.
using Direction = std::array<std::int32_t, 3>;

// Returns a row for each object, with the number of its pixels whose neighbor in each of the
// `directions` is outside it.
Buffer<std::int64_t> count_intercepts(Context& context, Objects objects, Extent extent,
                                      std::span<const Direction> directions);

}  // namespace sna::measurements
