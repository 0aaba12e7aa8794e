// Fragments are the basins of a compact watershed. A pixel's cohesion is its lowest affinity to an
// adjacent pixel, plus its closeness to a regular grid of centers, which divides flat areas. Each
// pixel joins its most cohesive neighbor.
//
// A blurred boundary is a band whose pixels repel across it and attract along it, so a multicut
// would divide it into strips. Those pixels join the nearest pixel outside the band instead.
#include "sna/multicut/affinities/fragments.hpp"

#include <cstring>
#include <tuple>

#include "sna/graph/components.hpp"

namespace sna::multicut {
namespace {

using Byte = std::uint8_t;

// Affinities are quantized to [1, 255]. 0 marks an edge that leaves the image or the mask.
constexpr Byte kMinAttractive = 128;
// Above this affinity, cohesion rises at a third of the rate, so noise creates few basins.
constexpr Byte kHighAffinity = 176;
// Interpolation by a factor of 2 or more leaves no step between edges above half the range. Beside
// a larger step, a pixel that repels on both sides is a thin object, not a band.
constexpr Byte kMinSharpStep = 160;
constexpr double kImagePeriod = 11, kVolumePeriod = 7;  // Of the centers, along the finest axis.
constexpr int kClosenessSlope = 4;                      // Per pixel.
constexpr Byte kBand = 0, kQueued = 1, kMinCohesion = 2;

// The edges along one axis. The padding lets every pixel read two edges in each direction.
struct AxisEdges {
  int axis;
  std::ptrdiff_t stride;
  Buffer<Byte> padded;

