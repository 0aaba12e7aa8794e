// Assigns each input pixel the cycle that is nearest to the unwrapped, filtered surface.
//
// Votes place the entire jump of a steep slope on one edge, although the terrain rises across the
// whole decorrelated band. The surface is therefore first smoothed with a robust membrane model,
// whose data term is strong at coherent pixels.
#pragma once

#include "sna/unwrapping/filter.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping {

struct UnwrappedPixels {
  Buffer<float> phase;       // In radians; NaN where a pixel is missing.
  Buffer<float> confidence;  // That a pixel is on the same cycle as its neighbors.
};

UnwrappedPixels assign_pixel_cycles(Context& context, const OrientedInput& igram,
                                    const FilteredPhase& filtered, const Cycles* cycles);

}  // namespace sna::unwrapping
