#include <doctest/doctest.h>

#include "sna/unwrapping/maxflow.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

using unwrapping::MaxFlow;
using Capacity = MaxFlow::Capacity;
using Cut = std::vector<bool>;  // Whether each node is on the source side.

constexpr std::size_t kUnlimitedBudget = std::numeric_limits<std::size_t>::max();

struct Network {
  std::vector<NodePair> edges;
  std::vector<Capacity> forward, backward;
  std::vector<Capacity> terminals;  // From the source if positive, to the sink if negative.

  Node size() const { return Node(terminals.size()); }
};

// Small capacities give many zeros, and many minimum cuts of equal cost.
Network make_random_network(Node size, const std::vector<NodePair>& edges, std::mt19937& random) {
  Network network{edges, {}, {}, {}};
  for (std::size_t e = 0; e < edges.size(); ++e) {
    network.forward.push_back(draw_integer(random, 0, 5));
    network.backward.push_back(draw_integer(random, 0, 5));
  }
  for (Node u = 0; u < size; ++u) {
    network.terminals.push_back(random() % 2 ? draw_integer(random, -15, 15) : 0);
  }
  return network;
}

void set_capacities(MaxFlow& solver, const Network& network) {
  for (std::size_t e = 0; e < network.edges.size(); ++e) {
    solver.set_edge(e, network.forward[e], network.backward[e]);
  }
  for (Node u = 0; u < network.size(); ++u) solver.terminal(u) = network.terminals[u];
}

Cut solve_cut(MaxFlow& solver, const Network& network) {
  Context context;
  set_capacities(solver, network);
  REQUIRE(solver.run(context));
  Cut cut;
  for (Node u = 0; u < network.size(); ++u) cut.push_back(solver.is_on_source_side(u));
  return cut;
}

// Returns the intersection of the source sides of all minimum cuts, which is itself a minimum cut.
Cut solve_by_enumeration(const Network& network) {
  Capacity min_cost = std::numeric_limits<Capacity>::max();
  unsigned intersection = 0;
  for (unsigned subset = 0; subset < 1u << network.size(); ++subset) {
    const auto has_node = [&](Node u) { return bool(subset >> u & 1); };
    Capacity cost = 0;
    for (Node u = 0; u < network.size(); ++u) {
      cost += std::max<Capacity>(has_node(u) ? -network.terminals[u] : network.terminals[u], 0);
    }
    for (std::size_t e = 0; e < network.edges.size(); ++e) {
      const auto [u, v] = network.edges[e];
      if (has_node(u) != has_node(v))
        cost += has_node(u) ? network.forward[e] : network.backward[e];
    }
    if (cost <= min_cost) intersection = cost < min_cost ? subset : intersection & subset;
    min_cost = std::min(min_cost, cost);
  }
  Cut cut;
  for (Node u = 0; u < network.size(); ++u) cut.push_back(intersection >> u & 1);
  return cut;
}

// Ford-Fulkerson with unit augmentations. Returns the nodes that the last search reaches.
Cut solve_by_augmenting_paths(const Network& network) {
  const Node source = network.size(), sink = source + 1;
  std::vector<std::map<Node, Capacity>> residual(sink + 1);
  for (std::size_t e = 0; e < network.edges.size(); ++e) {
    const auto [u, v] = network.edges[e];
    residual[u][v] += network.forward[e];
    residual[v][u] += network.backward[e];
  }
  for (Node u = 0; u < network.size(); ++u) {
    residual[source][u] = std::max<Capacity>(network.terminals[u], 0);
    residual[u][sink] = std::max<Capacity>(-network.terminals[u], 0);
  }
  Cut visited;
  const auto augment = [&](auto& recurse, Node u) -> bool {
    visited[u] = true;
    for (auto& [v, capacity] : residual[u]) {
      if (capacity == 0 || visited[v] || (v != sink && !recurse(recurse, v))) continue;
      --capacity, ++residual[v][u];
      return true;
    }
    return false;
  };
  do {
    visited.assign(sink + 1, false);
  } while (augment(augment, source));
  visited.resize(network.size());
  return visited;
}

std::vector<NodePair> make_grid_edges(Node side) {
  std::vector<NodePair> edges;
  for (Node u = 0; u < side * side; ++u) {
    if (u % side > 0) edges.emplace_back(u - 1, u);
    if (u >= side) edges.emplace_back(u, u - side);
  }
  return edges;
}

TEST_CASE("a chain is cut at its smallest forward capacity") {
  Network chain{{{0, 1}, {1, 2}, {2, 3}}, {5, 2, 4}, {0, 9, 0}, {9, 0, 0, -9}};
  MaxFlow solver(4, chain.edges, kUnlimitedBudget);
  CHECK(solve_cut(solver, chain) == Cut{true, true, false, false});
  chain.terminals = {1, 0, 0, -9};
  CHECK(solve_cut(solver, chain) == Cut(4, false));
  chain.terminals = {9, 0, 0, -1};
  CHECK(solve_cut(solver, chain) == Cut(4, true));
}

TEST_CASE("the cut of a small random network matches enumeration") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    const Node size = 1 + seed % 9;
    std::vector<NodePair> edges;
    for (const Edge& edge : make_random_edges(size, 2 * size, seed)) {
      if (edge.u != edge.v) edges.emplace_back(edge.u, edge.v);
    }
    std::mt19937 random(seed);
    const Network network = make_random_network(size, edges, random);
    MaxFlow solver(size, edges, kUnlimitedBudget);
    CHECK(solve_cut(solver, network) == solve_by_enumeration(network));
  }
}

TEST_CASE("repeated runs on a grid match Ford-Fulkerson") {
  const auto edges = make_grid_edges(12);
  MaxFlow solver(144, edges, kUnlimitedBudget);
  std::mt19937 random(0);
  for (int run = 0; run < 30; ++run) {
    CAPTURE(run);
    const Network network = make_random_network(144, edges, random);
    CHECK(solve_cut(solver, network) == solve_by_augmenting_paths(network));
  }
}

TEST_CASE("the budget is shared by all runs") {
  std::mt19937 random(0);
  const Network network = make_random_network(144, make_grid_edges(12), random);
  constexpr std::size_t kBudget = 100'000;
  const std::size_t max_run_count = kBudget / (2 * network.edges.size());  // One visit per arc.
  MaxFlow solver(144, network.edges, kBudget);
  Context context;
  std::size_t run_count = 0;
  for (; run_count <= max_run_count; ++run_count) {
    set_capacities(solver, network);
    if (!solver.run(context)) break;
  }
  CHECK(run_count > 1);
  CHECK(run_count <= max_run_count);
  CHECK(solver.is_budget_exhausted());
}

}  // namespace
}  // namespace sna::tests