  Byte* values() { return padded.data() + 2 * stride; }  // [p] is the edge to p + stride.
  const Byte* values() const { return padded.data() + 2 * stride; }
};

Byte to_byte(Byte value) { return value; }
Byte to_byte(float value) { return Byte(int(to_probability(value) * 255 + 0.5f)); }

// Averages the channels whose offset is one step along `axis`, in either direction.
template <class T>
std::optional<AxisEdges> quantize_edges(Context& context, const AffinityInputs& inputs,
                                        const T* affinities, int axis) {
  Offset step{};
  step[axis] = 1;
  const std::size_t size = inputs.size(), stride = inputs.to_index_step(step);
  std::vector<const T*> channels;
  for (std::size_t k = 0; k < inputs.offsets.size(); ++k) {
    if (!is_unit_offset(inputs.offsets[k]) || inputs.offsets[k][axis] == 0) continue;
    channels.push_back(affinities + k * size + (inputs.offsets[k][axis] < 0 ? stride : 0));
  }
  if (channels.empty()) return {};
  AxisEdges edges{axis, std::ptrdiff_t(stride), Buffer<Byte>(context, size + 3 * stride, 0)};
  const std::size_t period = stride * inputs.extent[axis];
  context.for_each_chunk({size, 1 << 15}, [&](Chunk chunk) {
    for (std::size_t first = chunk.begin / period * period; first < chunk.end; first += period) {
      const std::size_t begin = std::max(first, chunk.begin);
      const std::size_t end = std::min(first + period - stride, chunk.end);
      Byte* const out = edges.values();
      const T* const channel = channels[0];
      for (std::size_t p = begin; p < end; ++p) out[p] = std::max<Byte>(to_byte(channel[p]), 1);
      for (std::size_t k = 1; k < channels.size(); ++k) {
        for (std::size_t p = begin; p < end; ++p) {
          out[p] = Byte((out[p] * k + to_byte(channels[k][p]) + k) / (k + 1));
        }
      }
      if (inputs.mask.empty()) continue;
      const auto *const here = reinterpret_cast<const Byte*>(inputs.mask.data()), *const next =
                                                                                      here + stride;
      for (std::size_t p = begin; p < end; ++p) out[p] &= Byte(-(here[p] & next[p]));
    }
  });
  return edges;
}

// Lowers `minima` to each pixel's edges along one axis, and sets `is_band` where neither attracts.
SNA_VECTORIZED void scan_edges(const Byte* edges, std::ptrdiff_t stride, std::ptrdiff_t count,
                               Byte* __restrict minima, Byte* __restrict is_band) {
  for (std::ptrdiff_t p = 0; p < count; ++p) {
    const Byte before = edges[p - stride], after = edges[p];
    const auto is_sharp = [](Byte inner, Byte outer) {
      return (inner != 0) & (Byte(std::max(outer, inner) - inner) >= kMinSharpStep);
    };
    const bool is_thin =
        is_sharp(before, edges[p - 2 * stride]) | is_sharp(after, edges[p + stride]);
    is_band[p] |= (Byte(std::max(before, after) - 1) < kMinAttractive - 1) & !is_thin;
    minima[p] = std::min(minima[p], std::min(Byte(before - 1), Byte(after - 1)));
  }
}

// Returns the closeness to the nearest center for each coordinate along `axis`.
std::vector<Byte> compute_closeness(const AffinityInputs& inputs,
                                    const std::vector<AxisEdges>& axes, int axis) {
  double min_spacing = inputs.spacing[axis];
  for (const AxisEdges& edges : axes)
    min_spacing = std::min(min_spacing, inputs.spacing[edges.axis]);
  const double period = axes.size() == 3 ? kVolumePeriod : kImagePeriod;
  const int radius = int(period * min_spacing / inputs.spacing[axis] / 2);
  std::vector<Byte> closeness(inputs.extent[axis]);
  for (int i = 0; i < int(closeness.size()); ++i) {
    closeness[i] = Byte(kClosenessSlope * (radius - std::abs(i % (2 * radius + 1) - radius)));
  }
  return closeness;
}

// Returns each pixel's cohesion, or kBand.
Buffer<Byte> compute_cohesion(Context& context, const AffinityInputs& inputs,
                              const std::vector<AxisEdges>& axes) {
  const std::size_t height = inputs.extent[1], width = inputs.extent[2];
  const std::array closeness{compute_closeness(inputs, axes, 0), compute_closeness(inputs, axes, 1),
                             compute_closeness(inputs, axes, 2)};
  Buffer<Byte> cohesion(context, inputs.size(), 255);
  context.for_each_chunk({inputs.size() / width, 1 + (1 << 14) / width}, [&](Chunk rows) {
    const std::size_t first = rows.begin * width, count = rows.end * width - first;
    std::vector<Byte> is_band(count);
    for (const AxisEdges& edges : axes) {
      scan_edges(edges.values() + first, edges.stride, std::ptrdiff_t(count),
                 cohesion.data() + first, is_band.data());
    }
    for (std::size_t p = 0; p < (inputs.seeds.empty() ? 0 : count); ++p) {
      is_band[p] &= inputs.seeds[first + p] == 0;
    }
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const Byte offset = kMinCohesion + closeness[0][row / height] + closeness[1][row % height];
      const Byte *const flags = is_band.data() + row * width - first, *const columns =
                                                                          closeness[2].data();
      Byte* const out = cohesion.data() + row * width;
      for (std::size_t x = 0, end = width; x < end; ++x) {
        const Byte scaled = out[x] / 4 + std::min(out[x], kHighAffinity) / 2;
        out[x] = Byte(scaled + offset + columns[x]) & Byte(flags[x] - 1);
      }
    }
  });
  return cohesion;
}

// Returns the runs of unmasked pixels in each row.
std::vector<PixelRun> find_unmasked_runs(Context& context, const AffinityInputs& inputs) {
  const std::size_t width = inputs.extent[2];
  return context.collect_chunks({inputs.size() / width, 1 + (1 << 16) / width}, [&](Chunk rows) {
    std::vector<PixelRun> runs;
    const auto find = [&](Node begin, Node end, bool value) {
      if (inputs.mask.empty()) return value ? begin : end;
      const void* const match = std::memchr(inputs.mask.data() + begin, value, end - begin);
      return match ? Node(static_cast<const bool*>(match) - inputs.mask.data()) : end;
    };
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const Node end = Node((row + 1) * width);
      for (Node p = Node(row * width); (p = find(p, end, true)) < end; p = runs.back().end) {
        runs.push_back({p, find(p, end, false)});
      }
    }
    return runs;
  });
}

