// Trigonometric functions of angles in cycles, in a form that the compiler can vectorize.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sna::unwrapping {

inline constexpr double kTau = 2 * std::numbers::pi;

// Rounds to the nearest integer, for |x| < 2^22.
inline float round_nearest(float x) { return (x + 0x1.8p23f) - 0x1.8p23f; }
inline float wrap_cycles(float cycles) { return cycles - round_nearest(cycles); }

struct Phasor {
  float re = 0, im = 0;
};

// Accurate to 2e-4, from the Taylor series of the half angle.
inline Phasor make_phasor(float cycles) {
  const float h = std::numbers::pi_v<float> * wrap_cycles(cycles), q = h * h;
  const float sine = h * (1 - q * (1.f / 6 - q * (1.f / 120 - q * (1.f / 5040 - q / 362880))));
  const float cosine = 1 - q * (0.5f - q * (1.f / 24 - q * (1.f / 720 - q * (1.f / 40320))));
  return {1 - 2 * sine * sine, 2 * sine * cosine};
}

// Accurate to float precision, and 0 at the origin. The polynomial is 4.4.49 of Abramowitz and
// Stegun, "Handbook of Mathematical Functions".
inline float compute_angle(float re, float im) {
  const float x = std::abs(re), y = std::abs(im), larger = x < y ? y : x;
  const float t = (x < y ? x : y) / (larger > 0 ? larger : 1), q = t * t;
  float sum = 0.0028662257f;
  sum = ((sum * q - 0.0161657367f) * q + 0.0429096138f) * q - 0.0752896400f;
  sum = ((sum * q + 0.1065626393f) * q - 0.1420889944f) * q + 0.1999355085f;
  float cycles = ((sum * q - 0.3333314528f) * q + 1) * t * float(1 / kTau);
  cycles = x < y ? 0.25f - cycles : cycles;
  cycles = re < 0 ? 0.5f - cycles : cycles;
  return std::copysign(cycles, im);
}

}  // namespace sna::unwrapping
