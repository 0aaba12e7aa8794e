#include <doctest/doctest.h>

#include "sna/graph/queue.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

using Merges = std::vector<NodePair>;

float get_weight(float weight) { return weight; }

// Scores an edge by its weight, times the summed sizes of its endpoints to the power `exponent`.
struct SizeScorer {
  int exponent;  // -1, 0 or 1.
  std::vector<float> sizes;

  float compute_strength(Node u, Node v, float weight) const {
    const float size = sizes[u] + sizes[v];
    return exponent < 0 ? weight / size : exponent > 0 ? weight * size : weight;
  }
  bool merge_nodes(Node survivor, Node absorbed, float) {
    sizes[survivor] += sizes[absorbed];
    return exponent > 0;  // Otherwise a merge does not strengthen the edges that it leaves alone.
  }
};
static_assert(MergesNodePairs<SizeScorer, float>);

// Replays `merges` on an edge list. Each must contract a strongest edge, so ties may resolve either
// way, and no edge of positive strength may remain.
void check_greedy_order(Edges edges, const Merges& merges, SizeScorer scorer) {
  for (const auto& [survivor, absorbed] : merges) {
    float max_strength = 0, merged_strength = 0;
    for (const auto [u, v, weight] : sum_arcs(edges)) {
      const float strength = scorer.compute_strength(u, v, weight);
      max_strength = std::max(max_strength, strength);
      if (u == survivor && v == absorbed) merged_strength = strength;
    }
    REQUIRE(merged_strength > 0);
    REQUIRE(merged_strength == max_strength);
    scorer.merge_nodes(survivor, absorbed, 0);
    for (Edge& edge : edges) {
      if (edge.u == absorbed) edge.u = survivor;
      if (edge.v == absorbed) edge.v = survivor;
    }
  }
  for (const Edge& arc : sum_arcs(edges)) REQUIRE(arc.weight <= 0);
}

Nodes merge_greedily(Node size, const Edges& edges) {
  Context context;
  MergeQueue<float> queue(context, make_graph(size, edges), get_weight);
  return to_vector(apply_merges(context, size, queue.merge_all(get_weight)).group);
}

TEST_CASE("parallel edges are summed before the next merge") {
  // After nodes 0 and 1 merge, their edge to node 2 has a weight of 3 - 4, 3 - 3 or 3 - 2.
  CHECK(merge_greedily(3, {{0, 1, 5}, {1, 2, 3}, {0, 2, -4}}) == Nodes{0, 0, 1});
  CHECK(merge_greedily(3, {{0, 1, 5}, {1, 2, 3}, {0, 2, -3}}) == Nodes{0, 0, 1});
  CHECK(merge_greedily(3, {{0, 1, 5}, {1, 2, 3}, {0, 2, -2}}) == Nodes{0, 0, 0});
}

TEST_CASE("nodes without an edge of positive strength do not merge") {
  CHECK(merge_greedily(4, {{0, 1, 0}, {1, 2, -1}}) == Nodes{0, 1, 2, 3});
  CHECK(merge_greedily(0, {}).empty());
}

TEST_CASE("the endpoint of higher degree survives") {
  Context context;
  const auto star = make_graph(4, {{0, 2, 1}, {1, 2, 3}, {3, 2, 2}});
  CHECK(MergeQueue<float>(context, star, get_weight).merge_all(get_weight) ==
        Merges{{2, 1}, {2, 3}, {2, 0}});
}

TEST_CASE("each merge in a random graph contracts a strongest edge") {
  constexpr Node kSize = 40;
  for (unsigned seed = 0; seed < 20; ++seed) {
    // 84 edges are the most for a hash table of 256 slots, which must then be rebuilt.
    const Edges edges = make_random_edges(kSize, seed % 2 ? 84 : 150, seed);
    const auto graph = make_graph(kSize, edges);
    for (const int exponent : {-1, 0, 1}) {
      INFO("seed ", seed, ", exponent ", exponent);
      const SizeScorer initial_scorer{exponent, std::vector<float>(kSize, 1)};
      SizeScorer scorer = initial_scorer;
      Context context;
      MergeQueue<float> queue(context, graph, get_weight);
      const Merges merges =
          exponent ? queue.merge_with_scorer(scorer) : queue.merge_all(get_weight);
      check_greedy_order(edges, merges, initial_scorer);
    }
  }
}

TEST_CASE("apply_merges follows chains of absorbed nodes") {
  Context context;
  const Partition partition = apply_merges(context, 6, {{3, 0}, {1, 4}, {5, 3}});
  CHECK(to_vector(partition.group) == Nodes{0, 1, 2, 0, 1, 0});
  CHECK(partition.n_active == 3);
}

}  // namespace
}  // namespace sna::tests
