#include "sna/segmentation/appearance/merging.hpp"

#include <optional>

#include "sna/graph/contract.hpp"
#include "sna/graph/queue.hpp"
#include "sna/segmentation/appearance/significance.hpp"

namespace sna::segmentation::appearance {
namespace {

// Superpixels at this feature distance have a contrast of 0.5.
constexpr float kHalfContrast = 25, kContrastFloor = 0.02f;
constexpr float kLightnessFloor = 3, kChromaFloor = 5;
// All edges of a region are rescored when it has grown by this factor. Rescoring after every merge
// would take time quadratic in the number of objects on a background.
constexpr float kRescoreGrowth = 1.1f;
// The queue requires positive strengths, so the strength is kMaxScore minus the score.
constexpr float kMaxScore = 256, kPriorityBonus = 512;

struct ContrastEdge {
  Boundary boundary;
  float contrast = 0, color_step = 0;

  void operator+=(const ContrastEdge& other) {
    boundary += other.boundary, contrast += other.contrast, color_step += other.color_step;
  }
};

struct ContrastGraph {
  using EdgeData = ContrastEdge;
  const Csr<Boundary>& graph;
  std::span<const RegionFeatures> features;

  Node size() const { return graph.size(); }
  std::size_t n_arcs() const { return graph.n_arcs(); }
  auto degree(Node u) const { return graph.degree(u); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    graph.for_each_arc(u, [&](Node v, const Boundary& boundary) {
      const FeatureVector &a = features[u].mean, &b = features[v].mean;
      const float error = compute_color_error(a, b);
      const float d2 = error + compute_squared_distance(a, b, kTextureIndex);
      visit(v, ContrastEdge{boundary, boundary.length * d2 / (d2 + kHalfContrast * kHalfContrast),
                            boundary.length * std::sqrt(error)});
    });
  }
};

// `a` and `b` hold the square roots of normalized histograms.
float compute_bhattacharyya(const Histogram& a, const Histogram& b) {
  float lanes[8] = {};
  for (std::size_t first = 0; first < kBins; first += 8) {
    for (std::size_t k = 0; k < 8; ++k) lanes[k] += a.bins[first + k] * b.bins[first + k];
  }
  return ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
         ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]));
}

class MergeScorer {
 public:
  MergeScorer(Context& context, std::span<const RegionFeatures> features,
              std::span<const Histogram> histograms, const MergeOptions& options)
      : features_(context, features),
        roots_(context, histograms),
        scored_areas_(features.size()),
        exponents_(options.exponents),
        min_size_(options.min_size),
        size_exponent_(exponents_.size - exponents_.boundary_length *
                                             float(options.dimensions - 1) /
                                             float(options.dimensions)) {
    context.for_each({features.size(), 1024}, [&](std::size_t u) {
      scored_areas_[u] = features[u].area;
      if (roots_.empty()) return;
      for (float& bin : roots_[u].bins) bin = std::sqrt(bin / features[u].area);
    });
    merges_.reserve(features.size());
  }

  float compute_strength(Node u, Node v, const ContrastEdge& edge) const {
    const bool is_small = std::min(features_[u].area, features_[v].area) < min_size_;
    return std::max(1.f, kMaxScore - compute_score(u, v, edge)) + (is_small ? kPriorityBonus : 0);
  }

  Merge describe_merge(Node u, Node v, const ContrastEdge& edge) const {
    return {u,
            v,
            compute_score(u, v, edge),
            edge.boundary.length,
            std::min(features_[u].area, features_[v].area),
            edge.boundary.mean(),
            edge.color_step / edge.boundary.length};
  }

  bool merge_nodes(Node survivor, Node absorbed, const ContrastEdge& edge) {
    return apply_merge(describe_merge(survivor, absorbed, edge));
  }

  // Returns whether to rescore all edges of the survivor.
  bool apply_merge(const Merge& merge) {
    const Node survivor = merge.survivor, absorbed = merge.absorbed;
    const RegionFeatures& t = features_[absorbed];
    const float area = features_[survivor].area + t.area, fraction = t.area / area;
    merges_.push_back(merge);
    features_[survivor] += t;
    for (std::size_t k = 0; k < kBins && !roots_.empty(); ++k) {
      const float a = roots_[survivor].bins[k], b = roots_[absorbed].bins[k];
      roots_[survivor].bins[k] = std::sqrt((1 - fraction) * a * a + fraction * b * b + 1e-20f);
    }
    if (area < kRescoreGrowth * scored_areas_[survivor]) return false;
    scored_areas_[survivor] = area;
    return true;
  }

  std::size_t n_merges() const { return merges_.size(); }
  std::vector<Merge> merges() && { return std::move(merges_); }

