// k-means, and the mixture of principal components: Algorithms 3 and 4 of Wesolkowski, "Stochastic
// Nested Aggregation for Images and Random Fields". Both minimize a sum of squared residuals:
// from the prototype, or for a scale-free distance from the line through it.
#pragma once

#include "sna/color/prototypes.hpp"

namespace sna::color {

// Returns the best of several fits to a sample, with at most one prototype per distinct color.
Prototypes initialize_prototypes(Context& context, const WeightedColors& colors,
                                 std::span<const bool> mask, const Distance& distance,
                                 std::size_t class_count, CenterRule center_rule,
                                 std::uint64_t seed);

// Runs Lloyd's algorithm. On return, `labels` holds each pixel's nearest prototype.
void fit_prototypes(Context& context, const WeightedColors& colors, const Distance& distance,
                    CenterRule center_rule, Prototypes& prototypes, Node* labels);

}  // namespace sna::color
