// A hierarchy as a base image and an ordered list of merges, and its builder.
#pragma once

#include <cstdint>
#include <vector>

#include "sna/graph/contract.hpp"

namespace sna::hierarchy {

struct Level {
  std::int64_t n_regions;
  double height, energy;
  std::int64_t site_visits;
};

struct Tree {
  Buffer<Node> base;         // Each node's finest region, from 1; 0 where it is masked.
  std::vector<Node> merges;  // Pairs of base labels. Every prefix leaves regions connected.
  std::vector<Level> levels;
  std::size_t level = 0;  // Index of the level to return.
};

class TreeBuilder {
 public:
  // Applies merges below the finest level. Only masked nodes may be inactive in `partition`.
  void coarsen_base(Context& context, const Partition& partition);

  // Appends the merges of one level, in order of descending strength(link).
  template <class Strength>
  void add_merges(Context& context, const LinkBatches& links, Strength strength) {
    std::vector<std::size_t> offsets{0};
    for (const auto& batch : links) offsets.push_back(offsets.back() + batch.size());
    Buffer<Merge> merges(offsets.back());
    context.for_each({links.size(), 1}, [&](std::size_t batch) {
      Merge* out = merges.data() + offsets[batch];
      for (const NodePair& link : links[batch]) {
        *out++ = {base_label(link.first), base_label(link.second), ~std::uint32_t(strength(link))};
      }
    });
    append_sorted(context, std::move(merges));
  }

  // Call after each contraction.
  void update_representatives(Context& context, const Members& members);

  // Adds a level that includes all merges so far.
  void add_level(double height, double energy, std::size_t site_visits);

  Tree& tree() { return tree_; }
  bool has_base() const { return !tree_.base.empty(); }

 private:
  struct Merge {
    Node first, second;
    std::uint32_t key;
  };

  // Returns a base label in the region of node `u` of the current level.
  Node base_label(Node u) const { return base_labels_.empty() ? u + 1 : base_labels_[u]; }
  void append_sorted(Context& context, Buffer<Merge> merges);

  Tree tree_;
  Node n_base_ = 0;
  Buffer<Node> base_labels_;
};

}  // namespace sna::hierarchy
