// Unwrapping by segmentation: chapter 8 of Wesolkowski, "Stochastic Nested Aggregation for Images
// and Random Fields". A Potts model segments the fringes, in which the cycle offset is constant.
// The fringes are then merged along their most coherent boundaries.
#pragma once

#include <optional>
#include <vector>

#include "sna/unwrapping/unwrap.hpp"

namespace sna::unwrapping::potts {

// Equation 8.5: (1 - coherence)^w + v difference^2.
struct CoherenceCost {
  float exponent, phase_weight;  // w and v
};

struct Options {
  std::optional<CoherenceCost> coherence_cost;  // If absent, -log of ZeroOffsetProbability.
  std::vector<float> betas;                     // Non-decreasing and not empty.
};

Unwrapped unwrap(Context& context, const Interferogram& igram, const Options& options);

}  // namespace sna::unwrapping::potts
