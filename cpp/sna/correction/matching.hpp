// Transfers label numbers from one partition to another.
#pragma once

#include <span>
#include <vector>

#include "sna/graph/graph.hpp"

namespace sna::correction {

// Returns the old label that each of `n_regions` new regions inherits, or 0 if there is none.
//
// The spans describe fragments: their old label, their new region from 1, and their pixel count.
// Each old label goes to at most one region. Larger overlaps take precedence, then lower labels.
std::vector<Node> match_labels(Context& context, std::span<const Node> old_labels,
                               std::span<const Node> regions, std::span<const Node> sizes,
                               Node n_regions);

}  // namespace sna::correction
