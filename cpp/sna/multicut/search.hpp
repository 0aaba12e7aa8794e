// The search for a low-cost multicut. Only solve_graph's source files include it.
#pragma once

#include <cfloat>

#include "sna/multicut/crossover.hpp"
#include "sna/multicut/exact.hpp"
#include "sna/multicut/tabu.hpp"
#include "sna/potts/solve.hpp"

namespace sna::multicut::search {

using namespace potts;

inline constexpr float kZeroBeta[] = {0};  // The costs already include beta.

template <class Graph>
Labeling solve_with_noise(Context& context, const Graph& graph, SeedSequence& seeds, int bits) {
  return minimize_energy(context, graph, {}, DominantPolicy(kZeroBeta, seeds.next(), bits));
}

template <class Graph>
Labeling run_v_cycle(Context& context, const Graph& graph, Labeling start, SeedSequence& seeds) {
  return minimize_energy(context, graph, {},
                         DominantPolicy(kZeroBeta, seeds.next(), DominantPolicy::kWideNoiseBits)
                             .constrained_to(std::move(start.labels)));
}

// Returns the median magnitude of a sample of the costs.
template <class Graph>
float estimate_median_cost(const Graph& graph) {
  std::vector<float> magnitudes{0};
  for (std::size_t u = 0; u < graph.size(); u += graph.n_arcs() / 4096 + 1) {
    graph.for_each_arc(Node(u), [&](Node, const auto& data) {
      magnitudes.push_back(std::abs(Attraction{}(data)));
    });
  }
  const auto middle = magnitudes.begin() + std::ptrdiff_t(magnitudes.size() / 2);
  std::nth_element(magnitudes.begin(), middle, magnitudes.end());
  return *middle;
}

// Raises the cost of each ordinary edge by up to `max_bias`. A greedy solver then also joins nodes
// across a repulsive edge, which may be the only path for an attractive lifted one.
template <class Graph>
Graph strengthen_adjacency(Context& context, const Graph& graph, float max_bias,
                           std::uint64_t seed) {
  const Partition nodes = make_singletons(context, graph.size());
  return contract(context, graph, nodes, Members(context, nodes), [&](Node u, Node v, auto data) {
    const float uniform = draw_uniform(seed, std::uint64_t{std::min(u, v)} << 32 | std::max(u, v));
    if (is_adjacency(data)) data += decltype(data){max_bias * uniform * uniform};
    return data;
  });
}

// Candidates alternate between aggregation with noisy strengths and annealing of `best`, which can
// leave a local minimum. Each gets a V-cycle and a partition crossover with `best`.
template <class Graph>
Labeling search_graph(Context& context, const Graph& graph, Labeling best, SeedSequence& seeds) {
  const int rounds = int(std::clamp<std::size_t>(600'000 / (graph.n_arcs() + 1), 4, 60));
  const float cost_scale = estimate_median_cost(graph);
  for (int round = 0; round < rounds; ++round) {
    context.begin_stage((round + 1.0) / (rounds + 1));
    Labeling candidate;
    if (LiftedEdgeData<typename Graph::EdgeData> && round > 3 && round % 5 < 2) {
      const Graph biased =
          strengthen_adjacency(context, graph, cost_scale * float(2 << round % 3), seeds.next());
      candidate = solve_with_noise(context, biased, seeds, 21);
    } else if (round % 2 == 0) {
      candidate = solve_with_noise(context, graph, seeds, 21 + round / 2 % 4);
    } else {
      candidate.labels = Buffer<Node>(context, best.labels);
      Sampler sampler(context, graph, 0);
      for (const float temperature :
           make_temperature_schedule(0.5f * float(1 << round / 2 % 4), 0.6f, 4, 0)) {
        sampler.sweep({}, cost_scale * temperature, seeds.next(), candidate.labels.data());
      }
    }
    apply_partition_crossover(context, graph, {}, best,
                              run_v_cycle(context, graph, std::move(candidate), seeds));
  }
  return best;
}

// Contracts the nodes on which several solutions agree and whose edges are cut only if they are not
// attractive, and searches the much smaller graph that remains.
template <class Graph>
Labeling search_reduced(Context& context, const Graph& graph, Labeling first, SeedSequence& seeds) {
  // With lifted edges, nearly every node has a few violated edges. Those of a high relative weight
  // mark the uncertain nodes, in less time than a third solution.
  constexpr bool kIsLifted = LiftedEdgeData<typename Graph::EdgeData>;
  constexpr float kTolerance = kIsLifted ? 0.5f : 0;
  std::vector<Labeling> solutions;
  solutions.push_back(std::move(first));
  solutions.push_back(solve_with_noise(context, graph, seeds, 22));
  if (!kIsLifted) solutions.push_back(solve_with_noise(context, graph, seeds, 23));
  Buffer<bool> is_satisfied(graph.size());
  context.for_each(make_row_chunks(graph), [&, labels = solutions[0].labels.data()](std::size_t u) {
    float violated = 0, internal = 0;
    graph.for_each_arc(Node(u), [&](Node v, const auto& data) {
      const float cost = Attraction{}(data), is_internal = labels[u] == labels[v];
      const float is_violated = (cost > 0) != (labels[u] == labels[v]);
      violated += (std::abs(cost) + FLT_MIN) * is_violated;  // Also counts an uncut cost of 0.
      internal += std::max(cost, 0.0f) * is_internal;
    });
    is_satisfied[u] = violated <= kTolerance * internal;
  });
  const Partition consensus = find_connected_components(context, graph, [&](Node u, Node v) {
    bool is_same = is_satisfied[u] & is_satisfied[v];
    for (const Labeling& solution : solutions) is_same &= solution.labels[u] == solution.labels[v];
    return is_same;
  });
  const Members members(context, consensus);
  const Graph reduced = contract(context, graph, consensus, members);
  const auto coarsen = [&](const Labeling& fine) {
    return Labeling{sample_groups(context, members, [&](Node u) { return fine.labels[u]; }),
                    fine.n_labels};
  };
  Labeling best = coarsen(solutions.back());
  for (const Labeling& other : std::span(solutions).first(solutions.size() - 1)) {
    apply_partition_crossover(context, reduced, {}, best, coarsen(other));
  }
  return project_labels(context, search_graph(context, reduced, std::move(best), seeds), consensus);
}

// Moves can disconnect a region. After its components become separate regions, a node that their
// summed weight repelled may gain by moving to one of them.
template <class Graph>
Labeling split_disconnected(Context& context, const Graph& graph, Labeling solution,
                            int max_rounds) {
  for (int round = 0;; ++round) {
    solution = split_regions(context, graph, solution);
    if (round == max_rounds || refine_labels(context, graph, {}, solution) == graph.size()) break;
  }
  return solution;
}

// The work of a tabu search: a multiple of the arc count up to a limit, and a smaller multiple
// beyond it. Tuned on CP-Lib's correlation, cluster editing and artificial graphs, and on random
// ones.
struct TabuBudget {
  std::size_t job_count, work_per_arc, work_limit, min_work_per_arc;

  std::size_t compute_work(std::size_t arc_count) const {
    return std::max(std::min(work_per_arc * arc_count, work_limit), min_work_per_arc * arc_count);
  }
};
inline constexpr TabuBudget kDefaultTabu{1, 2'000, 40'000'000, 200},
    kThoroughTabu{4, 40'000, 400'000'000, 300};

inline Labeling search_dense(Context& context, const Csr<float>& graph, Labeling best,
                             TabuBudget budget, SeedSequence& seeds) {
  best = split_regions(context, graph, best);
  const std::size_t work = budget.compute_work(graph.n_arcs());
  const std::uint64_t seed = seeds.next();
  std::vector<Labeling> results(budget.job_count);
  context.for_each_job(results.size(), [&](std::size_t job, Context& job_context) {
    results[job] = run_tabu_search(job_context, graph, best, work, seed + job);
  });
  for (const Labeling& result : results)
    apply_partition_crossover(context, graph, {}, best, result);
  return best;
}

template <class Graph>
Labeling solve(Context& context, const Graph& graph, bool thorough, std::uint64_t seed) {
  const std::size_t size = graph.size(), arc_count = graph.n_arcs();
  if (size <= kMaxExactNodes) return solve_exactly(graph);
  // Above a planar graph's mean degree, parallel merges conflict often enough to justify a V-cycle.
  const bool needs_cycle = thorough || arc_count > 6 * size;
  const bool is_small = arc_count < 30'000;
  constexpr bool kIsLifted = LiftedEdgeData<typename Graph::EdgeData>;
  const bool is_dense = !kIsLifted && size <= kMaxTabuNodes && 8 * arc_count >= size * size &&
                        (thorough || arc_count >= 12 * size);
  SeedSequence seeds(seed);
  context.begin_stage(thorough ? 0.03 : needs_cycle ? 0.5 : 1);
  Labeling solution = minimize_energy(context, graph, {}, DominantPolicy(kZeroBeta, seeds.next()));
  if (thorough && is_small) {
    // A small graph is not reduced, so that every optimum stays reachable.
    solution = search_graph(context, graph, std::move(solution), seeds);
  } else if (thorough && !is_dense) {
    solution = search_reduced(context, graph, std::move(solution), seeds);
  }
  if (needs_cycle) context.begin_stage(1);
  if constexpr (!kIsLifted) {
    if (is_dense) {
      solution = search_dense(context, graph, std::move(solution),
                              thorough ? kThoroughTabu : kDefaultTabu, seeds);
    }
  }
  if (needs_cycle) solution = run_v_cycle(context, graph, std::move(solution), seeds);
  // Greedy merges see a lifted repulsion late, so they leave more for a V-cycle to undo.
  if (kIsLifted && !thorough) solution = run_v_cycle(context, graph, std::move(solution), seeds);
  // On a large pixel graph, these rounds add 20% to the time and lower the cost by a millionth.
  return split_disconnected(context, graph, std::move(solution), thorough || is_small ? 8 : 0);
}

}  // namespace sna::multicut::search
