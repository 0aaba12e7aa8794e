// Algorithm 6 of Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields". With a
// fixed number of labels, the neighbors of a large region may use all of them, so that it cannot
// merge with just one. A greedy graph coloring uses few labels and frees the rest.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "sna/graph/graph.hpp"

namespace sna::potts {

// Returns the nodes in order of descending size. The sort is stable.
inline Buffer<Node> sort_by_descending_size(Context& context, const Buffer<Node>& sizes) {
  constexpr Node kMaxCountedSize = 1024;  // Most sizes are smaller, and use a counting sort.
  const auto bucket = [&](Node u) { return kMaxCountedSize - std::min(sizes[u], kMaxCountedSize); };
  std::array<Node, kMaxCountedSize + 2> offsets{};
  for (Node u = 0; u < sizes.size(); ++u, context.tick()) ++offsets[bucket(u) + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  Buffer<Node> order(sizes.size());
  for (Node u = 0; u < sizes.size(); ++u, context.tick()) order[offsets[bucket(u)]++] = u;
  std::stable_sort(order.begin(), order.begin() + offsets[0],
                   [&](Node u, Node v) { return sizes[u] > sizes[v]; });
  return order;
}

// Assigns each node the lowest label that no neighbor has yet. Leaves `labels` unchanged if
// `n_labels` is too small.
template <class Graph>
void relabel_greedily(Context& context, const Graph& graph, const Buffer<Node>& sizes,
                      Node n_labels, Buffer<Node>& labels) {
  // Each label is one bit of a 64-bit word. Region graphs need far fewer.
  constexpr Node kUnlabeled = 63;
  Buffer<std::uint8_t> colors(context, graph.size(), kUnlabeled);
  for (const Node u : sort_by_descending_size(context, sizes)) {
    context.tick();
    std::uint64_t used_labels = 0;
    graph.for_each_arc(u,
                       [&](Node v, const auto&) { used_labels |= std::uint64_t{1} << colors[v]; });
    const Node lowest = std::countr_one(used_labels);
    if (lowest >= std::min(n_labels, kUnlabeled)) return;
    colors[u] = std::uint8_t(lowest);
  }
  context.for_each({labels.size(), 1 << 17}, [&](std::size_t u) { labels[u] = colors[u]; });
}

}  // namespace sna::potts
