// Replays the merges under the constraints.
//
// A maximal subtree without seeds keeps its merges and is contracted to one node. The adjacency
// graph therefore has nodes only along the paths from the seeds to the root, however fine the base.
#include <iterator>
#include <tuple>

#include "sna/correction/steps.hpp"
#include "sna/graph/edge_list.hpp"

namespace sna::correction {
namespace {

Subtrees find_subtrees(Context& context, const Problem& problem, const Seeds& seeds,
                       const DividedBase& base) {
  std::vector<Node> new_labels(problem.n_base + 1);
  for (Node i = 1; i <= base.size(); ++i) new_labels[base.original_labels[i]] = i;
  std::vector<bool> has_seed(problem.n_base + 1);
  for (const Seed& seed : seeds.list) has_seed[problem.base[seed.pixel]] = true;

  Subtrees subtrees;
  DisjointSets original(problem.n_base + 1), contracted(base.size() + 1);
  for (std::size_t i = 0; i < problem.merges.size() / 2; ++i, context.tick()) {
    const Node first = problem.merges[2 * i], second = problem.merges[2 * i + 1];
    const Node a = original.find(first), b = original.find(second);
    original.unite(a, b);
    if (has_seed[a] || has_seed[b]) {
      has_seed[std::min(a, b)] = true;
    } else {
      contracted.unite(new_labels[a], new_labels[b]);
      subtrees.merges.push_back({new_labels[first], new_labels[second], Node(i + 1)});
    }
  }
  auto& indices = subtrees.index_of_label = std::vector<Node>(base.size() + 1, kNoNode);
  for (Node label = 1; label <= base.size(); ++label) {
    const Node root = contracted.find(label);  // The subtree's lowest label.
    indices[label] = root == label ? Node(subtrees.labels.size()) : indices[root];
    if (root == label) subtrees.labels.push_back(label);
  }
  return subtrees;
}

// Merges subtrees into regions, and records the merges.
class RegionMerger {
 public:
  RegionMerger(const Problem& problem, const Seeds& seeds, const DividedBase& base,
               const Subtrees& subtrees)
      : labels_(subtrees.labels),
        stride_(problem.channels + 1),
        regions_(labels_.size()),
        sets_(labels_.size(), kNoNode),
        is_path_(labels_.size()),
        sums_(labels_.size() * stride_),
        constraints_(base.sets) {
    for (const Seed& seed : seeds.list) {
      const Node subtree = subtrees.index_of_label[base.labels[seed.pixel]];
      sets_[subtree] = seed.set;
      is_path_[subtree] = seed.is_path_pixel;
    }
    // A fragment has the mean of the base region that it was divided from.
    std::vector<double> original_sizes(problem.n_base + 1);
    for (Node label = 1; label <= base.size(); ++label) {
      original_sizes[base.original_labels[label]] += base.sizes[label];
    }
    for (Node label = 1; label <= base.size(); ++label) {
      const Node original = base.original_labels[label];
      double* const row = &sums_[subtrees.index_of_label[label] * stride_];
      const double fraction = base.sizes[label] / original_sizes[original];
      row[0] += base.sizes[label];
      for (std::size_t c = 0; c < problem.channels; ++c) {
        row[c + 1] += fraction * problem.sums[(original - 1) * problem.channels + c];
      }
    }
  }

  bool touches_path(const Edge& edge) const {
    return is_path_[edge.first] || is_path_[edge.second];
  }

  bool is_inside_set(const Edge& edge) {
    const Node a = sets_[find(edge.first)], b = sets_[find(edge.second)];
    return a != kNoNode && b != kNoNode && constraints_.find(a) == constraints_.find(b);
  }

  // Returns the squared distance between the means of the edge's two regions.
  float compute_contrast(const Edge& edge) {
    const double *a = &sums_[find(edge.first) * stride_], *b = &sums_[find(edge.second) * stride_];
    double sum = 0;
    for (std::size_t c = 1; c < stride_; ++c) sum += std::pow(a[c] / a[0] - b[c] / b[0], 2);
    return std::isnan(sum) ? 0 : float(sum);
  }

  void merge_if_allowed(const Edge& edge, Node step) {
    const Node a = sets_[find(edge.first)], b = sets_[find(edge.second)];
    if (a == kNoNode || b == kNoNode || constraints_.try_unite(a, b)) merge(edge, step);
  }

  void merge(const Edge& edge, Node step) {
    const Node a = find(edge.first), b = find(edge.second);
    if (!regions_.unite(a, b)) return;
    const Node survivor = std::min(a, b), absorbed = std::max(a, b);
    sets_[survivor] = std::min(sets_[a], sets_[b]);
    for (std::size_t c = 0; c < stride_; ++c) {
      sums_[survivor * stride_ + c] += sums_[absorbed * stride_ + c];
    }
    merges_.push_back({labels_[edge.first], labels_[edge.second], step});
  }

