// The size of an object's convex hull, in exact integer arithmetic.
#pragma once

#include "sna/measurements/runs.hpp"

namespace sna::measurements {

// Returns the number of pixel centers in or on the convex hull of the midpoints of the pixels'
// sides (of the faces, for voxels). This is the hull of scikit-image's `convex_hull_image`.
std::int64_t count_convex_pixels(Runs runs);

}  // namespace sna::measurements
