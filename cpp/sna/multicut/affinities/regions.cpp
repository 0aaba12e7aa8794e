#include "sna/multicut/affinities/regions.hpp"

#include <deque>
#include <map>
#include <queue>
#include <string>
#include <tuple>
#include <unordered_map>

#include "sna/graph/aggregate.hpp"
#include "sna/graph/queue.hpp"
#include "sna/potts/refine.hpp"

namespace sna::multicut {
namespace {

// The automatic min_size is this fraction of the region that contains the median pixel, up to a
// limit, because that region may be the background.
constexpr double kSpeckFraction = 0.05;
// Seeds in one region divide it by geodesic distance. A step between fragments costs the fourth
// power of their dissimilarity plus this constant, so even a weak boundary outweighs many steps.
constexpr float kStepCost = 1e-4f;
constexpr double kLevelsPerUnitHeight = 50;

// Returns 1 plus the mean affinity, since the queue needs a positive strength.
float compute_mean_strength(const Boundary& boundary) { return 2 - boundary.mean(); }

// Scores the boundaries with is_eligible(first_region, second_region), except between two seeds.
template <class IsEligible>
struct RegionScorer {
  std::vector<RegionData> regions;
  IsEligible is_eligible;

  float compute_strength(Node u, Node v, const Boundary& boundary) const {
    const RegionData first = regions[u], second = regions[v];
    if ((first.seed && second.seed) || !is_eligible(first, second)) return 0;
    return compute_mean_strength(boundary);
  }
  bool merge_nodes(Node survivor, Node absorbed, const Boundary&) {
    const bool gains_seed = regions[absorbed].seed != 0;
    regions[survivor] += regions[absorbed];
    return gains_seed;
  }
};

// Its levels form the regions, merge the small ones, and join the unseeded ones to seeds.
class ConstraintPolicy {
 public:
  ConstraintPolicy(Buffer<RegionData> regions, Buffer<Node> labels, SizeLimit size_limit)
      : regions_(std::move(regions)), labels_(std::move(labels)), size_limit_(size_limit) {}

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    switch (stage_++) {
      case 0:
        return find_connected_components(context, graph, [&](Node u, Node v) {
          return labels_[u] == labels_[v] && regions_[u].seed == regions_[v].seed;
        });
      case 1:
        if (size_limit_.is_automatic) {
          size_limit_.size = std::min(size_limit_.size, Node(kSpeckFraction * find_median_size()));
        }
        return merge(context, graph, [min_size = min_size()](RegionData a, RegionData b) {
          return std::min(a.size, b.size) < min_size;
        });
      case 2:
        if (std::ranges::none_of(regions_, &RegionData::seed)) return {};
        return merge(context, graph, [](RegionData a, RegionData b) { return a.seed || b.seed; });
      default:
        return {};
    }
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    regions_ = sum_groups(context, members, [&](Node u) { return regions_[u]; });
  }

  const Buffer<RegionData>& regions() const { return regions_; }
  Node min_size() const { return size_limit_.size; }

 private:
  template <class IsEligible>
  Partition merge(Context& context, const Csr<Boundary>& graph, IsEligible is_eligible) const {
    RegionScorer<IsEligible> scorer{{regions_.begin(), regions_.end()}, is_eligible};
    static_assert(MergesNodePairs<decltype(scorer), Boundary>);
    MergeQueue<Boundary> queue(context, graph, compute_mean_strength);
    return apply_merges(context, graph.size(), queue.merge_with_scorer(scorer));
  }

  // Returns the size of the region that contains the median pixel, in order of region size.
  Node find_median_size() const {
    std::map<Node, std::size_t> pixel_counts;
    std::size_t total = 0, count = 0;
    for (const RegionData region : regions_) {
      pixel_counts[region.size] += region.size;
      total += region.size;
    }
    for (const auto& [size, pixel_count] : pixel_counts) {
      if (2 * (count += pixel_count) >= total) return size;
    }
    return 0;
  }

  Buffer<RegionData> regions_;
  Buffer<Node> labels_;
  SizeLimit size_limit_;
  int stage_ = 0;
};
static_assert(MergesNodeData<ConstraintPolicy>);

// Scores the boundaries inside a region above all others, and records the merges as levels.
struct LevelRecorder {
  const Buffer<Node>& labels;
  hierarchy::Tree& tree;

  float compute_strength(Node u, Node v, const Boundary& boundary) const {
    return compute_mean_strength(boundary) + (labels[u] == labels[v] ? 2.0f : 0.0f);
  }

