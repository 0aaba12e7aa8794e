// The unmasked pixels as a graph, and shortest paths on it.
#pragma once

#include <queue>
#include <vector>

#include "sna/graph/grid.hpp"

namespace sna::correction {

// Unlike Grid, it stores no edges, because most corrections visit few pixels.
struct PixelGraph {
  using EdgeData = float;  // The length of a step. The shortest is 1.
  const Lattice& lattice;
  const Node* base;

  Node size() const { return lattice.size(); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    if (base[u] == 0) return;
    const auto [depth, height, width] = lattice.extent();
    const Node row = u / Node(width), x = u % Node(width);
    const Node z = depth > 1 ? row / Node(height) : 0, y = row - z * Node(height);
    for (const Lattice::Step& step : lattice.steps()) {
      const auto [dz, dy, dx] = step.delta;
      const float length = 1 / step.boundary_length;
      // A negative coordinate wraps around to a large unsigned value.
      if (z - dz < depth && y - dy < height && x - dx < width && base[u - step.offset]) {
        visit(u - step.offset, length);
      }
      if (z + dz < depth && y + dy < height && x + dx < width && base[u + step.offset]) {
        visit(u + step.offset, length);
      }
    }
  }
};

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Dijkstra's algorithm. Sources may be added while it runs.
class ShortestPathSearch {
 public:
  ShortestPathSearch(Context& context, PixelGraph graph)
      : context_(context),
        graph_(graph),
        distances_(context, graph.size(), kInfinity),
        predecessors_(graph.size()) {}

  void add_source(Node u) { relax(u, kNoNode, 0); }

  // The pixel before u on its path, or kNoNode for a source.
  Node predecessor(Node u) const { return predecessors_[u]; }

  // Calls visit(u), nearest first, until it returns false. cost(u, v, length) weights an arc.
  template <class Cost, class Visit>
  void run(Cost cost, Visit visit) {
    while (!zero_queue_.empty() || !heap_.empty()) {
      context_.tick();
      const auto [distance, u] = pop_nearest();
      if (distance > distances_[u]) continue;
      if (!visit(u)) return;
      graph_.for_each_arc(u, [&](Node v, float length) {
        if (distances_[v] <= distance) return;
        const float candidate = distance + cost(u, v, length);
        if (candidate < distances_[v]) relax(v, u, candidate);
      });
    }
  }

  void clear() {
    for (const Node u : visited_) distances_[u] = kInfinity;
    visited_.clear();
    zero_queue_ = {};
    heap_ = {};
  }

 private:
  using Entry = std::pair<float, Node>;

  void relax(Node u, Node source, float distance) {
    if (distances_[u] == kInfinity) visited_.push_back(u);
    distances_[u] = distance;
    predecessors_[u] = source;
    distance == 0 ? zero_queue_.push(u) : heap_.push({distance, u});
  }

  Entry pop_nearest() {
    const Entry next = zero_queue_.empty() ? heap_.top() : Entry{0, zero_queue_.front()};
    zero_queue_.empty() ? heap_.pop() : zero_queue_.pop();
    return next;
  }

  Context& context_;
  PixelGraph graph_;
  Buffer<float> distances_;
  Buffer<Node> predecessors_;
  std::vector<Node> visited_;
  std::queue<Node> zero_queue_;  // Entire regions are at distance 0, and bypass the heap.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

}  // namespace sna::correction
