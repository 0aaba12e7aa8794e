// Corrects a hierarchy from any model, so that one level satisfies constraints on sets of pixels.
//
// The merges are replayed in order, skipping those that violate a cannot-link constraint: a mutex
// watershed (Wolf et al., "The Mutex Watershed") on the tree's boundary strengths. The three steps
// in steps.hpp repeat until every set of pixels lies in one region.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "sna/graph/grid.hpp"

namespace sna::correction {

struct Problem {
  Lattice lattice;
  std::span<const Node> base;    // Labels from 1; 0 where masked.
  std::span<const Node> merges;  // Pairs of base labels.
  Node n_base;
  std::size_t level_step;        // The number of merges that produce the constrained level.
  std::span<const double> sums;  // A row of channel sums for each base region.
  std::size_t channels;
  std::span<const Node> must_links;    // Pairs (pixel, set). A set lies in one region.
  std::span<const Node> cannot_links;  // Pairs (set, group). A group's sets lie in distinct ones.
  Node n_sets;
  std::function<float(Node, Node)> pixel_distance;  // Empty if the image is not available.
};

struct CorrectedTree {
  Buffer<Node> base;                         // Empty if no base region was divided.
  std::vector<Node> original_labels, sizes;  // Of each base region, indexed by label.
  std::vector<Node> merges;
  // For each merge, the number of original merges at its level. Merges that were deferred to the
  // end have the total number plus 1.
  std::vector<Node> steps;

  void add_merge(Node first, Node second, Node step) {
    merges.insert(merges.end(), {first, second});
    steps.push_back(step);
  }
};

// Thrown if must-link constraints join, at `pixel`, two sets of the cannot-link group `group`.
struct Contradiction {
  Node pixel, group;
};

// Thrown if no path was found between two pixels of `set`.
struct NoPath {
  Node source, target, set;
};

// Returns nullopt if a base region must be divided and `pixel_distance` is empty.
std::optional<CorrectedTree> correct_tree(Context& context, const Problem& problem);

// Returns a tree whose constrained level is the partition `labels`, in which 0 is masked. The other
// levels keep the order of the original boundaries. The constraints of `problem` are not used.
CorrectedTree impose_labels(Context& context, const Problem& problem, std::span<const Node> labels);

}  // namespace sna::correction
