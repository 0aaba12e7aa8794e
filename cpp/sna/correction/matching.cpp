#include "sna/correction/matching.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_set>

#include "sna/hierarchy/levels.hpp"

namespace sna::correction {

std::vector<Node> match_labels(Context& context, std::span<const Node> old_labels,
                               std::span<const Node> regions, std::span<const Node> sizes,
                               Node n_regions) {
  struct Overlap {
    Node label, region;
    std::int64_t size;
  };
  // Most regions overlap one label, which has the region's index. Only the others need a map.
  std::vector<Overlap> overlaps(n_regions);
  std::map<std::pair<Node, Node>, std::int64_t> other_sizes;
  for (std::size_t i = 0; i < regions.size(); ++i, context.tick()) {
    const Node label = old_labels[i], region = regions[i];
    hierarchy::check_label(region, n_regions);
    if (label == 0 || region == 0) continue;
    Overlap& first = overlaps[region - 1];
    if (first.label == 0) first = {label, region, 0};
    (first.label == label ? first.size : other_sizes[{label, region}]) += sizes[i];
  }
  std::vector<bool> is_merged(n_regions + 1);
  for (const auto& [pair, size] : other_sizes) {
    overlaps.push_back({pair.first, pair.second, size});
    is_merged[pair.second] = true;
  }

  // An overlap competes with others only if it shares its region or its label.
  std::vector<Node> labels(overlaps.size()), split_labels, inherited(n_regions);
  std::ranges::transform(overlaps, labels.begin(), &Overlap::label);
  std::ranges::stable_sort(labels);  // They are nearly sorted.
  for (std::size_t i = 1; i < labels.size(); ++i) {
    if (labels[i] == labels[i - 1]) split_labels.push_back(labels[i]);
  }
  std::vector<Overlap> competing;
  for (const Overlap& overlap : overlaps) {
    if (overlap.label == 0) continue;
    if (is_merged[overlap.region] || std::ranges::binary_search(split_labels, overlap.label)) {
      competing.push_back(overlap);
    } else {
      inherited[overlap.region - 1] = overlap.label;
    }
  }
  std::ranges::sort(competing, {}, [&](const Overlap& overlap) {
    context.tick();
    return std::tuple(-overlap.size, overlap.label, overlap.region);
  });
  std::unordered_set<Node> assigned;
  for (const Overlap& overlap : competing) {
    if (inherited[overlap.region - 1] != 0) continue;
    if (assigned.insert(overlap.label).second) inherited[overlap.region - 1] = overlap.label;
  }
  return inherited;
}

}  // namespace sna::correction
