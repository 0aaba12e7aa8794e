// A lower bound by iterative cycle packing: Lange, Karrenbauer and Andres, "Partial Optimality and
// Fast Lower Bounds for Weighted Correlation Clustering".
#pragma once

#include "sna/multicut/multicut.hpp"

namespace sna::multicut {

// Bounds the summed finite costs of the cut edges. Infinite costs must not contradict each other.
// Lifted edges count as ordinary ones, which only adds feasible cuts.
double compute_lower_bound(Context& context, const Problem& problem);

}  // namespace sna::multicut
