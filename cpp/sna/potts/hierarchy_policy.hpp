// The merge policy that builds a Potts hierarchy. At each level, beta increases just enough for a
// fixed fraction of the regions to merge, so a tree takes linear time on any image.
#pragma once

#include <cmath>
#include <functional>
#include <optional>

#include "sna/graph/dominant.hpp"
#include "sna/hierarchy/tree.hpp"
#include "sna/potts/energy.hpp"

namespace sna::potts {

// Boundary length over dissimilarity, which is always positive.
struct InverseDissimilarity {
  static constexpr float kEpsilon = 1e-20f;
  float operator()(Node, Node, const Boundary& boundary) const {
    return boundary.length / (boundary.dissimilarity + kEpsilon * boundary.length);
  }
  static double to_mean(LogStrength strength) {
    return std::max(0.0, 1.0 / std::bit_cast<float>(strength) - kEpsilon);
  }
};

// The constants of the energy of each level.
struct EnergyScale {
  float beta;
  double total_dissimilarity;  // The energy of a single region.

  template <class Graph>
  double compute_energy(Context& context, const Graph& graph) const {
    return total_dissimilarity + sum_edges(context, graph, [&](Node, Node, const Boundary& edge) {
             return double(beta) * edge.length - edge.dissimilarity;
           });
  }
};

class HierarchyPolicy {
 public:
  // One level of the tree equals `result`, which labels connected regions and took `site_visits` to
  // compute. Without `result`, the builder's last level is the result.
  HierarchyPolicy(hierarchy::TreeBuilder& builder, EnergyScale scale,
                  std::optional<Buffer<Node>> result = {}, std::size_t site_visits = 0)
      : builder_(builder),
        scale_(scale),
        result_(std::move(result)),
        site_visits_(site_visits),
        height_(result_ ? 0 : next_above_beta()) {}

  // Above the result, merges are selected on reweight(graph).
  template <class Graph, class Reweight = std::identity>
  std::optional<Partition> select_merges(Context& context, const Graph& graph,
                                         Reweight reweight = {}) {
    if (result_ || started_) builder_.add_level(height_, scale_.compute_energy(context, graph), 0);
    started_ = true;
    if (result_) {
      if (auto partition = merge_next_level(context, graph, SameLabel{result_->data()})) {
        height_ = std::min<double>(height_, scale_.beta);
        return partition;
      }
      hierarchy::Tree& tree = builder_.tree();
      tree.level = tree.levels.size() - 1;
      tree.levels.back().height = scale_.beta;
      tree.levels.back().site_visits = std::int64_t(site_visits_);
      height_ = next_above_beta();
      result_.reset();
    }
    return merge_next_level(context, reweight(graph), AnyEdge{});
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    builder_.update_representatives(context, members);
    if (!result_) return;
    result_ = sample_groups(context, members, [&](Node u) { return (*result_)[u]; });
  }

 private:
  static constexpr double kMergeFraction = 0.5;     // Of the regions, at each level.
  static constexpr std::size_t kSampleSize = 2048;  // Nodes sampled to choose each beta.

  double next_above_beta() const { return std::nextafter(scale_.beta, INFINITY); }

  template <class Graph, class IsAllowed>
  std::optional<Partition> merge_next_level(Context& context, const Graph& graph,
                                            IsAllowed is_allowed) {
    if (graph.size() == 0) return {};
    const auto candidates =
        find_strongest_edges(context, graph, InverseDissimilarity{}, is_allowed);
    std::vector<LogStrength> sample;
    for (std::size_t u = 0; u < graph.size(); u += graph.size() / kSampleSize + 1) {
      sample.push_back(candidates[u].strength);
    }
    const auto nth = sample.begin() + std::ptrdiff_t(kMergeFraction * double(sample.size() - 1));
    std::nth_element(sample.begin(), nth, sample.end(), std::greater{});
    const LogStrength threshold = std::max(*nth, 1);

    LinkBatches links;
    Partition partition = group_linked_nodes(
        context, graph.size(),
        [&](Node u, auto connect) {
          connect(candidates[u].strength >= threshold ? candidates[u].partner : u);
        },
        [&](Node u) { return candidates[u].strength < 0; }, &links);
    if (partition.n_groups == graph.size()) return {};
    const auto strength = [&](NodePair link) { return candidates[link.first].strength; };
    LogStrength min_strength = std::numeric_limits<LogStrength>::max();
    for (const auto& batch : links) {
      context.poll();
      for (const NodePair& link : batch) min_strength = std::min(min_strength, strength(link));
    }
    height_ = std::max(height_, InverseDissimilarity::to_mean(min_strength));
    builder_.add_merges(context, links, strength);
    return partition;
  }

  hierarchy::TreeBuilder& builder_;
  EnergyScale scale_;
  std::optional<Buffer<Node>> result_;
  std::size_t site_visits_;
  double height_;
  bool started_ = false;
};
static_assert(MergesNodeData<HierarchyPolicy> && SelectsMerges<HierarchyPolicy, Csr<Boundary>>);

}  // namespace sna::potts
