// The pixel-level steps of a region model: its initial superpixels and its final refinement.
#pragma once

#include "sna/potts/hierarchy_policy.hpp"
#include "sna/segmentation/models/region_model.hpp"

namespace sna::segmentation::models {

// Maps the mean Euclidean dissimilarity along a boundary to a contrast in [0, 1].
struct EdgeContrast {
  float half_saturation = INFINITY;  // The dissimilarity at which the contrast is 0.5.

  float operator()(const Boundary& edge) const {
    return edge.dissimilarity / (edge.dissimilarity + half_saturation * edge.length + 1e-30f);
  }
};

// Returns the InverseDissimilarity strength of an edge whose mean dissimilarity is `beta`.
inline LogStrength to_log_strength(float beta) {
  return std::bit_cast<LogStrength>(potts::InverseDissimilarity{}(0, 0, {beta, 1}));
}

// Labels superpixels of a few pixels that contain no merge across an edge stronger than `beta`.
Buffer<Node> find_small_superpixels(Context& context, const Grid<Boundary>& grid, float beta);

// Labels superpixels that are large enough for a histogram. Each stays within one image tile, since
// it would otherwise follow a single color through a texture.
Buffer<Node> find_tiled_superpixels(Context& context, const Grid<Boundary>& grid);

// The median filter of the mean model's first level. Labels are unordered, so an isolated pixel
// takes the most frequent label of its neighbors, with ties broken by similarity.
Buffer<Node> apply_median_filter(Context& context, const Grid<Boundary>& grid, const Node* labels);

// Relabels boundary pixels to minimize unary cost plus boundary length, which `contrast` discounts.
// `labels` indexes the model's regions. Returns the number of site visits.
std::size_t refine_pixels(Context& context, const Grid<Boundary>& grid, const RegionModel& model,
                          float beta, EdgeContrast contrast, Node* labels);

}  // namespace sna::segmentation::models
