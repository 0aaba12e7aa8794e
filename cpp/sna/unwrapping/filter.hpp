// Adaptive filtering of an interferogram: filtered phase, magnitude and regional gradients.
#pragma once

#include <array>
#include <cstdint>

#include "sna/unwrapping/angles.hpp"
#include "sna/unwrapping/interferogram.hpp"
#include "sna/unwrapping/residues.hpp"

namespace sna::unwrapping {

// A value in [0, 1] in one byte. 0 is reserved for missing pixels.
using Unorm8 = std::uint8_t;
inline float decode_unorm8(Unorm8 value) { return float(value) * (1.f / 255); }
inline void decode_unorm8(const Unorm8* __restrict values, std::size_t count,
                          float* __restrict out) {
  for (std::size_t i = 0; i < count; ++i) out[i] = decode_unorm8(values[i]);
}

// The phase gradient along y and x in each patch, as a sum of phasors.
struct RegionalGradients : PatchGrid<std::array<Phasor, 2>> {
  // Returns the gradient over 3 x 3 patches, in cycles per pixel. `axis` is 0 for y and 1 for x.
  float estimate(std::size_t z, std::size_t row, std::size_t column, int axis) const;
};

// The sum of 1 - cos(difference - mean difference) over the in-plane edges of the observed phase.
struct Dispersion {
  float sum = 0, edge_count = 0;
};

struct FilteredPhase {
  Buffer<float> phase;  // In cycles from -0.5 to 0.5; 0 where a pixel is missing.
  // The mean resultant length of a pixel's phase noise, which is its expected cosine.
  Buffer<Unorm8> weight;
  // The magnitude of the filtered, weighted phasor: the weight times the local phase consistency.
  Buffer<Unorm8> magnitude;
  RegionalGradients gradients;
  PatchGrid<Dispersion> dispersion;
  ConsistencyMap consistency;  // `phase` is the observed phase where that is consistent.
  double nlooks;
};

// Returns one fifth of the typical positive weight, which excludes the background.
float estimate_weight_threshold(Context& context, const Interferogram& igram);

// `oriented` holds the arrays of `igram`.
FilteredPhase filter_phase(Context& context, const Interferogram& igram,
                           const OrientedInput& oriented);

}  // namespace sna::unwrapping
