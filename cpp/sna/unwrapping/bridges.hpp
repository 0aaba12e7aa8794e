// Bridges are edges across gaps. Where masked or decorrelated pixels interrupt a line of the
// lattice, the phase gradient on both sides is extrapolated across the gap.
#pragma once

#include "sna/unwrapping/edges.hpp"

namespace sna::unwrapping {

// The phase change in cycles over `length` pixels beside a gap, and the magnitude at its border.
struct GapEndpoint {
  float phase_change, length, magnitude;
};

// Returns the cycle offset and its gain across a gap of `gap_length` pixels, extrapolated from the
// gradients at `start` and `end`. `phase_drop` is the phase at `start` minus that at `end`.
Votes::Vote estimate_gap_offset(GapEndpoint start, GapEndpoint end, float gap_length,
                                float phase_drop);

// For gaps between blocks: the first and last core pixel outside gaps on each sampled line. Lines
// are sampled at this stride along the other axes.
inline constexpr std::size_t kLineStride = 8;
struct LineEndpoint {
  Node step, pixel;  // `step` is the index of the lattice step along the line.
  GapEndpoint gap;
};
std::vector<LineEndpoint> find_line_endpoints(const FilteredPhase& filtered, const PhaseGrid& grid,
                                              std::span<const bool> core_mask);

// Returns the bridges between `groups` of pixels. `cycles` is each pixel's offset in its group.
Csr<Votes> bridge_gaps(Context& context, const FilteredPhase& filtered, const PhaseGrid& grid,
                       const Partition& groups, const Cycles* cycles);

}  // namespace sna::unwrapping
