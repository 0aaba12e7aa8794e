// Greedy merging of superpixels, most similar first, until each connected component is one region.
#pragma once

#include <vector>

#include "sna/segmentation/appearance/codebook.hpp"

namespace sna::segmentation::appearance {

// The dissimilarity of two regions is a product of powers of these terms. These are the exponents.
struct Exponents {
  float size;               // AB / (A + B), for areas A and B.
  float union_size;         // A + B.
  float boundary_length;    // Relative to the side of a square or cube of that size.
  float boundary_strength;  // The mean along the boundary.
  float interior_strength;  // The geometric mean of the two regions' mean strengths.
  float contrast;           // The mean difference of adjacent superpixels along the boundary.
  float histogram;          // One minus the Bhattacharyya coefficient.
  float mean_difference;    // The geometric mean of the lightness and chroma differences.
  float strength_floor, histogram_floor;  // Added to the terms before exponentiation.
};

struct MergeOptions {
  int dimensions;
  Exponents exponents;
  float min_size;   // A smaller region merges before any pair of larger regions.
  float threshold;  // The score at which merging stops, unless the noise determines that.
  float noise;      // The mean boundary strength of the image's white noise.
};

struct Merge {
  Node survivor, absorbed;
  float score;  // The logarithm of the dissimilarity.
  float boundary_length, smaller_area;
  // Means along the boundary. The step is the color distance between adjacent superpixels.
  float boundary_strength, color_step;
};

struct MergeSequence {
  std::vector<Merge> merges;
  std::size_t n_selected;  // The number of merges that give the result.
};

// Merges in the order of the scores, up to the threshold. If significant boundaries explain the
// image's structure, as in a field of objects, the merges across them follow all others.
// `histograms` is empty for a boundary map, whose merges are never reordered.
MergeSequence merge_superpixels(Context& context, const Csr<Boundary>& graph,
                                std::span<const RegionFeatures> features,
                                std::span<const Histogram> histograms, const MergeOptions& options);

}  // namespace sna::segmentation::appearance
