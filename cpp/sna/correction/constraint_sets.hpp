// Union-find on sets of pixels, with cannot-link constraints.
#pragma once

#include <numeric>
#include <set>
#include <vector>

#include "sna/graph/components.hpp"

namespace sna::correction {

// A UnionFind of `size` singletons that owns its array.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t size) : parent_(size) {
    std::iota(parent_.begin(), parent_.end(), Node{0});
  }
  Node find(Node u) { return UnionFind{parent_.data()}.find(u); }
  bool unite(Node u, Node v) { return UnionFind{parent_.data()}.unite(u, v); }

 private:
  std::vector<Node> parent_;
};

class ConstraintSets {
 public:
  ConstraintSets(Node n_sets, std::span<const Node> cannot_links) : sets_(n_sets), groups_(n_sets) {
    for (std::size_t i = 0; i < cannot_links.size(); i += 2) {
      groups_[cannot_links[i]].insert(cannot_links[i + 1]);
    }
  }

  Node find(Node set) { return sets_.find(set); }

  // Returns a cannot-link group that separates the two sets, or kNoNode.
  Node find_conflict(Node first, Node second) {
    const auto *smaller = &groups_[find(first)], *larger = &groups_[find(second)];
    if (smaller == larger) return kNoNode;
    if (smaller->size() > larger->size()) std::swap(smaller, larger);
    for (const Node group : *smaller) {
      if (larger->contains(group)) return group;
    }
    return kNoNode;
  }

  // Returns false, and changes nothing, if the sets conflict.
  bool try_unite(Node first, Node second) {
    if (find_conflict(first, second) != kNoNode) return false;
    const Node a = find(first), b = find(second);
    if (!sets_.unite(a, b)) return true;
    auto &survivor = groups_[std::min(a, b)], &absorbed = groups_[std::max(a, b)];
    if (survivor.size() < absorbed.size()) survivor.swap(absorbed);
    survivor.merge(absorbed);
    return true;
  }

 private:
  DisjointSets sets_;
  std::vector<std::set<Node>> groups_;  // The cannot-link groups of each root.
};

}  // namespace sna::correction
