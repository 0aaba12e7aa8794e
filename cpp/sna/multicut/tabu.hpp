// Iterated tabu search for small or dense graphs. Every node is then adjacent to most regions, and
// good partitions are separated by worse ones, which greedy moves cannot cross.
#pragma once

#include "sna/potts/refine.hpp"

namespace sna::multicut {

// The search keeps the weight from every node to every region.
inline constexpr Node kMaxTabuNodes = 4096;

// The labels of `start` must be below the node count.
// Returns the best labeling found from `start`, in about `work` node visits. Its regions need not
// be connected.
potts::Labeling run_tabu_search(Context& context, const Csr<float>& graph,
                                const potts::Labeling& start, std::size_t work, std::uint64_t seed);

}  // namespace sna::multicut
