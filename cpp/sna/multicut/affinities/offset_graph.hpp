// The runs of the fragments as an implicit graph, with the affinities between two runs summed.
#pragma once

#include "sna/graph/edge_list.hpp"
#include "sna/multicut/affinities/fragments.hpp"

namespace sna::multicut {

// The edges along one offset.
template <class T>
struct Channel {
  Offset offset;
  std::ptrdiff_t step;  // The offset as a difference of pixel indices.
  const T* affinities;
  bool is_unit;
  float weight = 0;
};

// As in Lattice, an edge's weight is inversely proportional to the size of a pixel along it.
template <class T>
std::vector<Channel<T>> list_channels(const AffinityInputs& inputs, const T* affinities) {
  const auto compute_pixel_size = [&size = inputs.spacing](const Offset& offset) {
    return std::hypot(offset[0] * size[0], offset[1] * size[1], offset[2] * size[2]) /
           std::hypot(offset[0], offset[1], offset[2]);
  };
  double min_size = INFINITY;
  for (const Offset& offset : inputs.offsets)
    min_size = std::min(min_size, compute_pixel_size(offset));
  std::vector<Channel<T>> channels;
  for (const Offset& offset : inputs.offsets) {
    channels.push_back({offset, inputs.to_index_step(offset),
                        affinities + channels.size() * inputs.size(), is_unit_offset(offset),
                        std::max(1e-12f, float(min_size / compute_pixel_size(offset)))});
  }
  return channels;
}

template <class T>
void prefetch([[maybe_unused]] const T* values, [[maybe_unused]] std::ptrdiff_t index) {
#ifdef __GNUC__
  // The address may be outside the array, so it is not computed as a pointer.
  __builtin_prefetch(reinterpret_cast<void*>(std::uintptr_t(values) + index * sizeof(T)));
#endif
}

// It has one arc for each edge, in the direction of the offset, and none inside a fragment. An arc
// leads to the first run of a fragment. Its data is make_edge(channel, affinity_sum, edge_count).
template <class T, class MakeEdge>
struct OffsetGraph {
  using EdgeData = std::invoke_result_t<MakeEdge, Channel<T>, float, float>;

  const Lattice::Extent& extent;
  const std::vector<Channel<T>>& channels;
  const Fragments& fragments;
  const Members& members;
  MakeEdge make_edge;

  Node size() const { return Node(fragments.runs.size()); }
  std::size_t degree(Node u) const {
    return channels.size() * (fragments.runs[u].end - fragments.runs[u].begin);
  }
  // Along each offset, rows of m and n runs have at most m + n pairs.
  std::size_t n_arcs() const { return 2 * channels.size() * size(); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    const PixelRun run = fragments.runs[u];
    const Node height = Node(extent[1]), width = Node(extent[2]);
    const Node row = run.begin / width, z = row / height, y = row % height;
    const Node *const labels = fragments.labels.data(), own_label = labels[run.begin];
    for (const Channel<T>& channel : channels) {
      // A negative coordinate wraps around to a large unsigned value.
      if (z + channel.offset[0] >= extent[0] || y + channel.offset[1] >= height) continue;
      const std::ptrdiff_t row_begin = std::ptrdiff_t{row} * width - channel.offset[2];
      const std::ptrdiff_t end = std::min<std::ptrdiff_t>(run.end, row_begin + width);
      const std::ptrdiff_t step = channel.step;
      std::ptrdiff_t p = std::max<std::ptrdiff_t>(run.begin, row_begin);
      // The fragment's next runs are far apart in memory, in the next row and the next plane.
      for (const Node stride : {width, height * width}) {
        prefetch(channel.affinities, p + stride);
        prefetch(labels, p + step + stride);
      }
      if (step > 0 && step < width && channel.offset[2] == step) p = std::max(p, run.end - step);
      while (p < end) {
        const std::ptrdiff_t first = p;
        const Node label = labels[p + step];
        float sum = 0;
        do {
          sum += to_probability(channel.affinities[p]);
        } while (++p < end && labels[p + step] == label);
        if ((label == own_label) | (label == 0)) continue;
        visit(members.first(label - 1), make_edge(channel, sum, float(p - first)));
      }
    }
  }
};

// Returns the undirected graph of the groups of fragments in `groups`.
template <class T, class MakeEdge>
auto contract_fragments(Context& context, const AffinityInputs& inputs,
                        const std::vector<Channel<T>>& channels, const Fragments& fragments,
                        const Partition& groups, MakeEdge make_edge) {
  const Members members(context, fragments.partition);
  const OffsetGraph<T, MakeEdge> graph{inputs.extent, channels, fragments, members, make_edge};
  const auto directed = contract(context, graph, fragments.partition, members);
  Buffer<Node> endpoints(2 * directed.n_arcs());
  Buffer<typename decltype(graph)::EdgeData> edges(directed.n_arcs());
  std::size_t count = 0;
  for (Node u = 0; u < directed.size(); ++u, context.tick()) {
    directed.for_each_arc(u, [&](Node v, const auto& data) {
      endpoints[2 * count] = groups.group[u];
      endpoints[2 * count + 1] = groups.group[v];
      edges[count++] = data;
    });
  }
  return build_from_edge_list(context, groups.n_groups, endpoints,
                              [&](std::size_t e) { return edges[e]; });
}

}  // namespace sna::multicut
