// Phase unwrapping by nested aggregation of integer cycle offsets.
#pragma once

#include <functional>

#include "sna/unwrapping/components.hpp"
#include "sna/unwrapping/edges.hpp"
#include "sna/unwrapping/surface.hpp"

namespace sna::unwrapping {

struct Unwrapped : UnwrappedPixels {
  Buffer<Node> components;
  hierarchy::Tree tree;
  double nlooks;
};

Unwrapped unwrap(Context& context, Interferogram igram);

// The values that `unwrap` would estimate for these two fields of `igram`.
struct PhaseStatistics {
  double nlooks;
  float weight_threshold;
};
PhaseStatistics estimate_phase_statistics(Context& context, Interferogram igram);

// The cells, which are the small groups of the first contraction, and their solved cycles.
struct Cells {
  const FilteredPhase& filtered;
  const PhaseGrid& grid;
  const Partition& pixel_partition;
  const Csr<Votes>& adjacency;
  const Csr<Votes>& bridges;
  std::span<const MagnitudeSum> magnitude;
  const Cycles* cycles;
};

// Moves the axes of length 1 to the front, because the filter operates on the last two axes.
Lattice::Extent squeeze_extent(Lattice::Extent extent);

// `unwrap` without the component labels, in `orientation`. Sets igram.nlooks and `orientation` if
// they are absent, and passes the cells to `inspect`.
UnwrappedPixels unwrap_pixels(Context& context, Interferogram& igram,
                              std::optional<Orientation>& orientation,
                              const std::function<void(const Cells&)>& inspect);

// Returns each node's cycles, with a mean near 0. Graph cuts refine levels up to `max_cut_nodes`.
// If the scene `is_residue_free`, bridges only shift whole connected components of `adjacency`.
Buffer<Cycles> solve_offsets(Context& context, const Csr<Votes>& adjacency,
                             const Csr<Votes>& bridges, bool is_residue_free,
                             std::size_t max_cut_nodes);

}  // namespace sna::unwrapping
