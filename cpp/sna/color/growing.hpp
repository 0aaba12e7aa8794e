// Region growing with prototypes: Algorithm 9 of Wesolkowski, "Stochastic Nested Aggregation for
// Images and Random Fields".
#pragma once

#include "sna/color/classes.hpp"

namespace sna::color {

struct GrowthOptions {
  // The maximum distances to the region's prototype and to the neighbor in the region.
  // `grow_regions` estimates those that are unset, and stores them here.
  std::optional<float> tolerance, step_tolerance;
  std::size_t min_size;  // Applies only to automatic seeds.
};

// `seeds` has labels from 1 to `seed_count`, which grow simultaneously. If it is empty, regions
// grow one at a time from local maxima of brightness, in decreasing order. Unassigned pixels are 0.
Classes grow_regions(Context& context, const MaskedImage& image, const Distance& distance,
                     std::span<const Node> seeds, std::size_t seed_count, GrowthOptions& options);

}  // namespace sna::color
