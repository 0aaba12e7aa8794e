#include "sna/multicut/affinities/segment.hpp"

#include <unordered_map>

#include "sna/multicut/affinities/boundaries.hpp"
#include "sna/multicut/affinities/regions.hpp"
#include "sna/multicut/multicut.hpp"

namespace sna::multicut {
namespace {

constexpr Node kMaxImageSpeckSize = 25, kMaxVolumeSpeckSize = 125;

Buffer<RegionData> measure_fragments(Context& context, const AffinityInputs& inputs,
                                     const Fragments& fragments) {
  return sum_groups(context, Members(context, fragments.partition), [&](Node run) {
    const auto [begin, end] = fragments.runs[run];
    if (inputs.seeds.empty()) return RegionData{end - begin, 0};
    return RegionData{end - begin, std::ranges::max(inputs.seeds.subspan(begin, end - begin))};
  });
}

// Returns the partition in which the fragments of each seed are one group.
Partition group_seeds(Context& context, const AffinityInputs& inputs, const Fragments& fragments) {
  if (inputs.seeds.empty()) return make_singletons(context, fragments.count());
  const Buffer<RegionData> data = measure_fragments(context, inputs, fragments);
  std::unordered_map<Node, Node> first_fragments;
  for (Node u = 0; u < data.size(); ++u, context.tick())
    first_fragments.try_emplace(data[u].seed, u);
  return group_linked_nodes(context, fragments.count(), [&](Node u, auto connect) {
    if (data[u].seed) connect(first_fragments.at(data[u].seed));
  });
}

// Returns each fragment's region in the lifted multicut. Pixels may move between `fragments`.
template <class T>
Buffer<Node> find_regions(Context& context, const AffinityInputs& inputs,
                          const std::vector<Channel<T>>& channels, Fragments& fragments) {
  context.begin_stage(0.6);
  const auto make_cost = [](const Channel<T>& channel, float sum, float count) {
    return potts::LiftedCost{channel.weight * (sum - kNeutralAffinity * count), channel.is_unit};
  };
  const Partition groups = group_seeds(context, inputs, fragments);
  const auto graph = contract_fragments(context, inputs, channels, fragments, groups, make_cost);
  const potts::Labeling solution = solve_graph(context, graph, false, 0);
  Buffer<Node> regions = potts::project_labels(context, solution, groups).labels;

  context.begin_stage(0.8);
  const auto touches_region = [&](Node u) {
    bool found = false;
    graph.for_each_arc(groups.group[u], [&](Node v, const potts::LiftedCost& edge) {
      found |= edge.is_adjacent & (solution.labels[v] != regions[u]);
    });
    return found;
  };
  if (!refine_boundaries(context, inputs, channels, fragments.labels, regions, touches_region))
    return regions;
  const Buffer<Node> origins = split_fragments(context, inputs, fragments);
  Buffer<Node> new_regions(origins.size());
  context.for_each({origins.size()}, [&](std::size_t u) { new_regions[u] = regions[origins[u]]; });
  return new_regions;
}

template <class T>
AffinitySegmentation segment_channels(Context& context, const AffinityInputs& inputs,
                                      std::vector<Channel<T>> channels, SizeLimit size_limit) {
  context.begin_stage(0.2);
  Fragments fragments = find_fragments(context, inputs);
  Buffer<Node> labels = find_regions(context, inputs, channels, fragments);

  context.begin_stage(1);
  std::erase_if(channels, [](const Channel<T>& channel) { return !channel.is_unit; });
  const auto make_boundary = [](const Channel<T>& channel, float sum, float count) {
    return Boundary{channel.weight * (count - sum), channel.weight * count};
  };
  const Csr<Boundary> graph =
      contract_fragments(context, inputs, channels, fragments,
                         make_singletons(context, fragments.count()), make_boundary);
  Regions regions = constrain_regions(context, graph, measure_fragments(context, inputs, fragments),
                                      std::move(labels), size_limit);
  hierarchy::Tree tree = build_tree(context, graph, regions.labels);
  tree.base = std::move(fragments.labels);
  return {std::move(tree), std::move(regions.seeds), regions.min_size};
}

}  // namespace

AffinitySegmentation segment_affinities(Context& context, const AffinityInputs& inputs,
                                        std::optional<Node> min_size) {
  const bool is_volume = std::ranges::min(inputs.extent) > 1;
  const SizeLimit size_limit{
      min_size.value_or(is_volume ? kMaxVolumeSpeckSize : kMaxImageSpeckSize), !min_size};
  const auto segment = [&](auto* affinities) {
    return segment_channels(context, inputs, list_channels(inputs, affinities), size_limit);
  };
  return std::visit(segment, inputs.affinities);
}

}  // namespace sna::multicut
