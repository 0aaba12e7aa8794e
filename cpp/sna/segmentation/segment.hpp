// Segmentation of an image with a Potts model.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sna/color/distance.hpp"
#include "sna/graph/grid.hpp"
#include "sna/hierarchy/tree.hpp"
#include "sna/potts/energy.hpp"

namespace sna::segmentation {

// An image, its color distance and its maps. Each span has a value for every pixel, or is empty.
struct SegmentInputs {
  Lattice lattice;
  Pixels pixels;
  color::Distance distance;
  std::span<const bool> mask;         // True where valid.
  std::span<const Node> regions;      // Superpixels, which are never split.
  std::span<const float> boundaries;  // Probabilities that replace the color distances.
  std::span<const float> beta_map;    // An edge's beta is scaled by its endpoints' mean.
};

enum class Model { edge, mean, mixed, histogram, pooled };
enum class Optimizer { dominant, icm, anneal, metropolis, hcf };

struct SegmentOptions {
  Model model;               // Only the edge model accepts `boundaries` and `beta_map`.
  std::vector<float> betas;  // Increasing; empty to estimate one from the image.
  Node min_size;
  Optimizer optimizer;
  std::vector<float> temperatures;  // One for each sweep of a level; empty for the default.
  Node n_labels;                    // 0 for no limit.
  bool relabel, nested, refine;
  std::uint64_t seed;
};

struct Segmentation {
  hierarchy::Tree tree;
  float beta;
};

Segmentation segment(Context& context, const SegmentInputs& inputs, SegmentOptions options);

// Runs the edge model on a region adjacency graph. `sizes` counts the pixels of each region.
hierarchy::Tree segment_graph(Context& context, const Csr<Boundary>& graph,
                              const Buffer<Node>& sizes, double internal_dissimilarity,
                              const SegmentOptions& options);

}  // namespace sna::segmentation
