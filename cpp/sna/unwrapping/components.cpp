#include "sna/unwrapping/components.hpp"

#include <numeric>

#include "sna/graph/aggregate.hpp"
#include "sna/graph/dominant.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// A component needs the summed magnitude of this many noise-free pixels, or this fraction of all.
constexpr double kMinPixels = 25, kMinFraction = 0.01;

bool is_reliable(const MagnitudeSum& magnitude) {
  return magnitude.sum >= tuning::kMinMagnitude * float(magnitude.pixel_count);
}

struct Affinity {
  float consistency = 0;  // Nonzero only if both cells are reliable, or both are noise.
  float gain = 0;  // The gain at the solved offsets, which is the cost of cutting the boundary.
  void operator+=(const Affinity& other) { consistency += other.consistency, gain += other.gain; }
};

struct AffinityGraph {
  using EdgeData = Affinity;
  const Csr<Votes>& cells;
  const Cycles* cycles;
  std::span<const MagnitudeSum> magnitude;
  std::span<const bool> is_isolated;
  bool is_residue_free;

  Node size() const { return cells.size(); }
  std::size_t n_arcs() const { return cells.n_arcs(); }
  std::size_t degree(Node u) const { return cells.degree(u); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    const bool is_u_reliable = is_reliable(magnitude[u]);
    cells.for_each_arc(u, [&](Node v, const Votes& votes) {
      if (!is_isolated.empty() && is_isolated[u] | is_isolated[v]) return;
      const Cycles offset = cycles[v] - cycles[u];
      const float gain = votes.gain(offset), margin = gain - votes.alternative_gain(offset);
      const float lower_bound = is_residue_free && margin > 0 ? tuning::kMinAffinity : margin;
      const float consistency =
          is_u_reliable ? std::max(margin, lower_bound) : tuning::kMinAffinity;
      visit(v, Affinity{is_u_reliable != is_reliable(magnitude[v]) ? 0 : consistency, gain});
    });
  }
};

class AffinityPolicy {
 public:
  explicit AffinityPolicy(hierarchy::TreeBuilder& builder) : builder_(builder) {}

  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    const double cut_gain = context.sum_chunks(make_row_chunks(graph), [&](Chunk chunk) {
      double sum = 0;
      for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
        graph.for_each_arc(u, [&](Node, const Affinity& affinity) { sum += affinity.gain; });
      }
      return sum;
    });
    hierarchy::Tree& tree = builder_.tree();
    builder_.add_level(double(tree.levels.size()), cut_gain / 2, graph.size());
    const auto find_candidates = [&] {
      const auto strength = [by_consistency = by_consistency_](Node, Node, const Affinity& edge) {
        if (!by_consistency) return edge.gain + 1e-9f;
        return edge.consistency >= tuning::kMinAffinity ? edge.consistency : 1e-30f;
      };
      return find_strongest_edges(context, graph, strength, AnyEdge{}, {.noise_bits = 18});
    };
    Buffer<MergeCandidate> candidates = find_candidates();
    const auto is_mergeable = [&](const MergeCandidate& candidate) {
      return candidate.strength > std::bit_cast<LogStrength>(1e-20f);
    };
    if (by_consistency_ && std::ranges::none_of(candidates, is_mergeable)) {
      tree.level = tree.levels.size() - 1;
      by_consistency_ = false;
      candidates = find_candidates();
    }
    if (graph.n_arcs() == 0) return {};
    LinkBatches links;
    const auto for_each_link = [&](Node u, auto connect) {
      connect(is_mergeable(candidates[u]) ? candidates[u].partner : u);
    };
    const auto is_inactive = [&](Node u) { return graph.degree(u) == 0; };
    Partition partition =
        group_linked_nodes(context, graph.size(), for_each_link, is_inactive, &links);
    builder_.add_merges(context, links,
                        [&](NodePair link) { return candidates[link.first].strength; });
    return partition;
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    builder_.update_representatives(context, members);
  }

 private:
  hierarchy::TreeBuilder& builder_;
  bool by_consistency_ = true;  // False above the level of the components.
};
static_assert(MergesNodeData<AffinityPolicy>);

}  // namespace

std::vector<Node> find_components(Context& context, const Csr<Votes>& cells, const Cycles* cycles,
                                  std::span<const MagnitudeSum> magnitude, bool is_residue_free,
                                  hierarchy::TreeBuilder& builder,
                                  std::span<const bool> is_isolated) {
  AffinityPolicy policy(builder);
  aggregate(context, AffinityGraph{cells, cycles, magnitude, is_isolated, is_residue_free}, policy,
            Keep::top);

  const hierarchy::Tree& tree = builder.tree();
  std::vector<Node> parent(cells.size() + 1);
  std::iota(parent.begin(), parent.end(), 0);
  const UnionFind sets{parent.data()};
  const std::size_t n_merges = cells.size() - std::size_t(tree.levels[tree.level].n_regions);
  for (std::size_t m = 0; m < n_merges; ++m, context.tick()) {
    sets.unite(tree.merges[2 * m], tree.merges[2 * m + 1]);
  }
  std::vector<double> sums(parent.size());
  for (Node label = 1; label < parent.size(); ++label) {
    parent[label] = parent[parent[label]];
    if (is_reliable(magnitude[label - 1])) sums[parent[label]] += magnitude[label - 1].sum;
  }
  const double min_sum = std::min(kMinPixels, kMinFraction * std::reduce(sums.begin(), sums.end()));
  std::vector<Node> component_labels(parent.size());
  for (Node label = 1, count = 0; label < parent.size(); ++label) {
    component_labels[label] = sums[label] > min_sum ? ++count : component_labels[parent[label]];
  }
  return component_labels;
}

Buffer<Node> label_pixel_components(Context& context, const hierarchy::Tree& tree,
                                    const std::vector<Node>& component_labels,
                                    Buffer<float>& confidence) {
  const Chunks chunks{confidence.size(), 1 << 15};
  Buffer<Node> components(confidence.size());
  std::vector<std::atomic<Node>> sizes(std::ranges::max(component_labels) + 1);
  context.for_each_chunk(chunks, [&](Chunk chunk) {
    Node current = 0, run_length = 0;
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
      const Node label = component_labels[tree.base[u]];
      confidence[u] *= label ? 1 : kUnlabeledConfidenceFactor;
      components[u] = select_if(confidence[u] >= kMinConfidence, label, 0);
      if (label && label != current) {
        sizes[std::exchange(current, label)] += std::exchange(run_length, 0);
      }
      run_length += components[u] > 0;
    }
    sizes[current] += run_length;
  });
  std::vector<Node> order(sizes.size()), ranks(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin() + 1, order.end(),
                   [&](Node a, Node b) { return sizes[a] > sizes[b]; });
  for (Node rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  context.for_each(chunks, [&](std::size_t u) { components[u] = ranks[components[u]]; });
  return components;
}

}  // namespace sna::unwrapping
