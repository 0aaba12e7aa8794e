// Refinement with lifted edges. A lifted edge inside a region is uncut only while a path in that
// region joins its endpoints, so a node moves only if both regions stay connected.
#include <algorithm>
#include <bitset>

#include "sna/potts/refine.hpp"

namespace sna::potts {
namespace {

class LiftedMover {
 public:
  LiftedMover(const Csr<LiftedCost>& graph, Labeling& labeling)
      : graph_(graph), labels_(labeling.labels.data()), n_labels_(&labeling.n_labels) {}

  bool find_move(Node u) {
    if (!can_improve(graph_, {}, labels_, u)) return false;
    weights_.gather(graph_, {}, labels_, u);
    LabelWeight best{kNoNode, 0};
    float current_weight = 0;
    for (const LabelWeight entry : weights_.entries()) {
      if (entry.label == labels_[u]) current_weight = entry.weight;
    }
    for (const LabelWeight entry : weights_.entries()) {
      if (entry.weight > std::max(best.weight, current_weight) && is_adjacent(u, entry.label)) {
        best = entry;
      }
    }
    best_label_ = best.label;
    return best.weight - current_weight > weights_.rounding_error() && is_removable(u);
  }

  void apply_move(Node u) { labels_[u] = best_label_ == kNoNode ? (*n_labels_)++ : best_label_; }

  bool affects_neighbor(Node u, Node v, const LiftedCost& edge) const {
    return labels_[v] != labels_[u] || !(edge.cost > 0);
  }

 private:
  // The search for paths around a node visits this many nodes more than the node's neighbors.
  static constexpr std::size_t kMaxDetourNodes = 256, kFilterSize = 4096;

  bool is_adjacent(Node u, Node label) const {
    bool found = false;
    graph_.for_each_arc(u, [&](Node v, const LiftedCost& edge) {
      found |= edge.is_adjacent & (labels_[v] == label);
    });
    return found;
  }

  // Returns true only if the neighbors of u in its region are connected without u.
  bool is_removable(Node u) {
    const auto for_each_region_neighbor = [&](Node node, auto visit) {
      graph_.for_each_arc(node, [&](Node v, const LiftedCost& edge) {
        if (edge.is_adjacent && labels_[v] == labels_[u] && v != u) visit(v);
      });
    };
    targets_.clear();
    for_each_region_neighbor(u, [&](Node v) { targets_.push_back(v); });
    if (targets_.size() <= 1) return true;
    if (targets_.size() > kMaxDetourNodes) return false;
    std::ranges::sort(targets_);
    std::bitset<kFilterSize> filter;  // Avoids most searches of `queue_`.
    std::size_t missing_count = targets_.size();
    queue_.clear();
    const auto enqueue = [&](Node v) {
      if (filter[v % kFilterSize] && std::ranges::find(queue_, v) != queue_.end()) return;
      filter[v % kFilterSize] = true;
      queue_.push_back(v);
      missing_count -= std::ranges::binary_search(targets_, v);
    };
    enqueue(targets_[0]);
    const std::size_t max_count = targets_.size() + kMaxDetourNodes;
    for (std::size_t i = 0; i < queue_.size() && missing_count > 0; ++i) {
      for_each_region_neighbor(queue_[i], [&](Node v) {
        if (queue_.size() < max_count || std::ranges::binary_search(targets_, v)) enqueue(v);
      });
    }
    return missing_count == 0;
  }

  const Csr<LiftedCost>& graph_;
  Node *labels_, *n_labels_;
  LabelWeights weights_;
  Node best_label_ = 0;
  std::vector<Node> targets_, queue_;
};

}  // namespace

std::size_t refine_labels(Context& context, const Csr<LiftedCost>& graph, Attraction,
                          Labeling& labeling) {
  return run_local_search(context, graph, LiftedMover(graph, labeling));
}

}  // namespace sna::potts
