// Merge policies for region models.
#pragma once

#include "sna/graph/components.hpp"
#include "sna/potts/min_size.hpp"
#include "sna/segmentation/models/region_model.hpp"
#include "sna/segmentation/models/superpixels.hpp"
#include "sna/segmentation/models/tuning.hpp"
#include "sna/segmentation/segment.hpp"

namespace sna::segmentation::models {

// Each region merges into the most similar of its more reliable neighbors, if that is within beta.
// A dark or tiny region resembles all its neighbors, but absorbs none, so it never connects two.
struct AbsorptionPolicy {
  std::span<const float> betas;
  const RegionModel& model;
  std::size_t stage = 0, visits = 0;

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    visits += graph.size();
    Buffer<float> reliabilities(graph.size());
    context.for_each({graph.size()},
                     [&](std::size_t u) { reliabilities[u] = model.reliability(Node(u)); });
    const auto candidates =
        find_strongest_edges(context, graph, potts::InverseDissimilarity{}, [&](Node u, Node v) {
          return (reliabilities[v] > reliabilities[u]) |
                 ((reliabilities[v] == reliabilities[u]) & (v < u));
        });
    for (;;) {
      const bool is_last_beta = stage + 1 == betas.size();
      const LogStrength min_strength = to_log_strength(betas[stage]);
      Partition merges = group_linked_nodes(context, graph.size(), [&](Node u, auto connect) {
        if (candidates[u].strength > min_strength) connect(candidates[u].partner);
      });
      stage += !is_last_beta && merges.n_groups >= tuning::kStallRatio * double(graph.size());
      if (merges.n_groups < graph.size()) return merges;
      if (is_last_beta) return {};
    }
  }

  std::size_t site_visits() const { return visits; }
};
static_assert(CountsSiteVisits<AbsorptionPolicy>);

// When `policy` has no merges left, merges optical artifacts into their parents if `refine` is set,
// and then small regions into their most similar neighbors.
//
// Where color is uninformative, as in shadow, a region more likely belongs to a neighbor with a
// low-contrast boundary. So `contrast` adds a fraction of beta to Phi, which is enough to
// order the merges but not to prevent them.
template <class Policy>
struct CleanupPolicy {
  Policy& policy;
  const RegionModel& model;
  const SegmentOptions& options;
  potts::MinSizePolicy& min_size_policy;
  EdgeContrast contrast;

  template <std::invocable<const Csr<Boundary>&> ApplyModel>
  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph,
                                         ApplyModel apply_model) {
    Csr<Boundary> model_graph = apply_model(graph);
    const float weight = tuning::kContrastWeight * options.betas.back();
    context.for_each({graph.n_arcs(), 1 << 15}, [&](std::size_t arc) {
      const Boundary& edge = graph.arcs[arc].data;
      model_graph.arcs[arc].data.dissimilarity += weight * contrast(edge) * edge.length;
    });
    if (auto merges = policy.select_merges(context, model_graph)) return merges;
    if (options.refine) {
      Partition merges = group_linked_nodes(context, graph.size(), [&](Node u, auto connect) {
        connect(model.find_artifact_parent(graph, u));
      });
      if (merges.n_groups < graph.size()) return merges;
    }
    return min_size_policy.select_merges(context, model_graph);
  }

  void merge_node_data(Context& context, const Partition& merges, const Members& members) {
    if constexpr (MergesNodeData<Policy>) policy.merge_node_data(context, merges, members);
    min_size_policy.merge_node_data(context, merges, members);
  }
};
static_assert(MergesNodeData<CleanupPolicy<AbsorptionPolicy>>);

}  // namespace sna::segmentation::models
