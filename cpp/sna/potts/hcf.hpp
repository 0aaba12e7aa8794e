// Highest Confidence First: Chou and Brown, "The Theory and Practice of Bayesian Image Labeling",
// and section 2.8 of Wesolkowski's thesis. Nodes start uncommitted, and do not affect their
// neighbors until they have a label. The node with the highest confidence is updated next.
#pragma once

#include <queue>
#include <vector>

#include "sna/potts/label_weights.hpp"

namespace sna::potts {

inline constexpr Node kUncommitted = kNoNode - 1;

template <class Graph>
class HighestConfidenceFirst {
 public:
  // `n_labels` is 0 for no limit. `labels` may contain kUncommitted.
  HighestConfidenceFirst(Context& context, const Graph& graph, Attraction attraction, Node n_labels,
                         Node* labels)
      : context_(context),
        graph_(graph),
        attraction_(attraction),
        n_labels_(n_labels),
        labels_(labels),
        confidences_(context, graph.size(), 0),
        change_counts_(context, graph.size(), 0) {}

  // Commits every node, reaching a local minimum. Returns the number of site visits.
  std::size_t run() {
    bool has_labels = false;
    for (Node u = 0; u < graph_.size(); ++u, context_.tick()) {
      if (labels_[u] == kUncommitted) continue;
      next_label_ = std::max(next_label_, labels_[u] + 1);
      has_labels = true;
    }
    for (Node u = 0; has_labels && u < graph_.size(); ++u) enqueue_node(u);
    // When no node has a positive confidence, commit the first uncommitted one.
    for (Node u = 0; drain_queue(), u < graph_.size(); ++u) {
      context_.tick();
      if (labels_[u] == kUncommitted) commit_label(u, evaluate_node(u).label);
    }
    while (!deferred_.empty()) {
      for (const Node u : std::exchange(deferred_, {})) enqueue_node(u);
      drain_queue();
    }
    return site_visits_;
  }

 private:
  struct Move {
    Node label;        // kNoNode for a label that no neighbor has.
    float confidence;  // Minus the stability (2.25).
  };
  // A node is reevaluated after degree / kUpdateDivisor neighbor changes, or when the queue is
  // empty. Otherwise a node with thousands of neighbors would take quadratic time.
  static constexpr std::size_t kUpdateDivisor = 32;

  Move evaluate_node(Node u) {
    context_.tick();
    ++site_visits_;
    weights_.gather(graph_, attraction_, labels_, u);
    Move best{kNoNode, -INFINITY};
    float second_best = -INFINITY, current_weight = 0;
    const auto consider_label = [&](Node label, float weight) {
      second_best = std::max(second_best, std::min(weight, best.confidence));
      if (weight > best.confidence) best = {label, weight};
    };
    std::size_t n_used = 0;
    for (const auto entry : weights_.entries()) n_used += entry.label != kUncommitted;
    const std::size_t n_unused = n_labels_ ? n_labels_ - n_used : 2;
    for (std::size_t i = 0; i < std::min<std::size_t>(n_unused, 2); ++i) consider_label(kNoNode, 0);
    for (const auto entry : weights_.entries()) {
      if (entry.label == kUncommitted) continue;
      consider_label(entry.label, entry.weight);
      if (entry.label == labels_[u]) current_weight = entry.weight;
    }
    if (labels_[u] == kUncommitted) return {best.label, best.confidence - second_best};
    const float gain = best.confidence - current_weight;
    return {best.label, gain > weights_.rounding_error() ? gain : 0};
  }

  void enqueue_node(Node u) {
    change_counts_[u] = 0;
    const float confidence = evaluate_node(u).confidence;
    if (std::exchange(confidences_[u], confidence) != confidence && confidence > 0) {
      queue_.emplace(confidence, ~u);
    }
  }

  // Must follow evaluate_node(u), which fills weights_.
  void commit_label(Node u, Node label) {
    if (label == kNoNode && !n_labels_) label = next_label_++;
    if (label == kNoNode) {
      for (label = 0; weights_.contains(label);) ++label;
    }
    labels_[u] = label;
    confidences_[u] = 0;
    graph_.for_each_arc(u, [&](Node v, const auto&) {
      if (++change_counts_[v] * kUpdateDivisor >= graph_.degree(v)) return enqueue_node(v);
      if (change_counts_[v] == 1) deferred_.push_back(v);
    });
  }

  void drain_queue() {
    while (!queue_.empty()) {
      context_.tick();
      const auto [confidence, complement] = queue_.top();
      queue_.pop();
      const Node u = ~complement;
      if (confidence != confidences_[u]) continue;
      confidences_[u] = 0;
      if (const Move move = evaluate_node(u); move.confidence > 0) commit_label(u, move.label);
    }
  }

  Context& context_;
  const Graph& graph_;
  Attraction attraction_;
  Node n_labels_, next_label_ = 0;
  Node* labels_;
  Buffer<float> confidences_;
  Buffer<Node> change_counts_;  // Neighbor changes since each node's last evaluation.
  std::vector<Node> deferred_;
  std::priority_queue<std::pair<float, Node>> queue_;  // Ties go to the lower node.
  LabelWeights weights_;
  std::size_t site_visits_ = 0;
};

}  // namespace sna::potts
