// Pixels merge into watershed basins, and those into superpixels: small homogeneous regions.
#pragma once

#include <optional>

#include "sna/segmentation/appearance/codebook.hpp"
#include "sna/segmentation/appearance/gradient.hpp"

namespace sna::segmentation::appearance {

struct SuperpixelOptions {
  std::span<const Node> regions;  // If not empty, its connected components are the superpixels.
  float target_area;  // Basins merge while the cost is below it. Roughly an area in pixels.
  std::optional<Codebook> codebook;  // Fitted to the image if absent.
};

struct Superpixels {
  Buffer<Node> base;  // Each pixel's superpixel, from 1; 0 where masked.
  Csr<Boundary> graph;
  Buffer<RegionFeatures> features;
  Buffer<Histogram> histograms;  // Empty for a boundary map.
  Codebook codebook{};
};

Superpixels find_superpixels(Context& context, const MaskedLattice& domain, PixelFeatures planes,
                             const SuperpixelOptions& options);

}  // namespace sna::segmentation::appearance
