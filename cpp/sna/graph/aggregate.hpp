// The aggregation loop: group the nodes, contract the graph, and repeat. Algorithm 7 of
// Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields".
//
// A merge policy has select_merges(context, graph), which returns a Partition, or nullopt to stop.
// Its optional hooks, `merge_node_data` and `transform_edge`, are in concepts.hpp.
#pragma once

#include <optional>
#include <vector>

#include "sna/graph/contract.hpp"

namespace sna {

// The levels above a graph: graphs[k] is the previous level contracted by partitions[k].
template <class E>
struct Pyramid {
  std::vector<Partition> partitions;
  std::vector<Csr<E>> graphs;
};

// The levels that `aggregate` retains. With `partitions`, the graphs below the top are empty.
enum class Keep { top, partitions, all_levels };

template <class Graph, class Policy>
auto contract_with_policy(Context& context, const Graph& graph, const Partition& partition,
                          Policy& policy) {
  const Members members(context, partition);
  if constexpr (MergesNodeData<Policy>) policy.merge_node_data(context, partition, members);
  return contract(context, graph, partition, members, [&](Node u, Node v, const auto& data) {
    if constexpr (TransformsEdges<Policy, typename Graph::EdgeData>) {
      return policy.transform_edge(u, v, data);
    } else {
      return data;
    }
  });
}

template <class Graph, class Policy>
auto aggregate(Context& context, const Graph& graph, Policy& policy, Keep keep) {
  using Coarse = decltype(contract_with_policy(context, graph, Partition{}, policy));
  Pyramid<typename Coarse::EdgeData> pyramid;
  const auto add_level = [&](const auto& level) {
    std::optional<Partition> partition = policy.select_merges(context, level);
    if (!partition) return false;
    Coarse coarse = contract_with_policy(context, level, *partition, policy);
    if (keep == Keep::top) pyramid = {};
    if (keep == Keep::partitions && !pyramid.graphs.empty()) pyramid.graphs.back() = {};
    context.report_progress(0.8 - 0.8 * coarse.size() / std::max<Node>(graph.size(), 1));
    pyramid.partitions.push_back(std::move(*partition));
    pyramid.graphs.push_back(std::move(coarse));
    return true;
  };
  for (bool has_more = add_level(graph); has_more;) has_more = add_level(pyramid.graphs.back());
  return pyramid;
}

template <class Graph, class E, class Visit>
void visit_top_level(const Graph& graph, const Pyramid<E>& pyramid, Visit visit) {
  pyramid.graphs.empty() ? visit(graph) : visit(pyramid.graphs.back());
}

// Calls step(level_graph, partition) for each level from the top down, and frees the level.
template <class Graph, class E, class Step>
void descend_pyramid(const Graph& graph, Pyramid<E> pyramid, Step step) {
  for (; !pyramid.partitions.empty(); pyramid.partitions.pop_back()) {
    pyramid.graphs.pop_back();
    visit_top_level(graph, pyramid,
                    [&](const auto& level) { step(level, pyramid.partitions.back()); });
  }
}

}  // namespace sna
