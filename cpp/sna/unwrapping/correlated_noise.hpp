// Detection of noise that was smoothed before unwrapping, and so passes the filter as signal.
//
// Such noise is a field of vortices. No gradient or discontinuity explains their residues, so the
// solution must cut through smooth phase everywhere. The gain that it loses there is its
// frustration. In signal, cuts are rare, and follow edges that have no clear best offset.
#pragma once

#include "sna/unwrapping/edges.hpp"

namespace sna::unwrapping {

// Returns 1 for the patches around which frustration is widespread. `cycles` solves `grid`.
PatchGrid<std::uint8_t> find_correlated_noise(Context& context, const FilteredPhase& filtered,
                                              const PhaseGrid& grid, const Cycles* cycles);

}  // namespace sna::unwrapping
