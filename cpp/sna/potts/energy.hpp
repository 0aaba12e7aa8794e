// The Potts energy, U = sum over edges of (Phi inside a region, beta between two): equation 5.9 of
// Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields".
//
// U is a constant plus the sum of beta - Phi over cut edges. That difference is an edge's
// attraction, the only property of edge data that the solvers use.
#pragma once

#include "sna/graph/grid.hpp"

namespace sna::potts {

// Far above any real distance, and low enough that no sum overflows.
inline constexpr float kMaxDissimilarity = 1e18f;

// The edge data of a lifted multicut: Keuper et al., "Efficient Decomposition of Image and Mesh
// Graphs by Lifted Multicuts". The sum of a lifted edge and an ordinary one is an ordinary edge.
struct LiftedCost {
  float cost = 0;
  bool is_adjacent = false;

  LiftedCost& operator+=(const LiftedCost& other) {
    cost += other.cost;
    is_adjacent |= other.is_adjacent;
    return *this;
  }
  bool is_lifted() const { return !is_adjacent; }
};
static_assert(LiftedEdgeData<LiftedCost>);

struct Attraction {
  float beta = 0;

  float operator()(const Boundary& boundary) const {
    return beta * boundary.length - boundary.dissimilarity;
  }
  // A multicut's cost is an attraction already.
  float operator()(float cost) const { return cost; }
  float operator()(const LiftedCost& edge) const { return edge.cost; }
};

// Returns the energy of the labeling with a single region.
template <class Graph>
double sum_dissimilarity(Context& context, const Graph& graph) {
  return sum_edges(context, graph,
                   [](Node, Node, const Boundary& edge) { return edge.dissimilarity; });
}

}  // namespace sna::potts
