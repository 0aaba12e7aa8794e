// Segmentation from affinities: a lifted multicut on a pixel grid with arbitrary offsets.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "sna/graph/grid.hpp"
#include "sna/hierarchy/tree.hpp"

namespace sna::multicut {

using Offset = std::array<int, 3>;

// The affinity at which an edge neither attracts nor repels.
inline constexpr float kNeutralAffinity = 0.5f;

struct AffinityInputs {
  Lattice::Extent extent;
  std::array<double, 3> spacing;
  std::vector<Offset> offsets;  // Each is shorter than `extent` along every axis.
  // One volume for each offset, in which p holds the edge to p + offset. A byte of 255 is 1.
  std::variant<const float*, const std::uint8_t*> affinities;
  std::span<const bool> mask;   // Empty if no pixel is masked.
  std::span<const Node> seeds;  // Empty, or 0 outside the seeds. No seed pixel is masked.

  std::size_t size() const { return extent[0] * extent[1] * extent[2]; }
  std::ptrdiff_t to_index_step(const Offset& offset) const {
    return (offset[0] * std::ptrdiff_t(extent[1]) + offset[1]) * std::ptrdiff_t(extent[2]) +
           offset[2];
  }
};

struct AffinitySegmentation {
  hierarchy::Tree tree;  // A height is 1 minus the mean affinity of a boundary.
  Buffer<Node> seeds;    // The seed of each region of the result, or 0.
  Node min_size;
};

// Without `min_size`, it is chosen from the sizes of the regions.
AffinitySegmentation segment_affinities(Context& context, const AffinityInputs& inputs,
                                        std::optional<Node> min_size);

}  // namespace sna::multicut
