// sRGB to CIELAB under D65, in loops that vectorize.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "sna/core/pixels.hpp"

namespace sna::color {

// x^(-1/n) for positive x, to float precision: an estimate from the exponent bits, then Newton
// steps.
template <int n>
float approximate_inverse_root(float x) {
  constexpr float kOne = 0x3F7A0000;  // Just below the bits of 1, to center the initial error.
  float root = std::bit_cast<float>(
      std::int32_t(kOne * (1 + 1.f / n) - float(std::bit_cast<std::int32_t>(x)) * (1.f / n)));
  for (int step = 0; step < 3; ++step) {
    float product = x * (1.f / n);
    for (int i = 0; i < n; ++i) product *= root;
    root *= (1 + 1.f / n) - product;
  }
  return root;
}

inline float decode_srgb(float value) {
  const float x = (value + 0.055f) * (1 / 1.055f),
              power = x * approximate_inverse_root<5>(x);  // x^0.8
  return value > 0.04045f ? power * power * power : value * (1 / 12.92f);
}

inline float apply_lab_curve(float t) {
  const float root = approximate_inverse_root<3>(t);
  return t > 0.008856f ? t * root * root : 7.787f * t + 16.f / 116;
}

// In place. A single channel is treated as gray and converted to L.
inline void convert_to_lab(Planes<float> colors, std::size_t count) {
  for (std::size_t c = 0; c < colors.channels; ++c) {
    float* const values = colors[c];
    for (std::size_t i = 0; i < count; ++i) values[i] = decode_srgb(values[i]);
  }
  float* const first = colors[0];
  if (colors.channels == 1) {
    for (std::size_t i = 0; i < count; ++i) first[i] = 116 * apply_lab_curve(first[i]) - 16;
    return;
  }
  float *const second = colors[1], *const third = colors[2];
  for (std::size_t i = 0; i < count; ++i) {
    const float r = first[i], g = second[i], b = third[i];
    // The rows of the sRGB to XYZ matrix, each divided by the white point's value.
    const float x = apply_lab_curve(0.433950f * r + 0.376210f * g + 0.189840f * b);
    const float y = apply_lab_curve(0.212671f * r + 0.715160f * g + 0.072169f * b);
    const float z = apply_lab_curve(0.017757f * r + 0.109468f * g + 0.872775f * b);
    first[i] = 116 * y - 16;
    second[i] = 500 * (x - y);
    third[i] = 200 * (y - z);
  }
}

// The inverse of `convert_to_lab`, for one color.
inline void convert_from_lab(float* color, std::size_t channels) {
  constexpr float kToLinear[3][3] = {{3.0799354f, -1.5371115f, -0.5428239f},
                                     {-0.9212337f, 1.8759761f, 0.0452576f},
                                     {0.0528833f, -0.2040215f, 1.1511382f}};
  const float y = (color[0] + 16) / 116;
  float xyz[3] = {y, y, y};
  if (channels == 3) xyz[0] += color[1] / 500, xyz[2] -= color[2] / 200;
  for (float& t : xyz) t = t > 0.206893f ? t * t * t : (t - 16.f / 116) / 7.787f;
  for (std::size_t c = 0; c < channels; ++c) {
    const float linear =
        kToLinear[c][0] * xyz[0] + kToLinear[c][1] * xyz[1] + kToLinear[c][2] * xyz[2];
    color[c] = linear > 0.0031308f ? 1.055f * std::pow(linear, 1 / 2.4f) - 0.055f : 12.92f * linear;
  }
}

}  // namespace sna::color