// The link from each unmasked pixel to the neighbor that it joins.
class PixelLinks {
 public:
  PixelLinks(Context& context, const AffinityInputs& inputs, const std::vector<PixelRun>& unmasked)
      : inputs_(inputs), directions_(inputs.size()) {
    for (int axis = 0; axis < 3; ++axis) {
      const auto quantize = [&](auto* values) {
        return quantize_edges(context, inputs, values, axis);
      };
      auto edges = std::visit(quantize, inputs.affinities);
      if (!edges) continue;
      const std::ptrdiff_t stride = edges->stride;
      const Byte* const values = axes_.emplace_back(std::move(*edges)).values();
      neighbors_[++neighbor_count_] = {-stride, values - stride};
      neighbors_[++neighbor_count_] = {stride, values};
    }
    cohesion_ = compute_cohesion(context, inputs, axes_);
    const Chunks chunks{unmasked.size(), 1 + (1 << 14) / inputs.extent[2] * 4};
    flood_bands(context, context.collect_chunks(chunks, [&](Chunk chunk) {
      std::vector<Node> frontier;
      for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
        for (Node p = unmasked[i].begin; p < unmasked[i].end; ++p) {
          const bool is_band = cohesion_[p] == kBand;
          directions_[p] = is_band ? find_flooded_neighbor(p) : find_cohesive_neighbor(p);
          if (is_band && directions_[p]) frontier.push_back(p);
        }
      }
      return frontier;
    }));
    link_maxima(context, unmasked, chunks);
    axes_.clear();
    cohesion_ = {};
  }

  Node get_target(Node p) const { return Node(p + neighbors_[directions_[p]].step); }

 private:
  struct Neighbor {
    std::ptrdiff_t step = 0;
    const Byte* affinities = nullptr;
  };

  // Returns the direction of the highest score(neighbor, affinity) above `min_score`, or 0.
  template <class Score>
  Byte find_best_neighbor(Node p, Node min_score, Score score) const {
    Node best = min_score << 3 | 7;
    for (Node direction = 1; direction <= neighbor_count_; ++direction) {
      const Byte affinity = neighbors_[direction].affinities[p];
      const Node q = select_if(affinity != 0, Node(p + neighbors_[direction].step), p);
      best = std::max(best, score(q, affinity) << 3 | direction);
    }
    return Byte(select_if((best & 7) == 7, 0, best & 7));
  }

  // Links never leave a seed, so the pixels of two seeds cannot reach the same root.
  bool can_join(Node p, Node q) const {
    return inputs_.seeds.empty() || inputs_.seeds[p] == 0 || inputs_.seeds[p] == inputs_.seeds[q];
  }

  Byte find_cohesive_neighbor(Node p) const {
    return find_best_neighbor(p, Node{cohesion_[p]} << 8 | 255, [&](Node q, Byte affinity) {
      const bool is_allowed = (affinity >= kMinAttractive) & can_join(p, q);
      return select_if(is_allowed, Node{cohesion_[q]} << 8 | affinity, 0);
    });
  }

  Byte find_flooded_neighbor(Node p) const {
    return find_best_neighbor(p, 0, [&](Node q, Byte affinity) {
      return select_if(cohesion_[q] >= kMinCohesion, affinity, 0);
    });
  }

  // A slanted border truncates a basin into a row of tiny ones. So a local maximum joins a neighbor
  // of high affinity that is linked elsewhere.
  void link_maxima(Context& context, const std::vector<PixelRun>& unmasked, Chunks chunks) {
    const auto links = context.collect_chunks(chunks, [&](Chunk chunk) {
      std::vector<std::pair<Node, Byte>> found;
      for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
        for (Node p = unmasked[i].begin; p < unmasked[i].end; ++p) {
          if (directions_[p]) continue;
          found.emplace_back(
              p, find_best_neighbor(p, 0, [&](Node q, Byte affinity) {
                return affinity >= kHighAffinity && can_join(p, q) && get_target(q) != p ? affinity
                                                                                         : 0u;
              }));
        }
      }
      return found;
    });
    for (const auto& [p, direction] : links) directions_[p] = direction;
  }

  // A breadth-first search from `frontier`, whose pixels already have directions.
  void flood_bands(Context& context, std::vector<Node> frontier) {
    for (std::vector<Node> next; !frontier.empty(); frontier.swap(next), next.clear()) {
      for (const Node p : frontier) cohesion_[p] = kMinCohesion;
      for (const Node p : frontier) {
        context.tick();
        for (Node direction = 1; direction <= neighbor_count_; ++direction) {
          const Node q = Node(p + neighbors_[direction].step);
          if (neighbors_[direction].affinities[p] == 0 || cohesion_[q] != kBand) continue;
          cohesion_[q] = kQueued;
          directions_[q] = find_flooded_neighbor(q);
          next.push_back(q);
        }
      }
    }
  }

  const AffinityInputs& inputs_;
  std::vector<AxisEdges> axes_;
  std::array<Neighbor, 7> neighbors_{};  // Direction 0 is the pixel itself.
  Node neighbor_count_ = 0;
  Buffer<Byte> cohesion_, directions_;
};

