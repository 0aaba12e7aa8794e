#include <doctest/doctest.h>

#include "sna/graph/contract.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

// Large enough for several chunks of nodes and of arcs.
constexpr Node kLargeSize = 10'000;

// Returns a partition in which about 10% of the nodes are in one inactive group.
Partition make_random_partition(Node size, Node max_group_count, unsigned seed) {
  std::mt19937 random(seed);
  std::map<Node, Node> group_of_label;
  Nodes groups(size, kNoNode);
  for (Node& group : groups) {
    if (random() % 10 == 0) continue;
    const Node label = random() % max_group_count;
    group = group_of_label.emplace(label, Node(group_of_label.size())).first->second;
  }
  const Node n_active = Node(group_of_label.size());
  std::replace(groups.begin(), groups.end(), kNoNode, n_active);
  return make_partition(groups, n_active);
}

Edges contract_serially(const Edges& edges, const Partition& partition) {
  Edges coarse_edges;
  for (const auto [u, v, weight] : edges) {
    const Node a = partition.group[u], b = partition.group[v];
    if (std::max(a, b) < partition.n_active) coarse_edges.push_back({a, b, weight});
  }
  return sum_arcs(coarse_edges);
}

TEST_CASE("contract sums the edges between groups") {
  // 0 - 1 - 2
  // |   |   |
  // 3 - 4 - 5
  const auto graph = make_graph(
      6, {{0, 1, 1}, {1, 2, 2}, {3, 4, 4}, {4, 5, 8}, {0, 3, 16}, {1, 4, 32}, {2, 5, 64}});
  Context context;

  SUBCASE("internal edges are dropped") {
    const auto coarse = contract(context, graph, make_partition({0, 1, 2, 0, 1, 2}, 3));
    CHECK(list_sorted_arcs(coarse) == Edges{{0, 1, 5}, {1, 0, 5}, {1, 2, 10}, {2, 1, 10}});
    CHECK(coarse.n_arcs() == 4);
  }
  SUBCASE("inactive groups are omitted") {
    const auto coarse = contract(context, graph, make_partition({0, 0, 2, 1, 1, 2}, 2));
    CHECK(coarse.size() == 2);
    CHECK(list_sorted_arcs(coarse) == Edges{{0, 1, 48}, {1, 0, 48}});
  }
  SUBCASE("one group has no arcs") {
    const auto coarse = contract(context, graph, make_partition(Nodes(6, 0), 1));
    CHECK(coarse.size() == 1);
    CHECK(list_arcs(coarse).empty());
  }
  SUBCASE("no active group gives an empty graph") {
    CHECK(contract(context, graph, make_partition(Nodes(6, 0), 0)).size() == 0);
  }
  SUBCASE("the transform receives the fine endpoints of each arc") {
    const Partition partition = make_partition({0, 0, 0, 1, 1, 1}, 2);
    const auto coarse = contract(context, graph, partition, Members(context, partition),
                                 [](Node u, Node v, float weight) { return u < v ? weight : u; });
    CHECK(list_sorted_arcs(coarse) == Edges{{0, 1, 16 + 32 + 64}, {1, 0, 3 + 4 + 5}});
  }
}

TEST_CASE("contract matches a serial reference for any thread count") {
  Edges edges = make_random_edges(kLargeSize, 2 * kLargeSize, 0);
  for (Node v = 0; v < 2000; ++v) edges.push_back({7, v, 1});  // A row longer than an ArcBatch.
  const auto graph = make_graph(kLargeSize, edges);
  const auto empty_graph = make_graph(kLargeSize, {});
  for (const Node max_group_count : {3, 300, 30'000}) {
    CAPTURE(max_group_count);
    const Partition partition = make_random_partition(kLargeSize, max_group_count, 1);
    const Edges expected = contract_serially(edges, partition);
    Context serial(1), parallel(3);
    const auto coarse = contract(serial, graph, partition);
    CHECK(list_sorted_arcs(coarse) == expected);
    CHECK(coarse.n_arcs() == expected.size());
    CHECK(list_arcs(contract(parallel, graph, partition)) == list_arcs(coarse));

    // Graphs other than Csr take a separate code path.
    const GraphUnion<Csr<float>> view{graph, empty_graph};
    CHECK(list_arcs(contract(parallel, view, partition)) == list_arcs(coarse));
  }
}

TEST_CASE("Members lists the nodes of each active group") {
  for (const Node max_group_count : {1, 300, 30'000}) {
    CAPTURE(max_group_count);
    const Partition partition = make_random_partition(kLargeSize, max_group_count, 2);
    std::vector<Nodes> expected(partition.n_active), actual(partition.n_active);
    for (Node u = 0; u < kLargeSize; ++u) {
      if (partition.group[u] < partition.n_active) expected[partition.group[u]].push_back(u);
    }
    Context context(3);
    const Members members(context, partition);
    for (Node group = 0; group < members.n_groups(); ++group) {
      members.for_each(group, [&](Node u) { actual[group].push_back(u); });
      std::sort(actual[group].begin(), actual[group].end());
    }
    CHECK(actual == expected);
  }
}

TEST_CASE("group sums and samples cover the active groups") {
  Context context;
  const Partition partition = make_partition({0, 1, 0, 2, 1, 0}, 2);
  const Members members(context, partition);
  const Buffer<Node> sizes(context, Nodes{1, 2, 4, 8, 16, 32});
  CHECK(to_vector(compute_group_sizes(context, members)) == Nodes{3, 2});
  CHECK(to_vector(compute_group_sizes(context, members, sizes)) == Nodes{37, 18});
  const auto get_group = [&](Node u) { return partition.group[u]; };
  CHECK(to_vector(sample_groups(context, members, get_group)) == Nodes{0, 1});
}

}  // namespace
}  // namespace sna::tests
