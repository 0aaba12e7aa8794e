// The optimal multicut of a tiny graph, by dynamic programming over subsets in time 3^n.
#pragma once

#include <bit>
#include <vector>

#include "sna/graph/concepts.hpp"
#include "sna/potts/refine.hpp"

namespace sna::multicut {

inline constexpr Node kMaxExactNodes = 10;  // About as fast as the heuristic at this size.

template <class Graph>
potts::Labeling solve_exactly(const Graph& graph) {
  struct Subset {
    double weight = 0,
           best_weight = 0;  // Of its edges, and of the uncut edges of its best partition.
    Node neighbors = 0, best_region = 0;
    bool is_connected = false;
  };
  std::vector<Subset> subsets(std::size_t{1} << graph.size());
  for (Node set = 1; set < subsets.size(); ++set) {
    const Node u = Node(std::countr_zero(set)), first = Node{1} << u, rest = set - first;
    Subset subset{subsets[rest].weight, -INFINITY, subsets[rest].neighbors};
    graph.for_each_arc(u, [&](Node v, const auto& data) {
      if (set >> v & 1) subset.weight += potts::Attraction{}(data);
      if (is_adjacency(data)) subset.neighbors |= Node{1} << v;
    });
    subsets[set] = subset;
    Node reached = first;
    while (subsets[reached].neighbors & set & ~reached) reached |= subsets[reached].neighbors & set;
    subset.is_connected = subsets[set].is_connected = reached == set;
    // The region of the first node is that node and a subset of the rest, from the smallest.
    for (Node others = 0;; others = (others - rest) & rest) {
      const Subset& region = subsets[first | others];
      const double weight = region.weight + subsets[rest - others].best_weight;
      if (region.is_connected && weight > subset.best_weight) {
        subset.best_weight = weight;
        subset.best_region = first | others;
      }
      if (others == rest) break;
    }
    subsets[set] = subset;
  }
  potts::Labeling result{Buffer<Node>(graph.size())};
  for (Node set = Node(subsets.size() - 1); set;
       set -= subsets[set].best_region, ++result.n_labels) {
    for (Node u = 0; u < graph.size(); ++u) {
      if (subsets[set].best_region >> u & 1) result.labels[u] = result.n_labels;
    }
  }
  return result;
}

}  // namespace sna::multicut
