// The probability that the cycle offset between two adjacent pixels is zero, given their wrapped
// phase difference and coherence: Figure 8.2 of the thesis, after Carballo and Fieguth.
//
// The true difference is a gradient plus the noise of both pixels. If f is its density, the
// probability at a measured difference d is f(d) / sum over k of f(d + 2 pi k).
#pragma once

#include <array>

#include "sna/unwrapping/potts/signal.hpp"

namespace sna::unwrapping::potts {

class ZeroOffsetProbability {
 public:
  // The resolution of the table over [0, pi] and [0, 1].
  static constexpr int kPhaseSteps = 32, kCoherenceSteps = 32;

  explicit ZeroOffsetProbability(float nlooks);

  // Returns 0 for a difference of one cycle or more.
  float operator()(float difference, float coherence) const {
    const float x = std::min(std::abs(difference) * (kPhaseSteps / kPi), 2.f * kPhaseSteps);
    const auto& row = table_[int(coherence * kCoherenceSteps + 0.5f)];
    const int i = int(x);
    return row[i] + (x - float(i)) * (row[i + 1] - row[i]);
  }

 private:
  std::array<std::array<float, 2 * kPhaseSteps + 2>, kCoherenceSteps + 1> table_{};
};

}  // namespace sna::unwrapping::potts
