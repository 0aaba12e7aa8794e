#include "sna/unwrapping/maxflow.hpp"

#include <numeric>

namespace sna::unwrapping {

MaxFlow::MaxFlow(Node size, std::span<const NodePair> edges, std::size_t budget)
    : budget_(budget),
      row_starts_(std::size_t{size} + 2),
      edge_arcs_(edges.size()),
      arcs_(2 * edges.size()),
      nodes_(size) {
  for (const auto& [u, v] : edges) ++row_starts_[u + 2], ++row_starts_[v + 2];
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  for (std::size_t e = 0; e < edges.size(); ++e) {
    const auto [u, v] = edges[e];
    const Node forward = row_starts_[u + 1]++, backward = row_starts_[v + 1]++;
    arcs_[forward] = {v, backward, 0};
    arcs_[backward] = {u, forward, 0};
    edge_arcs_[e] = forward;
  }
}

bool MaxFlow::run(Context& context) {
  active_.clear();
  time_ = 0;
  arc_visits_ += arcs_.size();
  for (Node u = 0; u < nodes_.size(); ++u) {
    const Capacity excess = nodes_[u].excess;
    nodes_[u] = {excess};
    if (excess == 0) continue;
    nodes_[u] = {excess, kRoot, 0, 1, excess > 0 ? Tree::source : Tree::sink};
    activate(u);
  }
  for (std::vector<Node> frontier; !active_.empty();) {
    frontier = std::exchange(active_, {});
    for (const Node u : frontier) {
      for (Node connecting_arc;
           nodes_[u].tree != Tree::none && (connecting_arc = grow(u)) != kNoNode;) {
        ++time_;
        augment(connecting_arc);
        for (std::size_t i = 0; i < orphans_.size(); ++i, context.tick()) adopt(orphans_[i]);
        orphans_.clear();
        if (is_budget_exhausted()) return false;
      }
      nodes_[u].active = false;
      context.tick();
    }
  }
  return true;
}

void MaxFlow::activate(Node u) {
  if (!std::exchange(nodes_[u].active, true)) active_.push_back(u);
}

// Grows the tree of u to its free neighbors. Returns an arc from the source tree to the sink tree.
Node MaxFlow::grow(Node u) {
  const Vertex& vertex = nodes_[u];
  for (Node arc = row_starts_[u]; arc < row_starts_[u + 1]; ++arc, ++arc_visits_) {
    if (residual(vertex.tree, arc) == 0) continue;
    Vertex& neighbor = nodes_[arcs_[arc].to];
    if (neighbor.tree == Tree::none) {
      neighbor.tree = vertex.tree;
      activate(arcs_[arc].to);
    } else if (neighbor.tree != vertex.tree) {
      return vertex.tree == Tree::source ? arc : arcs_[arc].reverse;
    } else if (neighbor.timestamp > vertex.timestamp || neighbor.depth <= vertex.depth) {
      continue;  // Otherwise the path through u to the terminal is shorter.
    }
    neighbor.parent = arcs_[arc].reverse;
    neighbor.timestamp = vertex.timestamp;
    neighbor.depth = vertex.depth + 1;
  }
  return kNoNode;
}

void MaxFlow::augment(Node connecting_arc) {
  const Node endpoints[] = {arcs_[arcs_[connecting_arc].reverse].to, arcs_[connecting_arc].to};
  Capacity flow = arcs_[connecting_arc].residual;
  for (Node u : endpoints) {
    const Tree tree = nodes_[u].tree;
    for (Node parent_arc; (parent_arc = nodes_[u].parent) != kRoot;
         u = arcs_[parent_arc].to, ++arc_visits_) {
      flow = std::min(flow, residual(tree, arcs_[parent_arc].reverse));
    }
    flow = std::min(flow, std::abs(nodes_[u].excess));
  }
  arcs_[connecting_arc].residual -= flow;
  arcs_[arcs_[connecting_arc].reverse].residual += flow;
  const auto make_orphan = [&](Node u) {
    nodes_[u].parent = kOrphan;
    orphans_.push_back(u);
  };
  for (Node u : endpoints) {
    const Tree tree = nodes_[u].tree;
    for (Node parent_arc; (parent_arc = nodes_[u].parent) != kRoot; u = arcs_[parent_arc].to) {
      residual(tree, parent_arc) += flow;
      if ((residual(tree, arcs_[parent_arc].reverse) -= flow) == 0) make_orphan(u);
    }
    if ((nodes_[u].excess -= tree == Tree::source ? flow : -flow) == 0) make_orphan(u);
  }
}

// Returns the distance from u to its terminal, or kNoNode if the path has an orphan. Caches it.
Node MaxFlow::find_depth(Node u) {
  Node depth = 0, ancestor = u;
  for (; nodes_[ancestor].timestamp != time_;
       ancestor = arcs_[nodes_[ancestor].parent].to, ++depth, ++arc_visits_) {
    if (nodes_[ancestor].parent == kOrphan) return kNoNode;
    if (nodes_[ancestor].parent != kRoot) continue;
    nodes_[ancestor].timestamp = time_;
    nodes_[ancestor].depth = 1;
    break;
  }
  depth += nodes_[ancestor].depth;
  for (Node remaining = depth; u != ancestor; u = arcs_[nodes_[u].parent].to) {
    nodes_[u].timestamp = time_;
    nodes_[u].depth = remaining--;
  }
  return depth;
}

// Assigns an orphan the shallowest parent in its tree, or else frees it and orphans its children.
void MaxFlow::adopt(Node u) {
  Vertex& vertex = nodes_[u];
  Node min_depth = kNoNode, parent = kOrphan;
  for (Node arc = row_starts_[u]; arc < row_starts_[u + 1]; ++arc, ++arc_visits_) {
    const Node v = arcs_[arc].to;
    if (nodes_[v].tree != vertex.tree || residual(vertex.tree, arcs_[arc].reverse) == 0) continue;
    if (const Node depth = find_depth(v); depth < min_depth) min_depth = depth, parent = arc;
  }
  if (parent != kOrphan) {
    vertex.parent = parent;
    vertex.timestamp = time_;
    vertex.depth = min_depth + 1;
    return;
  }
  for (Node arc = row_starts_[u]; arc < row_starts_[u + 1]; ++arc) {
    const Node v = arcs_[arc].to;
    if (nodes_[v].tree != vertex.tree) continue;
    if (residual(vertex.tree, arcs_[arc].reverse) > 0) activate(v);
    if (nodes_[v].parent != arcs_[arc].reverse) continue;
    nodes_[v].parent = kOrphan;
    orphans_.push_back(v);
  }
  vertex.tree = Tree::none;
}

}  // namespace sna::unwrapping
