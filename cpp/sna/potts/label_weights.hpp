// The summed edge weight from one node to each adjacent label. The node's conditional energy under
// a label is minus that weight, which is 0 for a label that no neighbor has.
#pragma once

#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "sna/potts/energy.hpp"

namespace sna::potts {

// Returns false if no move of `u` can lower the energy. Much cheaper than finding the best move.
template <class Graph>
bool can_improve(const Graph& graph, Attraction attraction, const Node* labels, Node u) {
  const Node current_label = labels[u];
  float balance = 0;
  graph.for_each_arc(u, [&](Node v, const auto& data) {
    // Internal arcs count for staying, and attractive arcs to other regions count against it.
    const auto bits = std::bit_cast<std::int32_t>(attraction(data));
    const std::uint32_t external = (bits & ~(bits >> 31)) | 1u << 31;  // -max(attraction, 0)
    balance += std::bit_cast<float>(select_if(labels[v] == current_label, bits, external));
  });
  return balance < 0;
}

// Relative to a node's summed weight magnitudes. A smaller gain could make moves cycle forever.
inline constexpr float kRelativeTolerance = 4e-7f;

struct LabelWeight {
  Node label;
  float weight;
};

class LabelWeights {
 public:
  template <class Graph>
  void gather(const Graph& graph, Attraction attraction, const Node* labels, Node u) {
    const std::size_t degree = graph.degree(u);
    if (entries_.size() <= degree) entries_.resize(2 * degree + 1);
    LabelWeight* const table = entries_.data();
    std::size_t count = 0;
    float magnitude = 0;
    const bool is_linear = degree <= kMaxLinearDegree;
    const int bits = is_linear ? 0 : int(std::bit_width(2 * degree));
    if (!is_linear) slots_.assign(std::size_t{1} << bits, kNoNode);
    graph.for_each_arc(u, [&](Node v, const auto& data) {
      const Node label = labels[v];
      table[count] = {label, 0};
      std::size_t i = 0;
      if (is_linear) {
        while (table[i].label != label) ++i;
      } else {
        i = find_or_insert(label, Node(count), bits);
      }
      count += i == count;
      table[i].weight += attraction(data);
      magnitude += std::abs(attraction(data));
    });
    count_ = count;
    magnitude_ = magnitude;
  }

  std::span<const LabelWeight> entries() const { return {entries_.data(), count_}; }

  // Returns the label of minimum energy, `current_label` on a tie, or kNoNode for a new label.
  Node find_best_label(Node current_label, bool allow_new_label = true) const {
    LabelWeight best = allow_new_label ? LabelWeight{kNoNode, 0} : entries_[0];
    float current_weight = 0;
    for (const LabelWeight entry : entries()) {
      if (entry.label == current_label) current_weight = entry.weight;
      if (entry.weight > best.weight) best = entry;
    }
    return best.weight - current_weight > rounding_error() ? best.label : current_label;
  }

  float rounding_error() const { return kRelativeTolerance * magnitude_; }

  bool contains(Node label) const {
    bool found = false;
    for (const LabelWeight entry : entries()) found |= entry.label == label;
    return found;
  }

 private:
  static constexpr std::size_t kMaxLinearDegree = 16;

  // Returns the index of `label` in entries_, after inserting `new_index` if it has none.
  Node find_or_insert(Node label, Node new_index, int bits) {
    for (std::size_t i = label * 0x9E3779B97F4A7C15 >> (64 - bits);; ++i) {
      Node& index = slots_[i & (slots_.size() - 1)];
      if (index == kNoNode) return index = new_index;
      if (entries_[index].label == label) return index;
    }
  }

  std::vector<LabelWeight> entries_;
  std::vector<Node> slots_;
  std::size_t count_ = 0;
  float magnitude_ = 0;
};

}  // namespace sna::potts
