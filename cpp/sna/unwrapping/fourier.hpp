// Denoising of a tile by spectral shrinkage in overlapping windows.
// After Kemao, "Windowed Fourier Transform for Fringe Pattern Analysis".
//
// Each window keeps the frequencies that exceed its noise power. The filter therefore adapts to the
// noise, leaves noise-free phase unchanged, and does not depend on the fringe rate.
#pragma once

#include "sna/unwrapping/tile.hpp"

namespace sna::unwrapping {

// Filters re + i im in place. `noise` bounds each pixel's variance. The halo becomes invalid.
void shrink_spectra(const Tile& tile, float* re, float* im, const float* noise);

}  // namespace sna::unwrapping
