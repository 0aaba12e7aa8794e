#include "sna/segmentation/minimize.hpp"

#include "sna/potts/staged.hpp"

namespace sna::segmentation {

potts::SamplingOptions make_sampling_options(const SegmentOptions& options) {
  const bool metropolis = options.optimizer == Optimizer::metropolis;
  const bool is_annealed = metropolis || options.optimizer == Optimizer::anneal;
  // With nesting, few sweeps suffice, since the next level escapes this one's local minima.
  potts::SamplingOptions sampling =
      options.nested ? potts::make_temperature_schedule(0.5f, 0.7f, is_annealed ? 8 : 0, 2)
                     : potts::make_temperature_schedule(1.f, 0.95f, is_annealed ? 60 : 0, 100);
  sampling.relative = options.temperatures.empty();
  if (!sampling.relative) sampling.temperatures = options.temperatures;
  if (metropolis) sampling.update = potts::SamplerRule::metropolis;
  if (options.optimizer == Optimizer::hcf) sampling.update = potts::SamplerRule::hcf;
  sampling.n_labels = options.n_labels;
  sampling.relabel = options.relabel;
  return sampling;
}

template <class Graph>
potts::Solution run_optimizer(Context& context, const Graph& graph, const SegmentOptions& options) {
  const potts::Attraction attraction{options.betas.back()};
  if (options.optimizer == Optimizer::dominant) {
    return potts::minimize_energy(context, graph, attraction,
                                  potts::DominantPolicy(options.betas, options.seed),
                                  options.refine);
  }
  const potts::SamplingOptions sampling = make_sampling_options(options);
  if (options.nested) {
    return potts::minimize_energy(context, graph, attraction,
                                  potts::StagedPolicy(options.betas, sampling, options.seed, true),
                                  options.refine);
  }
  SeedSequence seeds(options.seed);
  potts::Solution solution{{potts::make_initial_labels(context, graph.size(), sampling, seeds)}};
  for (const float beta : options.betas) {
    solution.site_visits +=
        potts::optimize_labels(context, graph, beta, sampling, seeds, solution.labels.data());
  }
  return solution;
}

template potts::Solution run_optimizer(Context&, const Grid<Boundary>&, const SegmentOptions&);
template potts::Solution run_optimizer(Context&, const Csr<Boundary>&, const SegmentOptions&);

}  // namespace sna::segmentation