 private:
  float compute_score(Node u, Node v, const ContrastEdge& edge) const {
    const RegionFeatures &a = features_[u], &b = features_[v];
    const Exponents& e = exponents_;
    const float union_area = a.area + b.area, length = edge.boundary.length;
    const float histogram_distance =
        roots_.empty() ? 1 : std::max(0.f, 1 - compute_bhattacharyya(roots_[u], roots_[v]));
    const float lightness = std::abs(a.mean[0] - b.mean[0]);
    const float chroma = std::sqrt(compute_squared_distance(a.mean, b.mean, 1, kColorAxes));
    const float terms[] = {
        a.area * b.area / union_area,
        union_area,
        length,
        edge.boundary.mean() + e.strength_floor,
        (a.boundary_strength + e.strength_floor) * (b.boundary_strength + e.strength_floor),
        edge.contrast / length + kContrastFloor,
        histogram_distance + e.histogram_floor,
        (lightness + kLightnessFloor) * (chroma + kChromaFloor)};
    const float powers[] = {
        size_exponent_,          e.union_size, e.boundary_length, e.boundary_strength,
        e.interior_strength / 2, e.contrast,   e.histogram,       e.mean_difference / 2};
    float logs[8], sum = 0;
    for (int k = 0; k < 8; ++k) logs[k] = powers[k] * approximate_log(terms[k]);
    for (const float term : logs) sum += term;
    return sum;
  }

  Buffer<RegionFeatures> features_;
  Buffer<Histogram> roots_;  // The square roots of the normalized histograms.
  Buffer<float> scored_areas_;
  Exponents exponents_;
  float min_size_, size_exponent_;
  std::vector<Merge> merges_;
};
static_assert(MergesNodePairs<MergeScorer, ContrastEdge>);

// Continues the merging of `scorer` on a contracted graph. It selects the merges that cross no
// significant boundary, and applies the others after them.
struct SelectiveScorer {
  MergeScorer& scorer;
  BoundaryTest& test;
  std::span<const Node> superpixels;  // The scorer's node for each node of the graph.
  std::optional<std::size_t> n_selected{};

  bool is_selected(const Merge& merge) const { return !n_selected && !test.is_significant(merge); }

  float compute_strength(Node u, Node v, const ContrastEdge& edge) const {
    const Merge merge = scorer.describe_merge(superpixels[u], superpixels[v], edge);
    const float priority = !is_selected(merge) ? 0 : test.is_doubtful(merge) ? 1 : 2;
    return std::max(1.f, kMaxScore - merge.score) + priority * kPriorityBonus;
  }

  bool merge_nodes(Node survivor, Node absorbed, const ContrastEdge& edge) {
    const Merge merge = scorer.describe_merge(superpixels[survivor], superpixels[absorbed], edge);
    if (!n_selected && !is_selected(merge)) n_selected = scorer.n_merges();
    test.apply_merge(merge);
    return scorer.apply_merge(merge);
  }
};
static_assert(MergesNodePairs<SelectiveScorer, ContrastEdge>);

template <class Scorer>
SNA_VECTORIZED void merge_all(MergeQueue<ContrastEdge>& queue, Scorer& scorer) {
  queue.merge_with_scorer(scorer);
}

template <class Graph, class Scorer>
void merge_graph(Context& context, const Graph& graph, Scorer& scorer) {
  MergeQueue<ContrastEdge> queue(context, graph, [](const ContrastEdge&) { return 1; });
  call_throwing(merge_all<Scorer>, queue, scorer);
}

// Keeps the subtrees of `merges` that have no significant or doubtful boundary, and merges them
// again.
MergeSequence reorder_merges(Context& context, const ContrastGraph& graph, MergeScorer scorer,
                             BoundaryTest test, std::span<const Merge> merges) {
  std::vector<char> is_complete(graph.size(), false);
  std::vector<NodePair> pairs;
  for (const Merge& merge : merges) {
    context.tick();
    if (is_complete[merge.survivor] || is_complete[merge.absorbed] || test.is_significant(merge) ||
        test.is_doubtful(merge)) {
      is_complete[merge.survivor] = true;
      continue;
    }
    scorer.apply_merge(merge);
    test.apply_merge(merge);
    pairs.emplace_back(merge.survivor, merge.absorbed);
  }
  const Partition subtrees = apply_merges(context, graph.size(), pairs);
  std::vector<Node> roots(subtrees.n_groups);
  for (Node u = 0; u < graph.size(); ++u) roots[subtrees.group[u]] = u;
  for (const auto& [survivor, absorbed] : pairs) roots[subtrees.group[survivor]] = survivor;
  SelectiveScorer selective{scorer, test, roots};
  merge_graph(context, contract(context, graph, subtrees), selective);
  const std::size_t n_selected = selective.n_selected.value_or(scorer.n_merges());
  return {std::move(scorer).merges(), n_selected};
}

}  // namespace

MergeSequence merge_superpixels(Context& context, const Csr<Boundary>& graph,
                                std::span<const RegionFeatures> features,
                                std::span<const Histogram> histograms,
                                const MergeOptions& options) {
  const ContrastGraph contrast_graph{graph, features};
  const auto make_scorer = [&] { return MergeScorer(context, features, histograms, options); };
  std::vector<Merge> merges = [&] {
    MergeScorer scorer = make_scorer();
    merge_graph(context, contrast_graph, scorer);
    return std::move(scorer).merges();
  }();
  if (!histograms.empty()) {
    BoundaryTest test(context, graph, features, options);
    if (test.explains_structure(context, merges))
      return reorder_merges(context, contrast_graph, make_scorer(), std::move(test), merges);
  }
  const auto end = std::ranges::find_if(merges, [&](const Merge& merge) {
    return merge.score > options.threshold && merge.smaller_area >= options.min_size;
  });
  const auto n_selected = std::size_t(end - merges.begin());
  return {std::move(merges), n_selected};
}

}  // namespace sna::segmentation::appearance
