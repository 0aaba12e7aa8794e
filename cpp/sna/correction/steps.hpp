// The three steps of a correction, and the data that they exchange.
#pragma once

#include "sna/correction/constraint_sets.hpp"
#include "sna/correction/correct.hpp"
#include "sna/hierarchy/levels.hpp"

namespace sna::correction {

struct Seed {
  Node pixel, set;
  bool is_path_pixel;  // On a path through another region, so the seed does not grow.
};

// The constrained pixels, without duplicates.
struct Seeds {
  std::vector<Seed> list;
  Buffer<Node> index_of_pixel;  // Into `list`, or kNoNode.
  ConstraintSets sets;          // Sets that share a pixel are united.

  // Throws Contradiction if the pixel already belongs to a conflicting set.
  void add(Seed seed);

  bool is_forbidden(Node set, Node pixel) {
    const Node index = index_of_pixel[pixel];
    return index != kNoNode && sets.find_conflict(set, list[index].set) != kNoNode;
  }
};

// A base level in which no region contains conflicting seeds, and paths are separate regions.
struct DividedBase {
  Buffer<Node> storage;  // Backs `labels`. Empty if the original base is unchanged.
  std::span<const Node> labels;
  std::vector<Node> original_labels, sizes;  // Indexed by label.
  ConstraintSets sets;                       // Sets that share a base region are united.

  Node size() const { return Node(sizes.size() - 1); }

  // Sets all but `sets` from a partition of the pixels, or else from the original base.
  void assign(Context& context, const Problem& problem, std::optional<Partition> fragments);

  void move_to(CorrectedTree& tree) && {
    tree.base = std::move(storage);
    tree.original_labels = std::move(original_labels);
    tree.sizes = std::move(sizes);
  }
};

struct Merge {
  Node first, second, step;
};

// The original tree, from `hierarchy::link_to_largest`.
using Links = Buffer<hierarchy::ParentLink>;

// Groups of base regions. A base region with seeds is a subtree by itself.
struct Subtrees {
  std::vector<Node> index_of_label;  // kNoNode for label 0.
  std::vector<Node> labels;          // A base label in each subtree.
  std::vector<Merge> merges;         // The merges inside the subtrees.
};

struct Edge {
  Node first, second;
  Node step;  // The number of original merges after which this boundary disappears.
  float length, contrast;
};

// Returns the boundaries between subtrees, weakest first.
std::vector<Edge> find_edges(Context& context, const Problem& problem, const Links& links,
                             const DividedBase& base, const Subtrees& subtrees);

std::optional<DividedBase> divide_regions(Context& context, const Problem& problem,
                                          const Seeds& seeds);

std::vector<Merge> replay_merges(Context& context, const Problem& problem, const Links& links,
                                 const Seeds& seeds, const DividedBase& base);

// Adds seeds along paths between the regions that share a set, starting with `priority_sets`.
// Returns false if every set already lies in one region.
bool connect_sets(Context& context, const Problem& problem, const Links& links,
                  const DividedBase& base, const CorrectedTree& tree,
                  std::vector<Node> priority_sets, Seeds& seeds);

}  // namespace sna::correction