// Splits `runs` between the pixels p - 1 and p for which is_joined(p) is false.
template <class IsJoined>
std::vector<PixelRun> split_runs(Context& context, const std::vector<PixelRun>& runs,
                                 IsJoined is_joined) {
  return context.collect_chunks({runs.size(), 256}, [&](Chunk chunk) {
    std::size_t pixel_count = 0, count = 0;
    for (std::size_t i = chunk.begin; i < chunk.end; ++i)
      pixel_count += runs[i].end - runs[i].begin;
    Buffer<PixelRun> parts(pixel_count + 1);
    for (std::size_t i = chunk.begin; i < chunk.end; ++i) {
      parts[count].begin = runs[i].begin;
      for (Node p = runs[i].begin + 1; p < runs[i].end; ++p) {
        parts[count].end = parts[count + 1].begin = p;
        count += !is_joined(p);
      }
      parts[count++].end = runs[i].end;
    }
    return std::vector(parts.begin(), parts.begin() + count);
  });
}

// Sets the pixels of each run i to get_label(i).
template <class GetLabel>
void label_runs(Context& context, const std::vector<PixelRun>& runs, Buffer<Node>& labels,
                GetLabel get_label) {
  context.for_each({runs.size()}, [&](std::size_t i) {
    std::fill(labels.data() + runs[i].begin, labels.data() + runs[i].end, get_label(i));
  });
}

// Splits `unmasked` where `labels` changes. Returns the runs, and the label of each minus 1.
auto find_label_runs(Context& context, const std::vector<PixelRun>& unmasked,
                     const Buffer<Node>& labels) {
  std::vector<PixelRun> runs = split_runs(
      context, unmasked, [data = labels.data()](Node p) { return data[p] == data[p - 1]; });
  Buffer<Node> groups(runs.size());
  context.for_each({runs.size()}, [&](std::size_t i) { groups[i] = labels[runs[i].begin] - 1; });
  return std::pair(std::move(runs), std::move(groups));
}

}  // namespace

Fragments find_fragments(Context& context, const AffinityInputs& inputs) {
  const std::vector<PixelRun> unmasked = find_unmasked_runs(context, inputs);
  const PixelLinks links(context, inputs, unmasked);

  // Pixels that are linked along a row are a single node of the union-find.
  const std::vector<PixelRun> chains = split_runs(context, unmasked, [&](Node p) {
    return (links.get_target(p) == p - 1) | (links.get_target(p - 1) == p);
  });
  Buffer<Node> labels(context, inputs.size(), 0);
  label_runs(context, chains, labels, [](std::size_t chain) { return Node(chain); });
  const Partition basins =
      group_linked_nodes(context, Node(chains.size()), [&](Node chain, auto connect) {
        for (Node p = chains[chain].begin; p < chains[chain].end; ++p) {
          connect(labels[links.get_target(p)]);
        }
      });
  label_runs(context, chains, labels, [&](std::size_t chain) { return basins.group[chain] + 1; });
  auto [runs, groups] = find_label_runs(context, unmasked, labels);
  return {
      std::move(runs), {std::move(groups), basins.n_groups, basins.n_groups}, std::move(labels)};
}

Buffer<Node> split_fragments(Context& context, const AffinityInputs& inputs, Fragments& fragments) {
  Buffer<Node>& labels = fragments.labels;
  Buffer<Node> groups;
  std::tie(fragments.runs, groups) =
      find_label_runs(context, find_unmasked_runs(context, inputs), labels);
  const std::vector<PixelRun>& runs = fragments.runs;
  label_runs(context, runs, labels, [](std::size_t run) { return Node(run + 1); });
  // No fragment extends along an axis without a unit offset, so all axes can be searched.
  const Node width = Node(inputs.extent[2]), area = Node(inputs.extent[1] * width);
  fragments.partition = group_linked_nodes(context, Node(runs.size()), [&](Node u, auto connect) {
    const auto link_row = [&](Node stride) {
      for (Node p = runs[u].begin - stride; p < runs[u].end - stride;) {
        const Node v = labels[p] - 1;
        if (v != kNoNode) connect(select_if(groups[v] == groups[u], v, u));
        p = v == kNoNode ? p + 1 : runs[v].end;
      }
    };
    if (runs[u].begin % area >= width) link_row(width);
    if (runs[u].begin >= area) link_row(area);
  });
  const Partition& partition = fragments.partition;
  label_runs(context, runs, labels, [&](std::size_t run) { return partition.group[run] + 1; });
  return sample_groups(context, Members(context, partition), [&](Node run) { return groups[run]; });
}

}  // namespace sna::multicut
