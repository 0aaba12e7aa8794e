// Minimum-cost multicut of a general graph, with or without lifted edges.
#pragma once

#include <cstdint>
#include <span>

#include "sna/potts/refine.hpp"

namespace sna::multicut {

// Edge e connects endpoints[2e] and endpoints[2e + 1]. A positive cost is attractive.
struct Problem {
  Node size;
  std::span<const Node> endpoints;
  std::span<const double> costs;
  std::size_t first_lifted;  // The edges from this index on are lifted.

  NodePair get_edge(std::size_t e) const { return {endpoints[2 * e], endpoints[2 * e + 1]}; }
};

struct MulticutResult {
  Buffer<Node> labels;  // Connected regions, from 1, in order of first node.
  double energy;        // The summed cost of cut edges.
};

// The costs must be finite.
MulticutResult solve_multicut(Context& context, const Problem& problem, bool thorough,
                              std::uint64_t seed);

// Returns connected regions, numbered in order of first node.
potts::Labeling solve_graph(Context& context, const Csr<float>& graph, bool thorough,
                            std::uint64_t seed);
potts::Labeling solve_graph(Context& context, const Csr<potts::LiftedCost>& graph, bool thorough,
                            std::uint64_t seed);

}  // namespace sna::multicut
