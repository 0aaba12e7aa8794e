// Levels and boundary strengths of a hierarchy that is stored as a base image and a list of merges.
// Regions are numbered from 1, and 0 marks masked pixels.
#pragma once

#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <stdexcept>

#include "sna/graph/grid.hpp"

namespace sna::hierarchy {

using Label = std::uint32_t;

// Merge number `step` merged the region into `parent`.
struct ParentLink {
  Label parent;
  std::uint32_t step;
};
constexpr std::uint32_t kNever = std::numeric_limits<std::uint32_t>::max();

inline void check_label(Label max_label, std::size_t n_regions) {
  if (max_label > n_regions) throw std::invalid_argument("a label exceeds n_regions");
}

// Replays `merges`, which holds label pairs. If first_survives(a, b), the merged region is `a`.
template <class Predicate>
Buffer<ParentLink> link_regions(Context& context, std::span<const Label> merges,
                                std::size_t n_regions, Predicate first_survives) {
  Buffer<ParentLink> links(context, n_regions + 1, ParentLink{0, kNever});
  Buffer<Label> parent(n_regions + 1);
  std::iota(parent.begin(), parent.end(), Label{0});
  const auto find_root = [&](Label label) {
    if (label == 0 || label > n_regions) throw std::invalid_argument("a merge names no region");
    while (parent[label] != label) label = parent[label] = parent[parent[label]];
    return label;
  };
  for (std::size_t step = 0; step < merges.size() / 2; ++step) {
    context.tick();
    Label survivor = find_root(merges[2 * step]), absorbed = find_root(merges[2 * step + 1]);
    if (survivor == absorbed) throw std::invalid_argument("a merge joins a region to itself");
    if (!first_survives(survivor, absorbed)) std::swap(survivor, absorbed);
    parent[absorbed] = survivor;
    links[absorbed] = {survivor, std::uint32_t(step)};
  }
  return links;
}

// Returns links to lower labels, so that one pass over them numbers any level.
inline Buffer<ParentLink> link_to_lowest(Context& context, std::span<const Label> merges,
                                         std::size_t n_regions) {
  return link_regions(context, merges, n_regions, [](Label a, Label b) { return a < b; });
}

// Returns links to the larger region, so that no path is longer than log2(n_regions).
inline Buffer<ParentLink> link_to_largest(Context& context, std::span<const Label> merges,
                                          std::size_t n_regions) {
  Buffer<std::uint32_t> sizes(context, n_regions + 1, 1);
  return link_regions(context, merges, n_regions, [&](Label a, Label b) {
    const bool first = sizes[a] >= sizes[b];
    sizes[a] = sizes[b] = sizes[a] + sizes[b];
    return first;
  });
}

// Returns the label of each base region after `n_merges` merges. `links` is from `link_to_lowest`.
// Labels are ordered by their lowest base label, which preserves raster order.
inline Buffer<Label> compute_label_map(std::span<const ParentLink> links, std::size_t n_merges) {
  Buffer<Label> label_map(links.size());
  Label count = label_map[0] = 0;
  for (std::size_t region = 1; region < links.size(); ++region) {
    const ParentLink link = links[region];
    if (link.parent >= region) throw std::invalid_argument("a link's parent must be a lower label");
    // Branchless, because the condition is unpredictable at middle levels.
    const Label is_merged = link.step < n_merges;
    count += 1 - is_merged;
    label_map[region] = is_merged * label_map[link.parent] + (1 - is_merged) * count;
  }
  return label_map;
}

inline Buffer<Label> apply_label_map(Context& context, std::span<const Label> base,
                                     std::span<const Label> label_map) {
  Buffer<Label> labels(base.size());
  context.for_each({base.size(), 1 << 19}, [&](std::size_t pixel) {
    check_label(base[pixel], label_map.size() - 1);
    labels[pixel] = label_map[base[pixel]];
  });
  return labels;
}

// Returns the number of merges after which `a` and `b` are one region, or kNever.
inline std::size_t count_merges_to_connect(const Buffer<ParentLink>& links, Label a, Label b) {
  std::size_t merges = 0;
  while (a != b) {
    if (links[b].step < links[a].step) std::swap(a, b);
    if (links[a].step == kNever) return kNever;
    merges = std::size_t(links[a].step) + 1;
    a = links[a].parent;
  }
  return merges;
}

// Returns each pixel's maximum height of merging with its next neighbor along an axis. heights[k]
// is the height after k merges.
inline Buffer<double> compute_saliency(Context& context, std::span<const Label> base,
                                       Lattice::Extent extent, const Buffer<ParentLink>& links,
                                       std::span<const double> heights) {
  Buffer<double> strengths(base.size());

  const Lattice::Extent strides{extent[1] * extent[2], extent[2], 1};
  context.for_each_chunk({base.size(), 1 << 15}, [&](Chunk chunk) {
    Lattice::Extent position{chunk.begin / strides[0], chunk.begin / strides[1] % extent[1],
                             chunk.begin % extent[2]};
    for (std::size_t pixel = chunk.begin; pixel < chunk.end; ++pixel) {
      std::size_t max_merges = 0;
      for (int axis = 0; axis < 3; ++axis) {
        if (position[axis] + 1 == extent[axis]) continue;
        const Label a = base[pixel], b = base[pixel + strides[axis]];
        if (a == b || a == 0 || b == 0) continue;
        check_label(std::max(a, b), links.size() - 1);
        max_merges = std::max(max_merges, count_merges_to_connect(links, a, b));
      }
      strengths[pixel] = heights[std::min(max_merges, heights.size() - 1)];
      for (int axis = 2; axis >= 0 && ++position[axis] == extent[axis]; --axis) position[axis] = 0;
    }
  });
  return strengths;
}

}  // namespace sna::hierarchy
