// A minimum s-t cut, after Boykov and Kolmogorov, "An Experimental Comparison of Min-Cut/Max-Flow
// Algorithms for Energy Minimization in Vision". Two search trees are kept between augmentations.
#pragma once

#include <cstdint>
#include <vector>

#include "sna/graph/graph.hpp"

namespace sna::unwrapping {

class MaxFlow {
 public:
  using Capacity = std::int64_t;

  MaxFlow(Node size, std::span<const NodePair> edges, std::size_t budget);

  // `run` leaves residual capacities, so set all capacities again before the next run.
  void set_edge(std::size_t edge, Capacity forward, Capacity backward) {
    arcs_[edge_arcs_[edge]].residual = forward;
    arcs_[arcs_[edge_arcs_[edge]].reverse].residual = backward;
  }
  // The capacity from the source if positive, or to the sink if negative.
  Capacity& terminal(Node u) { return nodes_[u].excess; }

  // Whether all runs together have visited more than `budget` arcs.
  bool is_budget_exhausted() const { return arc_visits_ > budget_; }
  // Returns false if it stops early because the budget is exhausted.
  bool run(Context& context);
  // After a run: whether u is reachable from the source in the residual graph.
  bool is_on_source_side(Node u) const { return nodes_[u].tree == Tree::source; }

 private:
  enum class Tree : std::uint8_t { none, source, sink };
  static constexpr Node kRoot = kNoNode - 1, kOrphan = kNoNode;

  struct Arc {
    Node to, reverse;
    Capacity residual;
  };
  struct Vertex {
    Capacity excess = 0;
    Node parent = kOrphan;  // The arc to the parent.
    Node timestamp = 0, depth = 0;
    Tree tree = Tree::none;
    bool active = false;
  };

  // The residual capacity of `arc` in the direction in which `tree` grows.
  Capacity& residual(Tree tree, Node arc) {
    return arcs_[tree == Tree::source ? arc : arcs_[arc].reverse].residual;
  }
  void activate(Node u);
  Node grow(Node u);
  void augment(Node bridge);
  void adopt(Node u);
  Node find_depth(Node u);

  std::size_t budget_;
  std::vector<Node> row_starts_, edge_arcs_, active_, orphans_;
  std::vector<Arc> arcs_;
  std::vector<Vertex> nodes_;
  Node time_ = 0;
  std::size_t arc_visits_ = 0;
};

}  // namespace sna::unwrapping
