#include <doctest/doctest.h>

#include "sna/graph/aggregate.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

// Merges nodes 2i and 2i + 1 until at most `min_size` nodes remain.
struct PairPolicy {
  Node min_size = 1;

  std::optional<Partition> select_merges(Context&, const Csr<float>& graph) const {
    if (graph.size() <= min_size) return std::nullopt;
    Nodes groups(graph.size());
    for (Node u = 0; u < graph.size(); ++u) groups[u] = u / 2;
    return make_partition(groups, groups.back() + 1);
  }
};
static_assert(SelectsMerges<PairPolicy, Csr<float>>);

// Tracks group sizes, and multiplies each arc by the size of the group that it leaves.
struct SizePolicy : PairPolicy {
  Buffer<Node> sizes;

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    sizes = compute_group_sizes(context, members, sizes);
  }
  float transform_edge(Node u, Node, float weight) const { return weight * float(sizes[u / 2]); }
};
static_assert(MergesNodeData<SizePolicy> && TransformsEdges<SizePolicy, float>);

// A cycle of 7 nodes, which contracts to 4, 2 and 1 nodes.
Csr<float> make_cycle() {
  return make_graph(
      7, {{0, 1, 1}, {1, 2, 2}, {2, 3, 4}, {3, 4, 8}, {4, 5, 16}, {5, 6, 32}, {6, 0, 64}});
}

Nodes list_graph_sizes(const Pyramid<float>& pyramid) {
  Nodes sizes;
  for (const auto& graph : pyramid.graphs) sizes.push_back(graph.size());
  return sizes;
}

TEST_CASE("aggregate contracts until the policy stops") {
  Context context;
  PairPolicy policy;
  const auto pyramid = aggregate(context, make_cycle(), policy, Keep::all_levels);
  REQUIRE(list_graph_sizes(pyramid) == Nodes{4, 2, 1});
  CHECK(list_sorted_arcs(pyramid.graphs[0]) ==
        sum_arcs({{0, 1, 2}, {1, 2, 8}, {2, 3, 32}, {3, 0, 64}}));
  CHECK(list_sorted_arcs(pyramid.graphs[1]) == sum_arcs({{0, 1, 8 + 64}}));
  CHECK(to_vector(pyramid.partitions[1].group) == Nodes{0, 0, 1, 1});
}

TEST_CASE("Keep selects the levels that are retained") {
  Context context;
  PairPolicy policy;
  const auto partitions = aggregate(context, make_cycle(), policy, Keep::partitions);
  CHECK(list_graph_sizes(partitions) == Nodes{0, 0, 1});
  CHECK(partitions.partitions.size() == 3);
  const auto top = aggregate(context, make_cycle(), policy, Keep::top);
  CHECK(list_graph_sizes(top) == Nodes{1});
  CHECK(top.partitions.size() == 1);
}

TEST_CASE("node data is merged before edges are transformed") {
  Context context;
  SizePolicy policy{{2}, {}};
  const auto pyramid = aggregate(context, make_cycle(), policy, Keep::top);
  CHECK(to_vector(policy.sizes) == Nodes{4, 3});
  // The sizes are 2, 2, 2, 1 after the first contraction, and 4, 3 after the second.
  CHECK(list_arcs(pyramid.graphs.back()) ==
        Edges{{0, 1, 4 * (2 * 8 + 2 * 64)}, {1, 0, 3 * (2 * 8 + 1 * 64)}});
}

TEST_CASE("the top level is the input graph if nothing merges") {
  Context context;
  PairPolicy policy{7};
  const auto graph = make_cycle();
  const auto pyramid = aggregate(context, graph, policy, Keep::all_levels);
  CHECK(pyramid.partitions.empty());
  const Csr<float>* top_level = nullptr;
  visit_top_level(graph, pyramid, [&](const Csr<float>& level) { top_level = &level; });
  CHECK(top_level == &graph);
}

TEST_CASE("descend_pyramid visits each graph with its partition from the top down") {
  Context context;
  PairPolicy policy;
  const auto graph = make_cycle();
  std::vector<NodePair> sizes;
  descend_pyramid(graph, aggregate(context, graph, policy, Keep::all_levels),
                  [&](const Csr<float>& level, const Partition& partition) {
                    sizes.emplace_back(level.size(), partition.n_groups);
                  });
  CHECK(sizes == std::vector<NodePair>{{2, 1}, {4, 2}, {7, 4}});
}

}  // namespace
}  // namespace sna::tests
