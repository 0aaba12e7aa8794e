// The edge data of the Potts edge model, and its automatic beta.
#pragma once

#include "sna/potts/energy.hpp"
#include "sna/segmentation/segment.hpp"

namespace sna::segmentation {

// Returns Phi on every edge: the color distance, or the larger of the two boundary probabilities.
Grid<Boundary> compute_edge_data(Context& context, const SegmentInputs& inputs);
// The same for `colors` that are already embedded for `distance`.
Grid<Boundary> compute_edge_data(Context& context, const SegmentInputs& inputs,
                                 const color::Distance& distance, Planes<const float> colors);

float estimate_edge_beta(Context& context, const SegmentInputs& inputs, const Grid<Boundary>& grid);

}  // namespace sna::segmentation
