// Minimizes a Potts energy: aggregates to the top level, then refines each level below it.
#pragma once

#include "sna/graph/aggregate.hpp"
#include "sna/graph/dominant.hpp"
#include "sna/graph/queue.hpp"
#include "sna/potts/refine.hpp"
#include "sna/potts/sampler.hpp"

namespace sna::potts {

// The default merge policy. At each beta of an increasing schedule, it applies near-dominant merges
// while they shrink the graph enough, and then the priority queue.
class DominantPolicy {
 public:
  static constexpr int kTieNoiseBits = 8, kWideNoiseBits = 23;

  DominantPolicy(std::span<const float> betas, std::uint64_t seed, int noise_bits = kTieNoiseBits)
      : betas_(betas), seeds_(seed), noise_bits_(noise_bits) {}

  // Makes this a V-cycle. Nodes first merge only within the regions of `labels`, which creates new
  // coarse nodes for refinement to move. The energy cannot increase.
  DominantPolicy&& constrained_to(Buffer<Node> labels) && {
    constraint_ = std::move(labels);
    return std::move(*this);
  }

  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    if (graph.size() == 0 || betas_.empty()) return {};
    site_visits_ += graph.size();
    const double ratio = double(graph.size()) / std::exchange(previous_size_, graph.size());
    if (!constraint_.empty()) {
      const SameLabel is_same{constraint_.data()};
      if (ratio < kCycleStallRatio)
        return merge_dominant(context, graph, is_same, {kOctave, kOctave});
      queue_only_ = true;
      const Buffer<Node> labels = std::move(constraint_);
      return find_connected_components(context, graph, is_same);
    }
    if (ratio < kStallRatio && !queue_only_) return merge_dominant(context, graph, AnyEdge{}, {});
    const Attraction attraction{betas_.front()};
    betas_ = betas_.subspan(1);
    previous_size_ = kNoNode;
    MergeQueue<typename Graph::EdgeData> queue(context, graph, attraction);
    return apply_merges(context, graph.size(), queue.merge_all(attraction));
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    if (constraint_.empty()) return;
    constraint_ = sample_groups(context, members, [&](Node u) { return constraint_[u]; });
  }

  std::size_t site_visits() const { return site_visits_; }

 private:
  // Near-dominant merging stops after a level that keeps at least this fraction of the nodes.
  static constexpr double kStallRatio = 0.93, kCycleStallRatio = 0.6;

  template <class Graph, class IsAllowed>
  Partition merge_dominant(Context& context, const Graph& graph, IsAllowed is_allowed,
                           DominanceRule dominance) {
    const auto strength = [attraction = Attraction{betas_.front()}](Node, Node, const auto& edge) {
      return attraction(edge);
    };
    dominance.noise_bits = noise_bits_;
    dominance.seed = seeds_.next();
    const auto candidates = find_strongest_edges(context, graph, strength, is_allowed, dominance);
    // Sums of repulsive edges are repulsive, so at the last beta a node with no other is inactive.
    // In a V-cycle, such a node may still be the path that keeps lifted edges uncut.
    const bool can_deactivate =
        betas_.size() == 1 && (constraint_.empty() || !LiftedEdgeData<typename Graph::EdgeData>);
    return group_linked_nodes(
        context, graph.size(),
        [&](Node u, auto connect) { connect(select_dominant_partner(candidates.data(), u)); },
        [&, can_deactivate](Node u) { return can_deactivate & (candidates[u].strength < 0); });
  }

  std::span<const float> betas_;
  SeedSequence seeds_;
  int noise_bits_;
  Buffer<Node> constraint_;
  bool queue_only_ = false;
  Node previous_size_ = kNoNode;
  std::size_t site_visits_ = 0;
};
static_assert(MergesNodeData<DominantPolicy> && CountsSiteVisits<DominantPolicy>);

struct Solution : Labeling {
  std::size_t site_visits = 0;
};

template <class Graph, class Policy>
Solution minimize_energy(Context& context, const Graph& graph, Attraction attraction,
                         Policy&& policy, bool refine = true) {
  auto pyramid = aggregate(context, graph, policy, refine ? Keep::all_levels : Keep::partitions);
  const Node n_top = pyramid.partitions.empty() ? graph.size() : pyramid.partitions.back().n_active;
  Solution solution{{make_singleton_labels(context, n_top), n_top}};
  if constexpr (CountsSiteVisits<Policy>) solution.site_visits = policy.site_visits();
  descend_pyramid(graph, std::move(pyramid), [&](const auto& level, const Partition& partition) {
    static_cast<Labeling&>(solution) = project_labels(context, solution, partition);
    if (refine) solution.site_visits += refine_labels(context, level, attraction, solution);
  });
  return solution;
}

}  // namespace sna::potts
