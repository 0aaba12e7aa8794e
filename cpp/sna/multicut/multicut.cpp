#include "sna/multicut/multicut.hpp"

#include "sna/graph/edge_list.hpp"

namespace sna::multicut {
namespace {

constexpr Chunks make_edge_chunks(std::size_t count) { return {count, 1 << 15}; }

// Validates the input, and returns the power of two that scales the largest cost to about 2^60, so
// that float sums neither overflow nor underflow.
double compute_cost_scale(Context& context, Node size, std::span<const Node> endpoints,
                          std::span<const double> costs) {
  if (size > kMaxNodes) throw std::length_error("n_nodes must be at most 2**30");
  struct Maxima {
    Node node = 0;
    std::uint64_t magnitude = 0;  // As bits, in which NaN is above infinity.
  };
  double max_magnitude = 0;
  for (const Maxima maxima : context.map_chunks(make_edge_chunks(costs.size()), [&](Chunk chunk) {
         Maxima local;
         for (std::size_t e = chunk.begin; e < chunk.end; ++e) {
           local.node = std::max({local.node, endpoints[2 * e], endpoints[2 * e + 1]});
           local.magnitude =
               std::max(local.magnitude, std::bit_cast<std::uint64_t>(std::abs(costs[e])));
         }
         return local;
       })) {
    const double magnitude = std::bit_cast<double>(maxima.magnitude);
    if (maxima.node >= size) throw std::invalid_argument("edges must contain nodes below n_nodes");
    if (!std::isfinite(magnitude)) throw std::invalid_argument("costs must be finite");
    max_magnitude = std::max(max_magnitude, magnitude);
  }
  // 2^60 leaves headroom for sums, and 55 orders of magnitude for costs below a hard constraint.
  return max_magnitude > 0 ? std::ldexp(1.0, std::min(60 - std::ilogb(max_magnitude), 1000)) : 1;
}

}  // namespace

MulticutResult solve_multicut(Context& context, const Problem& problem, bool thorough,
                              std::uint64_t seed) {
  const Node size = problem.size;
  const auto endpoints = problem.endpoints;
  const auto costs = problem.costs;
  const double scale = compute_cost_scale(context, size, endpoints, costs);
  const auto solve = [&](auto edge_data) {
    return solve_graph(context, build_from_edge_list(context, size, endpoints, edge_data), thorough,
                       seed)
        .labels;
  };
  const auto get_cost = [&](std::size_t e) { return float(costs[e] * scale); };
  const auto get_lifted_cost = [&](std::size_t e) {
    return potts::LiftedCost{get_cost(e), e < problem.first_lifted};
  };
  Buffer<Node> labels =
      problem.first_lifted < costs.size() ? solve(get_lifted_cost) : solve(get_cost);
  context.for_each({size, 1 << 16}, [&](std::size_t u) { ++labels[u]; });
  const double energy = context.sum_chunks(make_edge_chunks(costs.size()), [&](Chunk chunk) {
    double sum = 0;
    for (std::size_t e = chunk.begin; e < chunk.end; ++e) {
      sum += costs[e] * double(labels[endpoints[2 * e]] != labels[endpoints[2 * e + 1]]);
    }
    return sum;
  });
  return {std::move(labels), energy};
}

}  // namespace sna::multicut
