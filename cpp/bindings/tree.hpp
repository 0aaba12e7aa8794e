// The engine's Tree as the arrays of a Hierarchy.
#pragma once

#include "bindings/tables.hpp"
#include "sna/hierarchy/tree.hpp"

namespace sna::bindings {

// hierarchy/api.py documents the fields.
struct TreeArrays {
  Array<Node> base, merges;
  Array<std::int64_t> n_regions, site_visits;
  Array<double> heights, energies;
  std::size_t level;
  double beta;
};

// `shape` is that of the base labels, and `beta` the value at which the energies were computed.
TreeArrays to_tree_arrays(hierarchy::Tree tree, const Shape& shape, double beta);

}  // namespace sna::bindings