  bool merge_nodes(Node survivor, Node absorbed, const Boundary& boundary) {
    const bool is_inside = labels[survivor] == labels[absorbed];
    constexpr double kResultStep = kLevelsPerUnitHeight * (1 - kNeutralAffinity);
    const double step =
        std::clamp(std::ceil(kLevelsPerUnitHeight * boundary.mean() - 1e-4),
                   is_inside ? 1 : kResultStep + 1, is_inside ? kResultStep : kLevelsPerUnitHeight);
    if (const double height = step / kLevelsPerUnitHeight; height > tree.levels.back().height) {
      tree.levels.push_back(tree.levels.back());
      tree.levels.back().height = height;
    }
    --tree.levels.back().n_regions;
    tree.levels.back().energy -= potts::Attraction{1 - kNeutralAffinity}(boundary);
    if (is_inside) tree.level = tree.levels.size() - 1;
    return false;
  }
};
static_assert(MergesNodePairs<LevelRecorder, Boundary>);

// Gives the seed of `start` to the nodes on the shortest paths to its other `count` - 1 nodes.
void extend_seed(Context& context, const Csr<Boundary>& graph, Buffer<RegionData>& fragments,
                 Node start, Node count) {
  const Node seed = fragments[start].seed;
  std::unordered_map<Node, Node> predecessors{{start, start}};
  // Nodes of the seed are visited first, so that a path leaves from the nearest one.
  for (std::deque<Node> queue{start}; count > 0; context.tick()) {
    if (queue.empty()) {
      throw std::invalid_argument("seed " + std::to_string(seed) +
                                  " has several components, which the mask or other seeds "
                                  "separate: give each component its own label");
    }
    const Node u = queue.front();
    queue.pop_front();
    if (fragments[u].seed == seed) {
      --count;
      for (Node v = predecessors[u]; !fragments[v].seed; v = predecessors[v])
        fragments[v].seed = seed;
    }
    graph.for_each_arc(u, [&](Node v, const Boundary&) {
      const Node other = fragments[v].seed;
      if ((other && other != seed) || !predecessors.emplace(v, u).second) return;
      other ? queue.push_front(v) : queue.push_back(v);
    });
  }
}

// Gives each fragment the nearest seed in its region, by Dijkstra's algorithm.
void propagate_seeds(Context& context, const Csr<Boundary>& graph, const Buffer<Node>& labels,
                     Buffer<RegionData>& fragments) {
  using Entry = std::tuple<double, Node, Node>;  // A distance, a fragment and a seed.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  const auto push_neighbors = [&](Node u, double distance) {
    graph.for_each_arc(u, [&](Node v, const Boundary& boundary) {
      if (fragments[v].seed || labels[v] != labels[u]) return;
      const float squared = boundary.mean() * boundary.mean();
      queue.emplace(distance + kStepCost + squared * squared, v, fragments[u].seed);
    });
  };
  for (Node u = 0; u < graph.size(); ++u, context.tick()) {
    if (fragments[u].seed) push_neighbors(u, 0);
  }
  for (; !queue.empty(); context.tick()) {
    const auto [distance, u, seed] = queue.top();
    queue.pop();
    if (fragments[u].seed) continue;
    fragments[u].seed = seed;
    push_neighbors(u, distance);
  }
}

void connect_seeds(Context& context, const Csr<Boundary>& graph, Buffer<RegionData>& fragments,
                   Buffer<Node>& labels) {
  struct Seed {
    Node first, count;
  };
  std::map<Node, Seed> seeds;
  for (Node u = 0; u < graph.size(); ++u, context.tick()) {
    if (fragments[u].seed) ++seeds.try_emplace(fragments[u].seed, Seed{u, 0}).first->second.count;
  }
  for (const auto& [label, seed] : seeds)
    extend_seed(context, graph, fragments, seed.first, seed.count);
  for (Node u = 0; u < graph.size(); ++u, context.tick()) {
    if (fragments[u].seed) labels[u] = labels[seeds.at(fragments[u].seed).first];
  }
}

}  // namespace

Regions constrain_regions(Context& context, const Csr<Boundary>& graph,
                          Buffer<RegionData> fragments, Buffer<Node> labels, SizeLimit size_limit) {
  connect_seeds(context, graph, fragments, labels);
  propagate_seeds(context, graph, labels, fragments);
  ConstraintPolicy policy(std::move(fragments), std::move(labels), size_limit);
  auto pyramid = aggregate(context, graph, policy, Keep::partitions);
  const Node count = Node(policy.regions().size());
  Regions regions{{}, Buffer<Node>(count), policy.min_size()};
  potts::Labeling labeling{Buffer<Node>(count), count};
  context.for_each({count}, [&](std::size_t region) {
    labeling.labels[region] = Node(region);
    regions.seeds[region] = policy.regions()[region].seed;
  });
  descend_pyramid(graph, std::move(pyramid), [&](const auto&, const Partition& partition) {
    labeling = potts::project_labels(context, labeling, partition);
  });
  regions.labels = std::move(labeling.labels);
  return regions;
}

hierarchy::Tree build_tree(Context& context, const Csr<Boundary>& graph,
                           const Buffer<Node>& labels) {
  hierarchy::Tree tree;
  const double energy = sum_edges(context, graph, [](Node, Node, const Boundary& boundary) {
    return potts::Attraction{1 - kNeutralAffinity}(boundary);
  });
  tree.levels.push_back({graph.size(), 0, energy, 0});
  LevelRecorder recorder{labels, tree};
  MergeQueue<Boundary> queue(context, graph, compute_mean_strength);
  for (const auto& [survivor, absorbed] : queue.merge_with_scorer(recorder)) {
    tree.merges.insert(tree.merges.end(), {survivor + 1, absorbed + 1});
  }
  return tree;
}

}  // namespace sna::multicut
