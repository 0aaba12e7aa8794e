// Agglomeration of fragments in order of mean affinity, under constraints on sizes and seeds.
// A Boundary's dissimilarity is 1 minus the affinity of adjacent pixels.
#pragma once

#include "sna/multicut/affinities/segment.hpp"

namespace sna::multicut {

struct RegionData {
  Node size = 0, seed = 0;  // A region without a seed has 0.

  RegionData& operator+=(const RegionData& other) {
    size += other.size;
    seed = std::max(seed, other.seed);
    return *this;
  }
};

struct SizeLimit {
  Node size;
  bool is_automatic;  // Whether to lower `size` if typical regions are small.
};

struct Regions {
  Buffer<Node> labels;  // Of each fragment, from 0 in order of first fragment.
  Buffer<Node> seeds;   // Of each region.
  Node min_size;
};

// Divides the components of `labels` between their seeds, merges the regions below `size_limit`,
// and joins those without a seed to adjacent ones with a seed. The fragments of a seed must have
// one label. Throws if the mask or other seeds leave no path between the components of a seed.
Regions constrain_regions(Context& context, const Csr<Boundary>& graph,
                          Buffer<RegionData> fragments, Buffer<Node> labels, SizeLimit size_limit);

// Returns the merges and levels of a tree in which one level is the connected regions of `labels`.
hierarchy::Tree build_tree(Context& context, const Csr<Boundary>& graph,
                           const Buffer<Node>& labels);

}  // namespace sna::multicut
