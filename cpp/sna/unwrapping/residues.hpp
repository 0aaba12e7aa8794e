// Residues are loops of four pixels around which the wrapped phase differences sum to a cycle.
//
// Where there is none, the differences have one integral, however rough it is. Filtering would
// mistake that roughness for noise, so such patches keep their observed phase.
#pragma once

#include <cstdint>

#include "sna/unwrapping/patches.hpp"

namespace sna::unwrapping {

// Numbers of loops without a missing pixel, and of the residues among them.
struct LoopCounts {
  std::uint16_t loops = 0, residues = 0;
};

// Counts each loop in the patch of its first pixel. `phase` is in cycles, and NaN where missing.
// Unless `is_across_planes`, only loops in the last two axes count.
PatchGrid<LoopCounts> count_residues(Context& context, const Lattice::Extent& extent,
                                     const float* phase, bool is_across_planes);

enum class Consistency : std::uint8_t {
  inconsistent,  // There is a residue nearby, or too few loops to tell.
  presumed,      // The scene has no residue, but too few loops to tell, as in a line.
  verified,      // Many loops, nearby or in the whole scene, have no residue: not white noise.
};

struct ConsistencyMap : PatchGrid<Consistency> {
  bool is_residue_free;  // Of the whole scene.
};

ConsistencyMap map_consistency(Context& context, const Lattice::Extent& extent, const float* phase);

}  // namespace sna::unwrapping
