// Per-pixel features. The boundary strength is the color gradient magnitude or a boundary map.
#pragma once

#include "sna/segmentation/appearance/features.hpp"

namespace sna::segmentation::appearance {

struct MaskedLattice {
  Lattice lattice;
  std::array<double, 3> spacing;
  std::span<const bool> mask;  // True where valid; empty if all pixels are valid.
};

struct PixelFeatures {
  Buffer<float> strength;         // The boundary strength; NaN where masked.
  Buffer<float> colors, texture;  // Planar. Both are empty for a boundary map.
};

struct Smoothing {
  float blur;      // The Gaussian's standard deviation, in pixels of the finest axis.
  float noise;     // The standard deviation in lightness.
  bool despeckle;  // Whether to remove isolated outlier pixels first.
};

PixelFeatures compute_color_features(Context& context, const MaskedLattice& domain,
                                     const ColorSource& source, const Smoothing& smoothing);
PixelFeatures smooth_boundary_map(Context& context, const MaskedLattice& domain,
                                  std::span<const float> map, ValueRange range, float blur);

}  // namespace sna::segmentation::appearance
