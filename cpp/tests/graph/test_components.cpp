#include <doctest/doctest.h>

#include <numeric>

#include "sna/graph/components.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

constexpr Node kLargeSize = 20'000;  // Five chunks.

// Numbers the connected components in order of first node, by depth-first search.
Nodes label_by_search(const Csr<float>& graph) {
  Nodes labels(graph.size(), kNoNode);
  for (Node start = 0, label = 0; start < graph.size(); ++start) {
    if (labels[start] != kNoNode) continue;
    for (Nodes stack{start}; !stack.empty();) {
      const Node u = stack.back();
      stack.pop_back();
      if (std::exchange(labels[u], label) == label) continue;
      graph.for_each_arc(u, [&](Node v, float) { stack.push_back(v); });
    }
    ++label;
  }
  return labels;
}

bool accept_edge(Node, Node) { return true; }

TEST_CASE("the root of a UnionFind set is its lowest node") {
  Nodes parent(5);
  std::iota(parent.begin(), parent.end(), 0);
  const UnionFind sets{parent.data()};
  CHECK(sets.unite(3, 4));
  CHECK(sets.unite(4, 2));
  CHECK(sets.unite(1, 4));
  CHECK_FALSE(sets.unite(2, 3));
  CHECK(sets.find(0) == 0);
  for (Node u = 1; u < 5; ++u) CHECK(sets.find(u) == 1);
}

TEST_CASE("find_connected_components separates disconnected nodes of one label") {
  const auto chain = make_graph(6, {{0, 1, 1}, {1, 2, 1}, {2, 3, 1}, {3, 4, 1}, {4, 5, 1}});
  const Node labels[] = {7, 7, 3, 7, 7, 5};
  Context context;

  SUBCASE("groups are numbered in order of first node") {
    const Partition partition = find_connected_components(context, chain, SameLabel{labels});
    CHECK(to_vector(partition.group) == Nodes{0, 0, 1, 2, 2, 3});
    CHECK(partition.n_active == 4);
    CHECK(partition.n_groups == 4);
  }
  SUBCASE("groups whose first node is inactive come last") {
    const bool mask[] = {false, true, false, true, false, true};
    const Partition partition =
        find_connected_components(context, chain, SameLabel{labels}, OutsideMask{mask});
    CHECK(to_vector(partition.group) == Nodes{2, 2, 3, 0, 0, 1});
    CHECK(partition.n_active == 2);
    CHECK(partition.n_groups == 4);
  }
}

TEST_CASE("find_connected_components matches a depth-first search for any thread count") {
  // Below, at and above the percolation threshold.
  for (const Node edge_count : {kLargeSize / 4, kLargeSize / 2, kLargeSize}) {
    CAPTURE(edge_count);
    const auto graph = make_graph(kLargeSize, make_random_edges(kLargeSize, edge_count, 0));
    const Nodes expected = label_by_search(graph);
    Context serial(1), parallel(3);
    LinkBatches serial_links, parallel_links;
    const Partition partition =
        find_connected_components(serial, graph, accept_edge, {}, &serial_links);
    CHECK(to_vector(partition.group) == expected);
    CHECK(to_vector(
              find_connected_components(parallel, graph, accept_edge, {}, &parallel_links).group) ==
          expected);
    CHECK(parallel_links == serial_links);

    // A spanning forest has the same components, with the fewest possible edges.
    Edges forest;
    for (const auto& batch : serial_links) {
      for (const auto& [u, v] : batch) forest.push_back({u, v, 1});
    }
    CHECK(forest.size() == kLargeSize - partition.n_groups);
    CHECK(label_by_search(make_graph(kLargeSize, forest)) == expected);
  }
}

TEST_CASE("group_linked_nodes follows a chain of forward links across chunks") {
  Context context(3);
  const Partition partition = group_linked_nodes(context, kLargeSize, [](Node u, auto connect) {
    if (u + 2 < kLargeSize) connect(u + 2);
  });
  Nodes expected(kLargeSize);
  for (Node u = 0; u < kLargeSize; ++u) expected[u] = u % 2;
  CHECK(to_vector(partition.group) == expected);
}

TEST_CASE("make_singletons numbers the inactive nodes of all chunks last") {
  Context context(3);
  const Partition partition = make_singletons(context, kLargeSize, [](Node u) { return u % 2; });
  Nodes expected(kLargeSize);
  for (Node u = 0; u < kLargeSize; ++u) expected[u] = u / 2 + u % 2 * kLargeSize / 2;
  CHECK(to_vector(partition.group) == expected);
  CHECK(make_singletons(context, 0).n_groups == 0);
}

}  // namespace
}  // namespace sna::tests
