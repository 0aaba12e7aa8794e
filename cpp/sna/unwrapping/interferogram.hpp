// A view of the caller's wrapped phase and reliability maps. A pixel is missing if its value,
// coherence or weight is not finite, if it is complex zero, or if it is outside the mask.
#pragma once

#include <optional>
#include <span>

#include "sna/unwrapping/orientation.hpp"

namespace sna::unwrapping {

struct Interferogram {
  Lattice::Extent extent;
  const float* values;  // Radians, or interleaved real and imaginary parts.
  bool is_complex;
  std::span<const float> coherence;  // Clipped to [0, 1]. Estimated if empty.
  std::span<const float> weights;    // Non-negative, in any unit. May be empty.
  std::span<const bool> mask;
  std::optional<double> nlooks;             // Estimated if absent.
  std::optional<float> weight_threshold{};  // Pixels with a lower weight are down-weighted.

  std::size_t size() const { return extent[0] * extent[1] * extent[2]; }

  // Writes the phase of `count` pixels in [-0.5, 0.5] cycles, or NaN if masked or missing.
  void read_cycles(std::size_t first, std::size_t count, float* cycles) const;
};

// The arrays of an interferogram in the orientation in which it is solved.
class OrientedInput {
 public:
  // Finds the canonical orientation if none is given. `igram` must outlive this object.
  OrientedInput(Context& context, const Interferogram& igram, std::optional<Orientation> requested);

  Orientation orientation;
  Buffer<float> phase;  // As written by `read_cycles`.
  std::span<const float> coherence, weights;

 private:
  Buffer<float> coherence_copy_, weights_copy_;
};

}  // namespace sna::unwrapping
