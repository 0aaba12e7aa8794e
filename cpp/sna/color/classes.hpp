// Prototype-based clustering of pixels: chapter 7 of Wesolkowski, "Stochastic Nested
// Aggregation for Images and Random Fields".
#pragma once

#include <optional>

#include "sna/color/maps.hpp"
#include "sna/color/prototypes.hpp"

namespace sna::color {

enum class PrototypeUpdate { fixed, mean, sample };

struct MrfOptions {
  std::optional<float> beta;  // By default, proportional to the mean unary cost.
  bool reliability;
  float saturation;  // The value at which a channel saturates.
  std::size_t sweep_count;
};

struct ClusterOptions {
  std::size_t class_count;  // Used if there are no initial prototypes.
  CenterRule center_rule;
  PrototypeUpdate update;
  std::optional<MrfOptions> mrf;  // If set, adds a pairwise cost between neighbors.
  std::uint64_t seed;
};

struct Classes {
  Buffer<Node> labels;
  Prototypes prototypes;
  std::optional<double> energy = {};  // Not set by region growing.
  float beta = 0;
};

// `image.lattice` must have connectivity 1, here and in `grow_regions`.
Classes cluster_pixels(Context& context, const MaskedImage& image, const Distance& distance,
                       Prototypes initial, const ClusterOptions& options);

// Algorithm 10: lowers the energy 7.6 of `classes` by annealing. With unit weights it is 7.2.
void anneal_classes(Context& context, const MaskedImage& image, const WeightedColors& colors,
                    const Distance& distance, const ClusterOptions& options, Classes& classes);

// Returns the median of a sample of `means`, each pixel's mean distance to its neighbors.
float estimate_median_distance(Context& context, const Buffer<float>& means,
                               std::span<const bool> mask);

}  // namespace sna::color
