#include <doctest/doctest.h>

#include "sna/graph/edge_list.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

// Edge data whose sign depends on the direction of the arc.
struct Difference {
  float value = 0;

  Difference reversed() const { return {-value}; }
  void operator+=(Difference other) { value += other.value; }
  operator float() const { return value; }
};
static_assert(DirectedEdgeData<Difference>);

template <class EdgeData = float>
Csr<EdgeData> build_graph(Node size, const Edges& edges, unsigned threads = 1) {
  Nodes endpoints;
  for (const Edge& edge : edges) endpoints.insert(endpoints.end(), {edge.u, edge.v});
  Context context(threads);
  return build_from_edge_list(context, size, endpoints,
                              [&](std::size_t e) { return EdgeData{edges[e].weight}; });
}

TEST_CASE("the arcs of a node are in list order") {
  const auto graph = build_graph(4, {{2, 0, 1}, {0, 1, 2}});
  CHECK(graph.size() == 4);
  CHECK(list_arcs(graph) == Edges{{0, 2, 1}, {0, 1, 2}, {1, 0, 2}, {2, 0, 1}});
}

TEST_CASE("self-loops are dropped") {
  const auto graph = build_graph(2, {{1, 1, 5}, {0, 1, 2}});
  CHECK(list_arcs(graph) == Edges{{0, 1, 2}, {1, 0, 2}});
  CHECK(graph.n_arcs() == 2);
}

TEST_CASE("duplicate edges are summed") {
  CHECK(list_arcs(build_graph(2, {{0, 1, 1}, {1, 0, 2}, {0, 1, 4}})) ==
        Edges{{0, 1, 7}, {1, 0, 7}});
}

TEST_CASE("directed edge data is reversed on the arc from the second endpoint") {
  CHECK(list_arcs(build_graph<Difference>(2, {{0, 1, 1}, {1, 0, 4}})) ==
        Edges{{0, 1, -3}, {1, 0, 3}});
}

TEST_CASE("an empty list gives isolated nodes") {
  for (const Node size : {0, 3}) {
    const auto graph = build_graph(size, {});
    CHECK(graph.size() == size);
    CHECK(list_arcs(graph).empty());
  }
}

TEST_CASE("a large list matches a serial reference for any thread count") {
  constexpr Node kSize = 50'001;  // 50,000 edges make three jobs.
  Edges edges;
  SUBCASE("random edges") { edges = make_random_edges(kSize / 50, kSize, 0); }
  SUBCASE("sorted edges, of which each job skips most chunks") {
    for (Node u = 1; u < kSize; ++u) edges.push_back({u - 1, u, float(u)});
    SUBCASE("without duplicates") {}
    SUBCASE("with a duplicate in the last job") { edges.push_back(edges.back()); }
  }
  Node size = 0;
  for (const Edge& edge : edges) size = std::max({size, edge.u + 1, edge.v + 1});
  const auto graph = build_graph(size, edges, 3);
  CHECK(list_sorted_arcs(graph) == sum_arcs(edges));
  CHECK(list_arcs(graph) == list_arcs(build_graph(size, edges, 1)));
}

}  // namespace
}  // namespace sna::tests
