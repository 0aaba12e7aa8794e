// Test graphs and serial reference implementations. They use none of the algorithms under test.
#pragma once

#include <algorithm>
#include <compare>
#include <map>
#include <random>
#include <vector>

#include "sna/graph/graph.hpp"

namespace sna::tests {

struct Edge {
  Node u, v;
  float weight;
  auto operator<=>(const Edge&) const = default;
};
using Edges = std::vector<Edge>;
using Nodes = std::vector<Node>;

// Returns an integer in [low, high]. Unlike std::uniform_int_distribution, it is portable.
inline int draw_integer(std::mt19937& random, int low, int high) {
  return low + int(random() % unsigned(high - low + 1));
}

// May return self-loops and duplicates. Weights are integers, so their sums are exact in any order.
inline Edges make_random_edges(Node size, std::size_t count, unsigned seed) {
  std::mt19937 random(seed);
  Edges edges(count);
  for (Edge& edge : edges) {
    edge = {Node(random() % size), Node(random() % size), float(draw_integer(random, -600, 1000))};
  }
  return edges;
}

// Returns both arcs of each edge, sorted, with duplicates summed and self-loops dropped.
inline Edges sum_arcs(const Edges& edges) {
  std::map<NodePair, float> sums;
  for (const auto [u, v, weight] : edges) {
    if (u != v) sums[{u, v}] += weight, sums[{v, u}] += weight;
  }
  Edges arcs;
  for (const auto& [endpoints, sum] : sums)
    arcs.push_back({endpoints.first, endpoints.second, sum});
  return arcs;
}

inline Csr<float> make_graph(Node size, const Edges& edges) {
  const Edges arcs = sum_arcs(edges);
  Csr<float> graph{Buffer<Csr<float>::Row>(size), Buffer<Csr<float>::Arc>(arcs.size()),
                   arcs.size()};
  for (Node u = 0, end = 0; u < size; ++u) {
    const Node begin = end;
    for (; end < arcs.size() && arcs[end].u == u; ++end) {
      graph.arcs[end] = {arcs[end].v, arcs[end].weight};
    }
    graph.rows[u] = {begin, end};
  }
  return graph;
}

// Returns the arcs in the order of iteration, which determines the rounding of sums over them.
template <class Graph>
Edges list_arcs(const Graph& graph) {
  Edges arcs;
  for (Node u = 0; u < graph.size(); ++u) {
    graph.for_each_arc(u, [&](Node v, float weight) { arcs.push_back({u, v, weight}); });
  }
  return arcs;
}

template <class Graph>
Edges list_sorted_arcs(const Graph& graph) {
  Edges arcs = list_arcs(graph);
  std::sort(arcs.begin(), arcs.end());
  return arcs;
}

// Groups from `n_active` on are inactive.
inline Partition make_partition(const Nodes& groups, Node n_active) {
  Context context;
  const Node n_groups = *std::max_element(groups.begin(), groups.end()) + 1;
  return {Buffer<Node>(context, groups), n_active, n_groups};
}

template <class T>
std::vector<T> to_vector(const Buffer<T>& buffer) {
  return {buffer.begin(), buffer.end()};
}

}  // namespace sna::tests
