// Blockwise unwrapping. Each block is unwrapped with a halo, and its core cells are contracted to
// regions whose internal offsets are reliable. The graphs of all blocks are then solved jointly.
#pragma once

#include "sna/unwrapping/bridges.hpp"
#include "sna/unwrapping/graph_cuts.hpp"
#include "sna/unwrapping/unwrap.hpp"

namespace sna::unwrapping {

// The nodes are the regions of the core, followed by the cells of the halo. Vote offsets are
// relative to the cycles that the block has already assigned.
struct UnwrappedBlock {
  UnwrappedPixels unwrapped;
  Buffer<Node> base;  // Each pixel's region, from 1; 0 if it is missing or in the halo.
  Buffer<MagnitudeSum> magnitude;  // One for each region.
  std::vector<Node> anchors;       // The pixel with the highest magnitude in each halo cell.
  VoteEdgeList adjacency, bridges;
  std::vector<LineEndpoint> line_endpoints;
  bool is_residue_free;
};

// `core_mask` is false in the halo, and must not split a cell. The number of regions exceeds that
// of components by about `n_regions`.
UnwrappedBlock unwrap_block(Context& context, Interferogram igram, std::span<const bool> core_mask,
                            Node n_regions);

struct BlockGraphSolution {
  Buffer<Cycles> cycles;
  std::vector<Node> component_labels;  // As returned by `find_components`.
  hierarchy::Tree tree;
};

BlockGraphSolution solve_block_graph(Context& context, const Csr<Votes>& adjacency,
                                     const Csr<Votes>& bridges,
                                     std::span<const MagnitudeSum> magnitude, bool is_residue_free);

}  // namespace sna::unwrapping
