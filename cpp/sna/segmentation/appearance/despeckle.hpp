// Removal of isolated outlier pixels, such as a camera's hot and dead pixels.
#pragma once

#include "sna/segmentation/appearance/gradient.hpp"

namespace sna::segmentation::appearance {

// Replaces each value that is far outside the range of its valid neighbors with their mean.
// `noise` is a standard deviation.
void remove_outlier_pixels(Context& context, const MaskedLattice& domain, float noise,
                           float* values);

}  // namespace sna::segmentation::appearance
