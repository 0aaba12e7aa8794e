// The finest regions of a segmentation from affinities.
#pragma once

#include <cstdlib>

#include "sna/multicut/affinities/segment.hpp"

namespace sna::multicut {

inline bool is_unit_offset(const Offset& offset) {
  return std::abs(std::int64_t{offset[0]}) + std::abs(offset[1]) + std::abs(offset[2]) == 1;
}

// Clamps to [0, 1], and maps NaN to 0.
inline float to_probability(float value) { return value > 0 ? (value < 1 ? value : 1) : 0; }
inline float to_probability(std::uint8_t value) { return float(value) * (1.0f / 255); }

// Consecutive pixels of one row and one fragment.
struct PixelRun {
  Node begin, end;
};

struct Fragments {
  std::vector<PixelRun> runs;  // Of the unmasked pixels, in raster order.
  Partition partition;         // The fragment of each run.
  Buffer<Node> labels;         // The fragment of each pixel, from 1; 0 where it is masked.

  Node count() const { return partition.n_groups; }
};

// Returns small connected fragments that cross no boundary, and contain at most one seed.
Fragments find_fragments(Context& context, const AffinityInputs& inputs);

// Rebuilds `fragments` from the connected components of its labels, after pixels have moved.
// Returns the previous index of each fragment.
Buffer<Node> split_fragments(Context& context, const AffinityInputs& inputs, Fragments& fragments);

}  // namespace sna::multicut
