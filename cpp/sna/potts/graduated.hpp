// The optimizers of Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields": flat
// or nested (Algorithm 7), at one beta or along an increasing schedule (Algorithm 8).
#pragma once

#include <optional>
#include <span>

#include "sna/graph/components.hpp"
#include "sna/graph/contract.hpp"
#include "sna/potts/hcf.hpp"
#include "sna/potts/relabel.hpp"
#include "sna/potts/sampler.hpp"

namespace sna::potts {

// Returns random labels if sampling.n_labels is set, and otherwise one label for each node.
inline Buffer<Node> make_initial_labels(Context& context, Node size,
                                        const SamplingOptions& sampling, SeedSequence& seeds) {
  if (sampling.update == SamplerRule::hcf) return {context, size, kUncommitted};
  if (!sampling.n_labels) return make_singleton_labels(context, size);
  Buffer<Node> labels(size);
  context.for_each({size, 1 << 16}, [&, seed = seeds.next()](std::size_t u) {
    labels[u] = draw_index(Node(draw_bits(seed, u)), sampling.n_labels);
  });
  return labels;
}

// Stops at the first sweep at temperature 0 that changes nothing. Returns the site visit count.
template <class Graph>
std::size_t optimize_labels(Context& context, const Graph& graph, float beta,
                            const SamplingOptions& sampling, SeedSequence& seeds, Node* labels) {
  if (sampling.update == SamplerRule::hcf) {
    return HighestConfidenceFirst(context, graph, {beta}, sampling.n_labels, labels).run();
  }
  Sampler sampler(context, graph, sampling.n_labels, sampling.update);
  std::size_t site_visits = 0;
  for (const float temperature : sampling.temperatures) {
    const float absolute = sampling.relative ? temperature * beta : temperature;
    const std::size_t n_changes = sampler.sweep({beta}, absolute, seeds.next(), labels);
    site_visits += graph.size();
    if (temperature == 0 && n_changes == 0) break;
  }
  return site_visits;
}

// Samples labels at each level and merges neighbors with equal labels, until none remain.
class SamplingPolicy {
 public:
  SamplingPolicy(std::span<const float> betas, SamplingOptions sampling, std::uint64_t seed)
      : betas_(betas), sampling_(std::move(sampling)), seeds_(seed) {}

  // `is_masked` and `spanning` are passed to `find_connected_components`.
  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph,
                                         OutsideMask is_masked = {},
                                         LinkBatches* spanning = nullptr) {
    if (!sizes_.empty() && sampling_.relabel) {
      relabel_greedily(context, graph, sizes_, sampling_.n_labels, labels_);
    }
    for (; stage_ < betas_.size(); ++stage_) {
      if (sizes_.empty()) labels_ = make_initial_labels(context, graph.size(), sampling_, seeds_);
      site_visits_ += optimize_labels(context, graph, beta(), sampling_, seeds_, labels_.data());
      Partition partition =
          find_connected_components(context, graph, SameLabel{labels_.data()}, is_masked, spanning);
      if (partition.n_groups < graph.size()) return partition;
    }
    return {};
  }

  // With a fixed number of labels, each region keeps its label at the next level.
  void merge_node_data(Context& context, const Partition&, const Members& members) {
    if (!keeps_labels() || labels_.empty()) return;
    labels_ = sample_groups(context, members, [&](Node u) { return labels_[u]; });
    sizes_ = compute_group_sizes(context, members, sizes_);
  }

  // Starts from regions with these `sizes`, as if they came from a previous level.
  void resume(Context& context, const Buffer<Node>& sizes) {
    if (!keeps_labels()) return;
    sizes_ = {context, {sizes.data(), sizes.size()}};
    labels_ = make_initial_labels(context, Node(sizes.size()), sampling_, seeds_);
  }

  std::size_t stage() const { return stage_; }
  float beta() const { return betas_[std::min(stage_, betas_.size() - 1)]; }
  std::size_t site_visits() const { return site_visits_; }

 private:
  bool keeps_labels() const { return sampling_.n_labels && sampling_.update != SamplerRule::hcf; }

  std::span<const float> betas_;
  SamplingOptions sampling_;
  SeedSequence seeds_;
  Buffer<Node> labels_, sizes_;  // sizes_ is empty unless labels_ is inherited.
  std::size_t stage_ = 0, site_visits_ = 0;
};
static_assert(MergesNodeData<SamplingPolicy> && CountsSiteVisits<SamplingPolicy>);

}  // namespace sna::potts
