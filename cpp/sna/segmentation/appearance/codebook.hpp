// An image's typical colors and textures, which are the bins of its regions' histograms.
#pragma once

#include "sna/segmentation/appearance/features.hpp"

namespace sna::segmentation::appearance {

inline constexpr std::size_t kBins = 64;

struct Histogram {
  std::array<float, kBins> bins{};

  Histogram& operator+=(const Histogram& other) {
    for (std::size_t k = 0; k < kBins; ++k) bins[k] += other.bins[k];
    return *this;
  }
};

struct Codebook {
  std::array<std::array<float, kBins>, kFeatures> centers;
  float kernel_variance;  // Of the kernel that distributes a region over the bins.

  // Adds the region's area to the bins whose centers are nearly as close as the nearest.
  void add_to_histogram(const RegionFeatures& region, Histogram& histogram) const;
};

// Runs a few iterations of k-means on an area-weighted sample of `features`.
Codebook fit_codebook(Context& context, std::span<const RegionFeatures> features);

}  // namespace sna::segmentation::appearance
