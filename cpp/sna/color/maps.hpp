// Per-pixel distance maps. `mask` is true at valid pixels, or empty. Masked pixels are NaN.
#pragma once

#include <span>

#include "sna/color/distance.hpp"
#include "sna/graph/grid.hpp"

namespace sna::color {

struct MaskedImage {
  Lattice lattice;
  Pixels pixels;
  std::span<const bool> mask;  // True where valid, or empty.
};

// Compares each pixel of `a` with the same pixel of `b`, which is broadcast if its size is 1.
Buffer<float> compute_distances(Context& context, const Pixels& a, const Pixels& b,
                                std::span<const bool> mask, const Distance& distance);

enum class Reduction { max, mean };

// Reduces the distances from each pixel to its valid neighbors. The result is 0 if it has none.
Buffer<float> compute_neighbor_distances(Context& context, const MaskedImage& image,
                                         const Distance& distance, Reduction reduction);

}  // namespace sna::color
