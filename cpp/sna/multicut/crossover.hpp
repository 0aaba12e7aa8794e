// The partition crossover of Whitley, Hains and Howe, "Tunneling between Optima", for labelings.
// The result is no worse than the first of the two.
#pragma once

#include <vector>

#include "sna/graph/components.hpp"
#include "sna/graph/contract.hpp"
#include "sna/potts/refine.hpp"

namespace sna::multicut {

// Returns the connected components of the regions of `labeling`.
template <class Graph>
potts::Labeling split_regions(Context& context, const Graph& graph,
                              const potts::Labeling& labeling) {
  Partition regions = find_connected_components(context, graph, SameLabel{labeling.labels.data()});
  return {std::move(regions.group), regions.n_groups};
}

// Matches the labels of `other` one to one with those of `best`, largest overlaps first. `overlaps`
// are the connected components on which both are constant. Returns a label for each overlap.
inline Buffer<Node> match_labels(Context& context, const Members& overlaps, potts::Labeling& best,
                                 const potts::Labeling& other) {
  const auto sizes = compute_group_sizes(context, overlaps);
  std::vector<std::vector<Node>> size_buckets(33);
  for (Node overlap = 0; overlap < sizes.size(); ++overlap) {
    size_buckets[std::countl_zero(sizes[overlap])].push_back(overlap);
  }
  std::vector<Node> label_map(other.n_labels, kNoNode);
  std::vector<bool> is_used(best.n_labels);
  Buffer<Node> labels(sizes.size());
  for (const auto& bucket : size_buckets) {
    for (const Node overlap : bucket) {
      context.tick();
      const Node u = overlaps.first(overlap), best_label = best.labels[u];
      Node& label = label_map[other.labels[u]];
      if (label == kNoNode) label = is_used[best_label] ? best.n_labels++ : best_label;
      if (label == best_label) is_used[best_label] = true;
      labels[overlap] = label;
    }
  }
  return labels;
}

// After label matching, the differing nodes form components that are not adjacent. Their energy
// changes are independent, so `best` takes each component that does not raise the energy.
template <class Graph>
void apply_partition_crossover(Context& context, const Graph& graph, potts::Attraction attraction,
                               potts::Labeling& best, const potts::Labeling& other) {
  const Partition overlaps = find_connected_components(context, graph, [&](Node u, Node v) {
    return (best.labels[u] == best.labels[v]) & (other.labels[u] == other.labels[v]);
  });
  const Members members(context, overlaps);
  const auto coarse = contract(context, graph, overlaps, members);
  const auto labels_a = sample_groups(context, members, [&](Node u) { return best.labels[u]; });
  const auto labels_b = match_labels(context, members, best, other);

  const auto differs = [&](Node u) { return labels_a[u] != labels_b[u]; };
  const Partition components =
      group_linked_nodes(context, coarse.size(), [&](Node u, auto connect) {
        if (!differs(u)) return;
        coarse.for_each_arc(u, [&](Node v, const auto&) { connect(differs(v) ? v : u); });
      });
  const auto gains = sum_groups(context, Members(context, components), [&](Node u) {
    double gain = 0;
    coarse.for_each_arc(u, [&](Node v, const auto& data) {
      const int cuts_saved = (labels_a[u] != labels_a[v]) - (labels_b[u] != labels_b[v]);
      gain += (differs(v) ? 0.5 : 1) * cuts_saved * attraction(data);
    });
    return gain;
  });
  potts::Labeling child{Buffer<Node>(coarse.size()), best.n_labels};
  context.for_each({coarse.size(), 1 << 15}, [&](std::size_t u) {
    child.labels[u] = gains[components.group[u]] >= 0 ? labels_b[u] : labels_a[u];
  });
  if constexpr (LiftedEdgeData<typename Graph::EdgeData>) {
    // The exchange may disconnect a region, which cuts the lifted edges between its components.
    child = split_regions(context, coarse, child);
    const double gain = sum_edges(context, coarse, [&](Node u, Node v, const auto& data) {
      return attraction(data) *
             float((labels_a[u] != labels_a[v]) - (child.labels[u] != child.labels[v]));
    });
    if (gain < 0) return;
  }
  best = potts::project_labels(context, child, overlaps);
}

}  // namespace sna::multicut
