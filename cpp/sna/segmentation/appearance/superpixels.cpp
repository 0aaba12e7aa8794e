#include "sna/segmentation/appearance/superpixels.hpp"

#include "sna/graph/aggregate.hpp"
#include "sna/graph/dominant.hpp"
#include "sna/segmentation/appearance/basins.hpp"

namespace sna::segmentation::appearance {
namespace {

constexpr int kMaxRounds = 5;
// Added to the squared feature distance and to boundary strengths.
constexpr float kDistanceFloor = 9, kStrengthFloor = 0.3f;
// The tolerated distance grows with the square root of the strength below this, and linearly above.
constexpr float kStrengthKnee = 8;

// Merges small, similar basins whose boundary is weak relative to their interior strength.
struct SuperpixelPolicy {
  const RegionFeatures* features;  // Of the current level.
  float target_area;
  int rounds = 0;
  Buffer<RegionFeatures> merged{};

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    if (rounds++ == kMaxRounds || !(target_area > 0)) return {};
    const auto compute_strength = [nodes = features, limit = target_area](Node u, Node v,
                                                                          const Boundary& edge) {
      const RegionFeatures &a = nodes[u], &b = nodes[v];
      const float size = a.area * b.area / (a.area + b.area);
      const float interior = (a.boundary_strength + b.boundary_strength) / 2 + kStrengthFloor;
      // The cost is size * (boundary / interior_sum)^2 * sqrt(distance / tolerance).
      const float boundary = edge.dissimilarity + kStrengthFloor * edge.length;
      const float interior_sum = interior * edge.length;
      const float distance =
          (compute_squared_distance(a.mean, b.mean) + kDistanceFloor) * std::sqrt(size);
      const float tolerance = interior_sum * (interior + kStrengthKnee);
      const float inverse_cost = limit * interior_sum * interior_sum * tolerance /
                                 (size * boundary * boundary * std::sqrt(distance * tolerance));
      return inverse_cost > 1 ? inverse_cost : -1.f;
    };
    const auto candidates = find_strongest_edges(context, graph, compute_strength, AnyEdge{},
                                                 {.contested_slack = kOctave,
                                                  .uncontested_slack = kOctave,
                                                  .decisive_ratio = 1e9f,
                                                  .noise_bits = 18});
    Partition merges = group_linked_nodes(context, graph.size(), [&](Node u, auto connect) {
      connect(select_dominant_partner(candidates.data(), u));
    });
    if (merges.n_groups == graph.size()) return {};
    return merges;
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    merged = sum_groups(context, members, [&](Node u) { return features[u]; });
    features = merged.data();
  }
};
static_assert(MergesNodeData<SuperpixelPolicy>);

}  // namespace

Superpixels find_superpixels(Context& context, const MaskedLattice& domain, PixelFeatures planes,
                             const SuperpixelOptions& options) {
  const bool has_colors = !planes.colors.empty(), has_regions = !options.regions.empty();
  const float* const strengths = planes.strength.data();
  context.begin_stage(0.5);
  const auto make_grid = [&] { return make_boundary_grid(context, domain.lattice, strengths); };
  Partition basins = has_regions ? find_connected_components(context, make_grid(),
                                                             SameLabel{options.regions.data()},
                                                             OutsideMask{domain.mask})
                                 : find_basins(context, domain, strengths);
  Superpixels result;
  Buffer<RegionFeatures> features;
  {
    const Members members(context, basins);
    features = compute_region_features(context, members, planes);
    planes.colors = {}, planes.texture = {};
    context.begin_stage(0.7);
    result.graph = contract(context, make_grid(), basins, members);
    planes = {};
  }

  context.begin_stage(1);
  SuperpixelPolicy policy{features.data(), has_regions ? 0 : options.target_area};
  auto pyramid = aggregate(context, result.graph, policy, Keep::partitions);
  if (!pyramid.graphs.empty()) result.graph = std::move(pyramid.graphs.back());
  const Node size = result.graph.size();
  result.features = Buffer<RegionFeatures>(context, {policy.features, size});
  Partition groups{Buffer<Node>(features.size()), size, size};
  context.for_each({features.size()}, [&](std::size_t basin) {
    Node u = Node(basin);
    for (const Partition& level : pyramid.partitions) u = level.group[u];
    groups.group[basin] = u;
  });
  result.base = std::move(basins.group);
  context.for_each({result.base.size(), 1 << 15}, [&](std::size_t u) {
    Node& label = result.base[u];
    label = label < groups.size() ? groups.group[label] + 1 : 0;
  });
  if (!has_colors || !size) return result;

  result.codebook = options.codebook ? *options.codebook : fit_codebook(context, features);
  result.histograms = Buffer<Histogram>(size);
  const Members members(context, groups);
  context.for_each({size, 128}, [&](std::size_t superpixel) {
    Histogram& histogram = result.histograms[superpixel] = {};
    members.for_each(Node(superpixel), [&](Node basin) {
      result.codebook.add_to_histogram(features[basin], histogram);
    });
  });
  return result;
}

}  // namespace sna::segmentation::appearance
