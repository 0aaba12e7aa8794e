#include "sna/unwrapping/interferogram.hpp"

#include "sna/unwrapping/angles.hpp"

namespace sna::unwrapping {
namespace {

SNA_VECTORIZED void convert_to_cycles(const Interferogram& igram, std::size_t first,
                                      std::size_t count, float* __restrict cycles) {
  constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();
  // x - x is 0, or NaN if x is not finite.
  if (igram.is_complex) {
    const float* const parts = igram.values + 2 * first;
    for (std::size_t i = 0; i < count; ++i) {
      const float re = parts[2 * i], im = parts[2 * i + 1];
      const float value = compute_angle(re, im) + (re - re) + (im - im);
      cycles[i] = ((re == 0) & (im == 0)) ? kMissing : value;
    }
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      const double value = igram.values[first + i] * (1 / kTau);
      cycles[i] = float(value - std::nearbyint(value));
    }
  }
  for (const auto map : {igram.coherence, igram.weights}) {
    if (map.empty()) continue;
    for (std::size_t i = 0; i < count; ++i) cycles[i] += map[first + i] - map[first + i];
  }
  if (igram.mask.empty()) return;
  const auto* const valid = reinterpret_cast<const unsigned char*>(igram.mask.data()) + first;
  for (std::size_t i = 0; i < count; ++i) cycles[i] = valid[i] ? cycles[i] : kMissing;
}

}  // namespace

void Interferogram::read_cycles(std::size_t first, std::size_t count, float* cycles) const {
  convert_to_cycles(*this, first, count, cycles);
}

OrientedInput::OrientedInput(Context& context, const Interferogram& igram,
                             std::optional<Orientation> requested)
    : phase(igram.size()), coherence(igram.coherence), weights(igram.weights) {
  context.for_each_chunk({igram.size()}, [&](Chunk chunk) {
    igram.read_cycles(chunk.begin, chunk.end - chunk.begin, &phase[chunk.begin]);
  });
  orientation =
      requested ? *requested : find_canonical_orientation(context, igram.extent, phase.data());
  if (orientation.is_identity()) return;
  phase = reorient(context, orientation, phase.data());
  if (!coherence.empty())
    coherence = coherence_copy_ = reorient(context, orientation, coherence.data());
  if (!weights.empty()) weights = weights_copy_ = reorient(context, orientation, weights.data());
}

}  // namespace sna::unwrapping
