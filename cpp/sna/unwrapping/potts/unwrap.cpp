#include "sna/unwrapping/potts/unwrap.hpp"

#include <numeric>

#include "sna/potts/graduated.hpp"
#include "sna/potts/solve.hpp"
#include "sna/unwrapping/potts/gaps.hpp"
#include "sna/unwrapping/potts/residual.hpp"

namespace sna::unwrapping::potts {
namespace {

// Regions whose summed boundary coherence is at most this value are holes (section 8.5).
constexpr double kHoleCoherence = 0.25;
// Gives a hole with zero coherence a boundary along which it can merge.
constexpr double kCoherenceEpsilon = 1e-4;
// A difference above pi always separates fringes (Figure 8.2). It costs the last beta plus this.
constexpr float kFringeBorderCost = 10;

Grid<Boundary> compute_edge_costs(Context& context, const ObservedPhase& observed,
                                  const ZeroOffsetProbability& probability,
                                  const Options& options) {
  return make_edge_grid(context, observed, [&](Node u, Node v) {
    const float difference = observed.phase[v] - observed.phase[u];
    const float coherence = observed.edge_coherence(u, v);
    if (std::abs(difference) > kPi) return options.betas.back() + kFringeBorderCost;
    if (!options.coherence_cost) return -std::log(probability(difference, coherence));
    const auto [exponent, phase_weight] = *options.coherence_cost;
    return std::pow(1 - coherence, exponent) + phase_weight * difference * difference;
  });
}

// SNA-GM-ICM from the thesis, with two sweeps per level. It is deterministic.
Partition find_fringes(Context& context, const Grid<Boundary>& grid, const ObservedPhase& observed,
                       const Options& options) {
  const auto schedule = sna::potts::make_temperature_schedule(0, 0, 0, 2);
  sna::potts::SamplingPolicy policy(options.betas, schedule, /*seed=*/0);
  const sna::potts::Solution solution =
      sna::potts::minimize_energy(context, grid, {options.betas.back()}, policy, false);
  return find_connected_components(context, grid, SameLabel{solution.labels.data()},
                                   OutsideMask{{observed.valid.data(), observed.valid.size()}});
}

Csr<BestBoundary> find_fringe_boundaries(Context& context, const Grid<Boundary>& grid,
                                         const ObservedPhase& observed, const Partition& fringes) {
  const auto make_sums = [&](Node u, Node v, const Boundary& boundary) {
    const double coherence = observed.edge_coherence(u, v) + kCoherenceEpsilon;
    const float difference = observed.phase[v] - observed.phase[u];
    const int jump = (difference < -kPi) - (difference > kPi);
    return BoundarySums{boundary, coherence, coherence * jump};
  };
  return to_best_boundaries(context,
                            contract(context, grid, fringes, Members(context, fringes), make_sums));
}

// Labels the groups by decreasing size. A group with a low mean coherence is a hole, labeled 0.
Buffer<Node> label_components(Context& context, const ObservedPhase& observed,
                              const Partition& fringes, const Buffer<GroupOffset>& offsets,
                              Node n_groups) {
  std::vector<Node> sizes(n_groups), order(n_groups), labels(n_groups);
  std::vector<double> coherence(n_groups);
  // Excludes pixels of a fringe that would be holes as single-pixel regions with four edges.
  const auto is_reliable = [&](std::size_t u) {
    return 4 * observed.coherence[u] > kHoleCoherence;
  };
  for (Node u = 0; u < fringes.size(); ++u, context.tick()) {
    if (!is_reliable(u)) continue;
    const Node group = offsets[fringes.group[u]].group;
    ++sizes[group];
    coherence[group] += observed.coherence[u];
  }
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order,
                [&](Node group) { return coherence[group] <= kHoleCoherence * sizes[group]; });
  std::stable_sort(order.begin(), order.end(), [&](Node a, Node b) { return sizes[a] > sizes[b]; });
  for (Node rank = 0; rank < order.size(); ++rank) labels[order[rank]] = rank + 1;
  Buffer<Node> components(fringes.size());
  context.for_each({fringes.size()}, [&](std::size_t u) {
    components[u] = is_reliable(u) ? labels[offsets[fringes.group[u]].group] : 0;
  });
  return components;
}

Buffer<float> assemble_phase(Context& context, const ObservedPhase& observed,
                             const Partition& fringes, const Buffer<GroupOffset>& offsets,
                             Node n_areas) {
  const Lattice& lattice = observed.lattice;
  Buffer<double> cycles(lattice.size());
  Buffer<Node> areas(lattice.size());
  context.for_each({lattice.size()}, [&](std::size_t u) {
    const auto offset = observed.valid[u] ? offsets[fringes.group[u]] : GroupOffset{kNoNode, 0};
    cycles[u] = observed.phase[u] / kTau + double(offset.cycles);
    areas[u] = offset.group;
  });
  const auto area_offsets = bridge_gaps(context, lattice, cycles.data(), areas.data(), n_areas);
  Buffer<float> phase(lattice.size());
  context.for_each({lattice.size()}, [&](std::size_t u) {
    phase[u] =
        observed.valid[u] ? float(kTau * (cycles[u] + double(area_offsets[areas[u]].cycles))) : NAN;
  });
  return phase;
}

// Returns the mean zero-offset probability of each pixel's edges, at the unwrapped differences.
Buffer<float> compute_confidence(Context& context, const Grid<Boundary>& grid,
                                 const ObservedPhase& observed,
                                 const ZeroOffsetProbability& probability,
                                 const Unwrapped& result) {
  Buffer<float> confidence(grid.size());
  context.for_each({grid.size()}, [&](std::size_t u) {
    float sum = 0, count = 0;
    grid.for_each_arc(Node(u), [&](Node v, const Boundary&) {
      sum += probability(result.phase[v] - result.phase[u], observed.edge_coherence(Node(u), v));
      ++count;
    });
    confidence[u] = result.components[u] == 0 ? 0 : count > 0 ? sum / count : 1;
  });
  return confidence;
}

}  // namespace

Unwrapped unwrap(Context& context, const Interferogram& igram, const Options& options) {
  context.begin_stage(0.1);
  const ObservedPhase observed = read_observed_phase(context, igram);
  const ZeroOffsetProbability probability(observed.nlooks);
  const Grid<Boundary> grid = compute_edge_costs(context, observed, probability, options);
  context.begin_stage(0.8);
  const Partition fringes = find_fringes(context, grid, observed, options);

  context.begin_stage(1);
  hierarchy::TreeBuilder builder;
  builder.coarsen_base(context, fringes);
  SpanningTreePolicy policy(&builder,
                            {options.betas.back(), sna::potts::sum_dissimilarity(context, grid)});
  Csr<BestBoundary> boundaries = policy.merge_above(
      context, find_fringe_boundaries(context, grid, observed, fringes), kHoleCoherence);
  Unwrapped result;
  result.components =
      label_components(context, observed, fringes,
                       policy.compute_offsets(context, fringes.n_active), boundaries.size());

  // Holes are merged last and not interpolated, so that they keep their phase.
  const Node n_areas = policy.merge_above(context, std::move(boundaries), 0).size();
  result.phase = assemble_phase(context, observed, fringes,
                                policy.compute_offsets(context, fringes.n_active), n_areas);
  result.confidence = compute_confidence(context, grid, observed, probability, result);
  result.tree = std::move(builder.tree());
  result.nlooks = observed.nlooks;
  return result;
}

}  // namespace sna::unwrapping::potts
