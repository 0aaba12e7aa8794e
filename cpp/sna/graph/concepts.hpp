// The optional hooks of the graph algorithms. `if constexpr` silently skips a hook whose name or
// signature differs, so every type that implements one asserts the concept beside its definition.
#pragma once

#include "sna/graph/graph.hpp"

namespace sna {

class Members;

// A policy that selects the merges of `Graph` with no further argument.
template <class Policy, class Graph>
concept SelectsMerges = requires(Policy policy, Context& context, const Graph& graph) {
  policy.select_merges(context, graph);
};

// A policy that transfers its node data to the next level before each contraction.
template <class Policy>
concept MergesNodeData =
    requires(Policy policy, Context& context, const Partition& partition, const Members& members) {
      policy.merge_node_data(context, partition, members);
    };

// A policy that maps the data `E` of an arc to the value that the arc adds to the coarse graph.
template <class Policy, class E>
concept TransformsEdges =
    requires(Policy policy, Node u, const E& data) { policy.transform_edge(u, u, data); };

// A priority queue's scorer that updates its node data at each merge.
template <class Scorer, class E>
concept MergesNodePairs =
    requires(Scorer scorer, Node u, const E& data) { scorer.merge_nodes(u, u, data); };

// Edge data that differs between the two arcs of an edge.
template <class E>
concept DirectedEdgeData = requires(const E& data) { data.reversed(); };

// Edge data that may belong to a lifted edge, which has a cost but does not connect its endpoints.
template <class E>
concept LiftedEdgeData = requires(const E& data) { data.is_lifted(); };

template <class E>
bool is_adjacency(const E& data) {
  if constexpr (LiftedEdgeData<E>) {
    return !data.is_lifted();
  } else {
    return true;
  }
}

template <class Graph>
concept HasLattice = requires(const Graph& graph) { graph.lattice(); };

template <class Policy>
concept CountsSiteVisits = requires(Policy policy) { policy.site_visits(); };

}  // namespace sna
