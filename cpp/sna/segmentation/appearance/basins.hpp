// Watershed basins: each pixel is linked to its neighbor along the steepest descent.
#pragma once

#include "sna/graph/contract.hpp"
#include "sna/segmentation/appearance/gradient.hpp"

namespace sna::segmentation::appearance {

// Masked pixels are inactive.
Partition find_basins(Context& context, const MaskedLattice& domain, const float* strength);

Buffer<RegionFeatures> compute_region_features(Context& context, const Members& members,
                                               const PixelFeatures& pixel_features);

// Returns the pixel graph, with the mean strength of its two endpoints on each edge.
Grid<Boundary> make_boundary_grid(Context& context, const Lattice& lattice, const float* strength);

}  // namespace sna::segmentation::appearance