  const std::vector<Merge>& merges() const { return merges_; }

 private:
  Node find(Node subtree) { return regions_.find(subtree); }

  const std::vector<Node>& labels_;
  std::size_t stride_;
  DisjointSets regions_;
  std::vector<Node> sets_;  // A constraint set of each region, or kNoNode.
  std::vector<bool> is_path_;
  std::vector<double> sums_;  // For each region, its size and then the sums of its channels.
  ConstraintSets constraints_;
  std::vector<Merge> merges_;
};

// One original merge may remove several boundaries. Those of lowest contrast are merged first.
void merge_in_order(Context& context, RegionMerger& merger, std::span<Edge> edges) {
  for (auto first = edges.begin(), last = first; first != edges.end(); first = last) {
    for (; last != edges.end() && last->step == first->step; ++last, context.tick()) {
      last->contrast = merger.compute_contrast(*last);
    }
    std::ranges::sort(first, last, {}, [](const Edge& edge) {
      return std::tuple(edge.contrast, -edge.length, edge.first, edge.second);
    });
    for (const Edge& edge : std::span(first, last)) {
      if (!merger.touches_path(edge)) merger.merge_if_allowed(edge, edge.step);
    }
  }
}

}  // namespace

std::vector<Edge> find_edges(Context& context, const Problem& problem, const Links& links,
                             const DividedBase& base, const Subtrees& subtrees) {
  const Node *const labels = base.labels.data(), *const subtree = subtrees.index_of_label.data();
  struct PixelEdges {
    std::vector<Node> endpoints;
    std::vector<float> lengths;
  };
  const auto by_chunk = context.map_chunks({base.labels.size(), 1 << 16}, [&](Chunk chunk) {
    PixelEdges part;
    for (const Lattice::Step& step : problem.lattice.steps()) {
      problem.lattice.for_each_run(
          step, chunk.begin, chunk.end, [&](std::size_t u, std::size_t end) {
            for (; u < end; ++u) {
              const Node a = subtree[labels[u]], b = subtree[labels[u + step.offset]];
              if (a == b || a == kNoNode || b == kNoNode) continue;
              part.endpoints.insert(part.endpoints.end(), {a, b});
              part.lengths.push_back(step.boundary_length);
            }
          });
    }
    return part;
  });
  PixelEdges all;
  for (const PixelEdges& part : by_chunk) {
    all.endpoints.insert(all.endpoints.end(), part.endpoints.begin(), part.endpoints.end());
    all.lengths.insert(all.lengths.end(), part.lengths.begin(), part.lengths.end());
  }
  const auto graph = build_from_edge_list(context, Node(subtrees.labels.size()), all.endpoints,
                                          [&](std::size_t e) { return all.lengths[e]; });
  std::vector<Edge> edges;
  const auto get_label = [&](Node u) { return base.original_labels[subtrees.labels[u]]; };
  for (Node u = 0; u < graph.size(); ++u, context.tick()) {
    graph.for_each_arc(u, [&](Node v, float length) {
      if (v < u) return;
      const auto step = hierarchy::count_merges_to_connect(links, get_label(u), get_label(v));
      edges.push_back({u, v, Node(step), length, 0});
    });
  }
  std::ranges::sort(edges, {}, [&](const Edge& edge) {
    context.tick();
    return std::tuple(edge.step, edge.first, edge.second);
  });
  return edges;
}

std::vector<Merge> replay_merges(Context& context, const Problem& problem, const Links& links,
                                 const Seeds& seeds, const DividedBase& base) {
  const Subtrees subtrees = find_subtrees(context, problem, seeds, base);
  std::vector<Edge> edges = find_edges(context, problem, links, base, subtrees);
  RegionMerger merger(problem, seeds, base, subtrees);
  const Node level = Node(problem.level_step), top = Node(problem.merges.size() / 2);
  const auto find_end = [&](Node step) {
    return std::ranges::upper_bound(edges, step, {}, &Edge::step);
  };

  // Must-link constraints take effect at the constrained level. Conflicting regions merge last.
  merge_in_order(context, merger, {edges.begin(), find_end(level)});
  for (const Edge& edge : edges) {
    if (merger.is_inside_set(edge)) merger.merge(edge, level);
  }
  merge_in_order(context, merger, {find_end(level), find_end(top)});
  for (const Edge& edge : edges) merger.merge_if_allowed(edge, top + 1);
  for (const Edge& edge : edges) merger.merge(edge, top + 1);

  std::vector<Merge> merges;
  merges.reserve(base.size());
  std::ranges::merge(subtrees.merges, merger.merges(), std::back_inserter(merges), {}, &Merge::step,
                     &Merge::step);
  return merges;
}

}  // namespace sna::correction
