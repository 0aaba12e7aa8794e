// The region adjacency graph of a label image.
#pragma once

#include <optional>
#include <span>

#include "sna/graph/grid.hpp"

namespace sna::multicut {

struct RegionGraph {
  Csr<Boundary> graph;
  Buffer<Node> pixel_nodes;  // Nodes are in order of first pixel. The background has graph.size().
  std::vector<Node> labels;  // Of each node.
  Buffer<Node> sizes;
};

// An edge between two pixels has the mean of their `values`, or 0 if `values` is empty. A pixel
// whose value is NaN has no edges.
RegionGraph build_region_graph(Context& context, const Lattice& lattice,
                               std::span<const Node> labels, std::span<const float> values,
                               std::optional<Node> background);

}  // namespace sna::multicut
