// The tail of the normal distribution, in a form that vectorizes and never underflows.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace sna::color {

// ln x for a normal, positive x, to float precision.
inline float compute_log(float x) {
  // x = 2^exponent m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
  const std::int32_t bits = std::bit_cast<std::int32_t>(x), exponent = (bits - 0x3F3504F3) >> 23;
  const float m = std::bit_cast<float>(bits - exponent * (1 << 23));
  const float t = (m - 1) / (m + 1), tt = t * t;
  return float(exponent) * 0.69314718f + t * (2 + tt * (2.f / 3 + tt * (2.f / 5 + tt * (2.f / 7))));
}

// Returns -ln 2Q(c), the negative log of the two-sided tail probability. `squared` is c^2.
inline float compute_normal_tail_cost(float squared) {
  // With z = c / sqrt(2) and s = z / (2 + z) it is z^2 + ln(1 + z/2) + s P(s). P is a least-squares
  // fit at Chebyshev nodes, within 1e-6 for all z.
  constexpr float kFit[] = {0.0631387788f, -0.136781957f,  -0.0810258467f, 0.341300143f,
                            -0.12492496f,  0.00943960845f, -0.205215858f,  -0.160377975f,
                            0.303201941f,  1.25675853f};
  const float z = std::sqrt(squared / 2), s = z / (2 + z);
  float fit = 0;
  for (const float coefficient : kFit) fit = fit * s + coefficient;
  return squared / 2 + compute_log(1 + z / 2) + s * fit;
}

}  // namespace sna::color
