// Nested sampling that skips regions that cannot merge.
//
// Under the edge model, sums of repulsive edges are repulsive, so a region with no attractive edge
// is unchanged until beta increases. All levels of one beta are therefore computed on the graph of
// the other regions, and the full graph is contracted once for each beta.
#pragma once

#include "sna/graph/aggregate.hpp"
#include "sna/potts/graduated.hpp"

namespace sna::potts {

// One level of the published algorithm.
struct SampledLevel {
  LinkBatches links;  // The links that merged two regions.
  std::size_t site_visits = 0;
  std::optional<double> gain;  // The energy decrease at the last beta, if it was computed.
};

// Computes the levels of one beta. Their links index the nodes of the initial graph.
struct SingleBetaPolicy {
  SamplingPolicy policy;
  Attraction final_attraction;
  Buffer<Node> origins;
  std::vector<SampledLevel> levels{};
  bool is_pruned = false;

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    if (!std::exchange(is_pruned, true)) {
      Buffer<bool> is_inactive(graph.size());
      const Node n_inactive = context.sum_chunks(make_row_chunks(graph), [&](Chunk chunk) {
        const Attraction attraction{policy.beta()};
        Node count = 0;
        for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
          bool attracts = false;
          graph.for_each_arc(u,
                             [&](Node, const Boundary& edge) { attracts |= attraction(edge) > 0; });
          count += is_inactive[u] = !attracts;
        }
        return count;
      });
      if (n_inactive == graph.size()) return {};
      if (n_inactive > graph.size() / 8) {
        return make_singletons(context, graph.size(), [&](Node u) { return is_inactive[u]; });
      }
    }
    is_pruned = false;
    const std::size_t previous_visits = policy.site_visits();
    SampledLevel level;
    auto partition = policy.select_merges(context, graph, {}, &level.links);
    if (!partition) return {};
    context.for_each({level.links.size(), 1}, [&](std::size_t batch) {
      for (NodePair& link : level.links[batch]) link = {origins[link.first], origins[link.second]};
    });
    level.site_visits = policy.site_visits() - previous_visits;
    level.gain = sum_edges(context, graph, [&](Node u, Node v, const Boundary& edge) {
      return final_attraction(edge) * float(partition->group[u] == partition->group[v]);
    });
    levels.push_back(std::move(level));
    return partition;
  }

  void merge_node_data(Context& context, const Partition& partition, const Members& members) {
    policy.merge_node_data(context, partition, members);
    origins = sample_groups(context, members, [&](Node u) { return origins[u]; });
  }
};
static_assert(MergesNodeData<SingleBetaPolicy>);

class StagedPolicy {
 public:
  // `is_additive` means that edge data is summed under contraction. If not, or if labels may run
  // out (the labels of inactive regions then matter), each partition is a single level.
  StagedPolicy(std::span<const float> betas, SamplingOptions sampling, std::uint64_t seed,
               bool is_additive)
      : betas_(betas),
        unstaged_(betas, sampling, seed),
        sampling_(std::move(sampling)),
        seeds_(~seed),
        is_staged_(is_additive && (!sampling_.n_labels ||
                                   (sampling_.relabel && sampling_.n_labels >= kMinLabels))) {}

  // `levels` receives the levels that the returned partition combines.
  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph,
                                         OutsideMask is_masked = {},
                                         std::vector<SampledLevel>* levels = nullptr) {
    if constexpr (std::is_same_v<Graph, Csr<Boundary>>) {
      if (is_staged_) return merge_next_stage(context, graph, levels);
    }
    auto* const links = levels ? &levels->emplace_back().links : nullptr;
    auto partition = unstaged_.select_merges(context, graph, is_masked, links);
    next_stage_ = stage_ = std::min(unstaged_.stage(), betas_.size() - 1);
    return partition;
  }

  void merge_node_data(Context& context, const Partition& partition, const Members& members) {
    if (!is_staged_) return unstaged_.merge_node_data(context, partition, members);
    if (!sampling_.n_labels) return;
    sizes_ = compute_group_sizes(context, members, sizes_);
  }

  float beta() const { return betas_[stage_]; }
  std::size_t site_visits() const { return unstaged_.site_visits() + site_visits_; }

 private:
  static constexpr Node kMinLabels = 8;  // Coloring an image's regions takes 5 to 7 labels.

  std::optional<Partition> merge_next_stage(Context& context, const Csr<Boundary>& graph,
                                            std::vector<SampledLevel>* levels) {
    while (next_stage_ < betas_.size()) {
      stage_ = next_stage_++;
      SingleBetaPolicy stage{{betas_.subspan(stage_, 1), sampling_, seeds_.next()},
                             {betas_.back()},
                             make_singleton_labels(context, graph.size())};
      if (!sizes_.empty()) stage.policy.resume(context, sizes_);
      aggregate(context, graph, stage, Keep::top);
      site_visits_ += stage.policy.site_visits();
      if (stage.levels.empty()) continue;
      Buffer<Node> parent = make_singleton_labels(context, graph.size());
      for (const SampledLevel& level : stage.levels) {
        for (const auto& batch : level.links) {
          context.poll();
          for (const auto& [u, v] : batch) UnionFind{parent.data()}.unite(u, v);
        }
      }
      if (levels) *levels = std::move(stage.levels);
      return group_linked_nodes(context, graph.size(),
                                [&](Node u, auto connect) { connect(parent[u]); });
    }
    return {};
  }

  std::span<const float> betas_;
  SamplingPolicy unstaged_;
  SamplingOptions sampling_;
  SeedSequence seeds_;
  bool is_staged_;
  Buffer<Node> sizes_;
  std::size_t stage_ = 0, next_stage_ = 0, site_visits_ = 0;
};
static_assert(MergesNodeData<StagedPolicy> && CountsSiteVisits<StagedPolicy>);

}  // namespace sna::potts
