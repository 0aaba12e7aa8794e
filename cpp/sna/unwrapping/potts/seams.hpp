// Merging of regions by the coherence summed along their boundaries (equation 8.6), at the integer
// cycle offset that best fits each boundary.
#pragma once

#include <optional>

#include "sna/graph/aggregate.hpp"
#include "sna/graph/dominant.hpp"
#include "sna/hierarchy/tree.hpp"
#include "sna/potts/hierarchy_policy.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping::potts {

// Sums along the boundary between two regions.
struct BoundarySums {
  Boundary boundary;
  double coherence = 0;  // B in equation 8.6.
  double jumps = 0;      // The cycles to add to the arc's target, weighted by coherence.

  BoundarySums reversed() const { return {boundary, coherence, -jumps}; }
  BoundarySums& operator+=(const BoundarySums& other) {
    boundary += other.boundary;
    coherence += other.coherence;
    jumps += other.jumps;
    return *this;
  }
};
static_assert(DirectedEdgeData<BoundarySums>);

// The most coherent boundary between two groups of regions. The thesis ranks boundaries only once:
// summing them again would let a long discontinuity outweigh the path around it.
struct BestBoundary {
  Boundary boundary;  // The sum of all their boundaries, for the energy.
  float coherence = 0;
  Cycles jump = 0;

  BestBoundary& operator+=(const BestBoundary& other) {
    boundary += other.boundary;
    if (other.coherence > coherence) coherence = other.coherence, jump = other.jump;
    return *this;
  }
};

Csr<BestBoundary> to_best_boundaries(Context& context, const Csr<BoundarySums>& sums);

struct GroupOffset {
  Node group;
  Cycles cycles;
};

// A merge policy. Each group merges along its most coherent boundary (Boruvka's algorithm), which
// gives the same spanning tree as taking the boundaries in decreasing order (Kruskal's).
class SpanningTreePolicy {
 public:
  // With a builder, each round of merges adds a level to its tree, with a height step of 1.
  explicit SpanningTreePolicy(hierarchy::TreeBuilder* builder = nullptr,
                              sna::potts::EnergyScale scale = {})
      : builder_(builder), scale_(scale) {}

  // Merges until no coherence exceeds `threshold`. Returns the contracted graph.
  Csr<BestBoundary> merge_above(Context& context, Csr<BestBoundary> graph, double threshold);

  // Returns the current group of each of the `size` original nodes, and its offset in that group.
  Buffer<GroupOffset> compute_offsets(Context& context, Node size) const;

  std::optional<Partition> select_merges(Context& context, const Csr<BestBoundary>& graph);
  void merge_node_data(Context& context, const Partition&, const Members& members) {
    if (builder_) builder_->update_representatives(context, members);
  }
  BestBoundary transform_edge(Node u, Node v, BestBoundary edge) const {
    edge.jump += rounds_.back()[u].cycles - rounds_.back()[v].cycles;
    return edge;
  }

 private:
  hierarchy::TreeBuilder* builder_;
  sna::potts::EnergyScale scale_;
  double threshold_ = 0;
  std::vector<Buffer<GroupOffset>> rounds_;
};
static_assert(MergesNodeData<SpanningTreePolicy> &&
              TransformsEdges<SpanningTreePolicy, BestBoundary>);

}  // namespace sna::unwrapping::potts
