// The merge policy that records each level of the published algorithm in the tree.
#pragma once

#include "sna/potts/hierarchy_policy.hpp"
#include "sna/potts/staged.hpp"

namespace sna::potts {

class RecordingPolicy {
 public:
  RecordingPolicy(StagedPolicy policy, hierarchy::TreeBuilder& builder, EnergyScale scale,
                  OutsideMask is_masked)
      : policy_(std::move(policy)), builder_(builder), scale_(scale), is_masked_(is_masked) {}

  // Labels are sampled on reweight(graph).
  template <class Graph, class Reweight = std::identity>
  std::optional<Partition> select_merges(Context& context, const Graph& graph,
                                         Reweight reweight = {}) {
    const bool has_base = builder_.has_base();
    if (has_base) {
      const std::size_t site_visits = policy_.site_visits();
      const double height = site_visits ? policy_.beta() : 0;
      builder_.add_level(height, energy_ ? *energy_ : scale_.compute_energy(context, graph),
                         site_visits - std::exchange(recorded_visits_, site_visits));
    }
    const OutsideMask is_masked = std::exchange(is_masked_, {});
    std::vector<SampledLevel> levels;
    auto partition =
        policy_.select_merges(context, reweight(graph), is_masked, has_base ? &levels : nullptr);
    if (!partition && has_base) {
      // The sweeps that found no further merge count toward the last level.
      hierarchy::Level& last = builder_.tree().levels.back();
      last.height = scale_.beta;
      last.site_visits += std::int64_t(policy_.site_visits() - recorded_visits_);
      builder_.tree().level = builder_.tree().levels.size() - 1;
      return {};
    }
    if (!partition) partition = make_singletons(context, graph.size(), is_masked);
    if (!has_base) builder_.coarsen_base(context, *partition);
    for (const SampledLevel& level : levels) {
      builder_.add_merges(context, level.links, [](NodePair) { return 0; });
      if (level.gain) energy_ = builder_.tree().levels.back().energy - *level.gain;
      if (&level == &levels.back()) break;  // The next call adds this level.
      builder_.add_level(policy_.beta(), *energy_, level.site_visits);
      recorded_visits_ += level.site_visits;
    }
    return partition;
  }

  void merge_node_data(Context& context, const Partition& partition, const Members& members) {
    policy_.merge_node_data(context, partition, members);
    builder_.update_representatives(context, members);
  }

 private:
  StagedPolicy policy_;
  hierarchy::TreeBuilder& builder_;
  EnergyScale scale_;
  OutsideMask is_masked_;
  std::size_t recorded_visits_ = 0;
  std::optional<double> energy_;  // Of the latest level, if the sampler tracks it.
};
static_assert(MergesNodeData<RecordingPolicy> && SelectsMerges<RecordingPolicy, Csr<Boundary>>);

}  // namespace sna::potts
