#include "sna/segmentation/models/segmenter.hpp"

#include "sna/potts/graduated.hpp"
#include "sna/segmentation/edge_model.hpp"
#include "sna/segmentation/minimize.hpp"
#include "sna/segmentation/models/histogram.hpp"
#include "sna/segmentation/models/policies.hpp"
#include "sna/segmentation/models/pooled.hpp"
#include "sna/segmentation/models/superpixels.hpp"

namespace sna::segmentation::models {
namespace {

// Converts a ratio of color differences to the ratio of their distances.
float to_distance_ratio(float ratio, const color::Distance& distance) {
  return distance.is_squared() ? ratio * ratio : ratio;
}

// Produces one level: the regions of a solution without nesting.
struct SingleLevelPolicy {
  const SegmentOptions& options;
  std::size_t visits = 0;
  bool is_done = false;

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    if (std::exchange(is_done, true)) return {};
    const potts::Solution solution = run_optimizer(context, graph, options);
    visits = solution.site_visits;
    return find_connected_components(context, graph, SameLabel{solution.labels.data()});
  }
  std::size_t site_visits() const { return visits; }
};
static_assert(CountsSiteVisits<SingleLevelPolicy>);

}  // namespace

std::vector<float> make_beta_schedule(Context& context, const SegmentInputs& inputs,
                                      const Grid<Boundary>& grid, const SegmentOptions& options) {
  const Model model = options.model;
  float beta = tuning::kHistogramBeta;
  if (!options.betas.empty()) {
    if (options.betas.size() > 1 || options.optimizer != Optimizer::dominant) return options.betas;
    beta = options.betas[0];
  } else if (model != Model::histogram) {
    const float factor = model == Model::pooled ? tuning::kPooledBeta : tuning::kMeanBeta;
    beta = estimate_edge_beta(context, inputs, grid);
    if (model != Model::edge) beta *= to_distance_ratio(factor, inputs.distance);
  }
  if (model == Model::edge) return {beta};
  const bool is_squared = inputs.distance.is_squared() || model == Model::histogram;
  std::vector<float> betas;
  for (float fraction = tuning::kScheduleStart; fraction < 1; fraction *= tuning::kScheduleStep) {
    betas.push_back(beta * (is_squared ? fraction * fraction : fraction));
  }
  betas.push_back(beta);
  return betas;
}

RegionSegmenter::RegionSegmenter(Context& context, const SegmentInputs& inputs,
                                 const Grid<Boundary>& grid, const SegmentOptions& options)
    : context_(context), inputs_(inputs), grid_(grid), options_(options) {
  const color::Distance& distance = inputs.distance;
  if (options.model == Model::histogram) {
    model_ = std::make_unique<HistogramModel>(context, inputs.pixels, inputs.mask, distance,
                                              options.seed);
  } else if (options.model != Model::pooled) {
    model_ = std::make_unique<MeanModel>(context, inputs.pixels, distance);
  } else {
    auto pooled = std::make_unique<PooledModel>(context, inputs.pixels, distance);
    // A mixed pixel has the direction of its brighter color, and a dark pixel an arbitrary one.
    // Shading varies little between neighbors, so Euclidean distance locates edges better.
    if (distance.is_scale_free()) {
      const color::Distance euclidean("sqeuclidean", distance.channels());
      euclidean_grid_ = compute_edge_data(context, inputs, euclidean, pooled->pixels());
    }
    edge_beta_ = estimate_edge_beta(context, inputs, boundary_grid());
    contrast_.half_saturation = edge_beta_ * to_distance_ratio(tuning::kHalfContrast, distance);
    model_ = std::move(pooled);
  }
}

potts::Solution RegionSegmenter::label_superpixels() {
  if (options_.model == Model::histogram) return {{find_tiled_superpixels(context_, grid_)}};
  if (options_.model == Model::pooled) {
    const float beta = edge_beta_ * to_distance_ratio(tuning::kSuperpixelBeta, inputs_.distance);
    return {{find_small_superpixels(context_, boundary_grid(), beta)}};
  }
  SegmentOptions first = options_;
  first.betas.resize(1);
  if (options_.model == Model::mixed) return run_optimizer(context_, grid_, first);
  potts::SamplingPolicy policy(first.betas, make_sampling_options(first), first.seed);
  auto level = policy.select_merges(context_, grid_);
  const auto labels =
      level ? std::move(level->group) : potts::make_singleton_labels(context_, grid_.size());
  return {{apply_median_filter(context_, grid_, labels.data())}, policy.site_visits()};
}

Partition RegionSegmenter::find_superpixels(std::size_t& site_visits) {
  const potts::Solution initial = inputs_.regions.empty() ? label_superpixels() : potts::Solution{};
  site_visits += initial.site_visits;
  const SameLabel is_same{inputs_.regions.empty() ? initial.labels.data() : inputs_.regions.data()};
  return find_connected_components(context_, grid_, is_same, OutsideMask{inputs_.mask});
}

potts::Solution RegionSegmenter::solve() {
  std::size_t visits = 0;
  superpixels_ = find_superpixels(visits);
  const Members members(context_, superpixels_);
  const Csr<Boundary> graph = contract(context_, boundary_grid(), superpixels_, members);
  model_->measure(context_, members);
  const auto run_policy = [&](auto policy) {
    potts::MinSizePolicy min_size(compute_group_sizes(context_, members), options_.min_size);
    CleanupPolicy<decltype(policy)> cleanup{policy, *model_, options_, min_size, contrast_};
    const potts::Solution top =
        potts::minimize_energy(context_, graph, {}, ModelAdapter{cleanup, model_.get()}, false);
    return potts::Solution{potts::project_labels(context_, top, superpixels_),
                           visits + policy.site_visits()};
  };
  const potts::SamplingOptions sampling = make_sampling_options(options_);
  potts::Solution solution =
      options_.optimizer == Optimizer::dominant
          ? run_policy(AbsorptionPolicy{options_.betas, *model_})
      : options_.nested ? run_policy(potts::SamplingPolicy(options_.betas, sampling, options_.seed))
                        : run_policy(SingleLevelPolicy{options_});
  if (options_.refine && inputs_.regions.empty()) {
    solution.site_visits += refine_pixels(context_, boundary_grid(), *model_, options_.betas.back(),
                                          contrast_, solution.labels.data());
  }
  return solution;
}

Partition RegionSegmenter::split_superpixels(const potts::Solution& solution) {
  const Partition unsplit = std::move(superpixels_);
  const SameLabel same_superpixel{unsplit.group.data()}, same_region{solution.labels.data()};
  const auto is_same = [&](Node u, Node v) { return same_superpixel(u, v) & same_region(u, v); };
  return find_connected_components(context_, grid_, is_same, OutsideMask{inputs_.mask});
}

}  // namespace sna::segmentation::models
