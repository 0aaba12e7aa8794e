// Refinement of offsets by graph cuts. Each cut finds the best set of nodes to shift by one jump
// size. This is the dual of network flow between residues, and does not require a planar graph.
// After Bioucas-Dias and Valadao, "Phase Unwrapping via Graph Cuts".
#pragma once

#include "sna/graph/graph.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping {

struct VoteEdgeList {
  std::vector<NodePair> endpoints;
  std::vector<Votes> votes;
};

template <class Graph>
VoteEdgeList list_vote_edges(const Graph& graph) {
  VoteEdgeList edges;
  edges.endpoints.reserve(graph.n_arcs() / 2);
  edges.votes.reserve(graph.n_arcs() / 2);
  for (Node u = 0; u < graph.size(); ++u) {
    graph.for_each_arc(u, [&](Node v, const Votes& votes) {
      if (v < u) return;
      edges.endpoints.emplace_back(u, v);
      edges.votes.push_back(votes);
    });
  }
  return edges;
}

// Never lowers the total gain.
void refine_by_graph_cuts(Context& context, const VoteEdgeList& edges, Node size, Cycles* cycles);

}  // namespace sna::unwrapping
