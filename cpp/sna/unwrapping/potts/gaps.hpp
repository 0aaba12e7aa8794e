// Extrapolation of phase across the gaps between connected areas of valid pixels. The bridges of
// the default method require its filtered gradients and its votes, which this method lacks.
#pragma once

#include "sna/graph/grid.hpp"
#include "sna/unwrapping/potts/seams.hpp"

namespace sna::unwrapping::potts {

// Returns the cycles to add to each area so that the gradients on both sides of its gaps agree.
// `phase` is in cycles, and unwrapped within each area. `areas` is kNoNode at invalid pixels.
Buffer<GroupOffset> bridge_gaps(Context& context, const Lattice& lattice, const double* phase,
                                const Node* areas, Node n_areas);

}  // namespace sna::unwrapping::potts
