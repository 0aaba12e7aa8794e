// Refinement of the boundaries between regions, pixel by pixel.
#pragma once

#include "sna/graph/local_search.hpp"
#include "sna/multicut/affinities/offset_graph.hpp"
#include "sna/potts/label_weights.hpp"

namespace sna::multicut {

// Moves a pixel to an adjacent fragment if that fragment's region attracts it more than its own.
// Edges between adjacent pixels count as attractive, in proportion to their affinity: repulsive
// ones would reward long, jagged boundaries wherever a boundary is blurred.
template <class T>
class PixelMover {
 public:
  // `labels` holds each pixel's fragment from 1, and regions[label] its region. regions[0] is
  // kNoNode.
  PixelMover(const AffinityInputs& inputs, const std::vector<Channel<T>>& channels, Node* labels,
             const Node* regions)
      : inputs_(inputs), channels_(channels), labels_(labels), regions_(regions) {
    for (const Channel<T>& channel : channels) {
      if (channel.is_unit) unit_steps_.push_back(Node(std::abs(channel.step)));
    }
  }

  // The adjacent pixels, as the graph of `run_local_search`. Rows wrap around, which is harmless.
  Node size() const { return Node(inputs_.size()); }
  std::size_t n_arcs() const { return 2 * unit_steps_.size() * size(); }
  template <class Visit>
  void for_each_arc(Node p, Visit visit) const {
    for (const Node step : unit_steps_) {
      if (p >= step) visit(p - step, 0);
      if (p + step < size_) visit(p + step, 0);
    }
  }

  bool is_on_boundary(Node p) const {
    bool found = false;
    for_each_arc(p, [&](Node q, int) { found |= affects_neighbor(p, q, 0); });
    return found;
  }

  bool find_move(Node p) {
    if (!inputs_.seeds.empty() && inputs_.seeds[p] != 0) return false;
    const Node height = Node(inputs_.extent[1]), width = Node(inputs_.extent[2]);
    const Node row = p / width, x = p % width, z = row / height, y = row % height;
    const Node own_region = regions_[labels_[p]];
    float own_weight = 0, max_other_weight = 0, magnitude = 0;
    edges_.resize(2 * channels_.size());
    std::size_t count = 0;
    for (const Channel<T>& channel : channels_) {
      for (const int sign : {-1, 1}) {
        const Offset& offset = channel.offset;
        if ((z + sign * offset[0] >= inputs_.extent[0]) | (y + sign * offset[1] >= height) |
            (x + sign * offset[2] >= width)) {
          continue;
        }
        const Node q = Node(p + sign * channel.step), label = labels_[q];
        const float affinity = to_probability(channel.affinities[sign > 0 ? p : q]);
        const float weight = channel.weight * (affinity - (channel.is_unit ? 0 : kNeutralAffinity));
        const bool is_own = regions_[label] == own_region, is_other = !is_own & (label != 0);
        own_weight += weight * float(is_own);
        max_other_weight += std::max(weight, 0.0f) * float(is_other);
        magnitude += channel.weight;
        edges_[count] = {label, weight, channel.is_unit};
        count += is_other;
      }
    }
    float best_weight = own_weight + 16 * potts::kRelativeTolerance * magnitude;
    best_label_ = 0;
    if (max_other_weight <= best_weight) return false;
    for (const Edge& candidate : std::span(edges_).first(count)) {
      if (!candidate.is_unit) continue;
      float weight = 0;
      for (const Edge& edge : std::span(edges_).first(count)) {
        weight += edge.weight * float(regions_[edge.label] == regions_[candidate.label]);
      }
      if (weight > best_weight) best_label_ = candidate.label;
      best_weight = std::max(best_weight, weight);
    }
    return best_label_ != 0;
  }

  void apply_move(Node p) { labels_[p] = best_label_; }

  bool affects_neighbor(Node p, Node q, int) const {
    return (labels_[q] != 0) & (regions_[labels_[q]] != regions_[labels_[p]]);
  }

 private:
  struct Edge {
    Node label;
    float weight;
    bool is_unit;
  };

  const AffinityInputs& inputs_;
  const std::vector<Channel<T>>& channels_;
  Node* labels_;
  const Node* regions_;
  const Node size_ = size();
  std::vector<Node> unit_steps_;
  std::vector<Edge> edges_;  // To other regions.
  Node best_label_ = 0;
};

// Returns whether any pixel moved. Fragments may then be disconnected or empty. touches_region(u)
// returns whether fragment u may be adjacent to another region.
template <class T, class TouchesRegion>
bool refine_boundaries(Context& context, const AffinityInputs& inputs,
                       const std::vector<Channel<T>>& channels, Buffer<Node>& pixel_labels,
                       const Buffer<Node>& fragment_regions, TouchesRegion touches_region) {
  std::vector<Node> regions{kNoNode};
  regions.insert(regions.end(), fragment_regions.begin(), fragment_regions.end());
  const PixelMover mover(inputs, channels, pixel_labels.data(), regions.data());
  Buffer<bool> is_outer(context, regions.size(), false);
  context.for_each({fragment_regions.size()},
                   [&](std::size_t u) { is_outer[u + 1] = touches_region(Node(u)); });
  const auto is_candidate = [&mover, flags = is_outer.data(), labels = pixel_labels.data()](
                                Node p) { return flags[labels[p]] && mover.is_on_boundary(p); };
  return run_local_search(context, mover, mover, is_candidate) > mover.size();
}

}  // namespace sna::multicut
