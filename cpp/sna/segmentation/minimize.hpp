// Runs the optimizer that SegmentOptions selects on a graph of edge data.
#pragma once

#include "sna/potts/sampling.hpp"
#include "sna/potts/solve.hpp"
#include "sna/segmentation/segment.hpp"

namespace sna::segmentation {

potts::SamplingOptions make_sampling_options(const SegmentOptions& options);

// Instantiated for Grid<Boundary> and Csr<Boundary>.
template <class Graph>
potts::Solution run_optimizer(Context& context, const Graph& graph, const SegmentOptions& options);

}  // namespace sna::segmentation
