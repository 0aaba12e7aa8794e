// The appearance model's features of pixels and regions: color, texture and boundary strength.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>

#include "sna/color/lab.hpp"
#include "sna/graph/grid.hpp"

namespace sna::segmentation::appearance {

// A color is a lightness of about 0 to 100, then up to four chroma axes on the same scale.
inline constexpr std::size_t kColorAxes = 5, kTextureIndex = kColorAxes, kFeatures = kColorAxes + 1;
inline constexpr float kChromaGain = 3;  // The weight of chroma relative to lightness, near gray.
// The texture feature is kTextureGain * log(variation + kTextureFloor).
inline constexpr float kTextureGain = 18, kTextureFloor = 0.4f;
using FeatureVector = std::array<float, kFeatures>;

// Means over a region. A Boundary between regions sums the boundary strength as its dissimilarity.
struct RegionFeatures {
  float area, boundary_strength;
  FeatureVector mean;  // The color, then the logarithm of the local variation in lightness.

  RegionFeatures& operator+=(const RegionFeatures& other) {
    area += other.area;
    const float fraction = other.area / area;
    boundary_strength += fraction * (other.boundary_strength - boundary_strength);
    for (std::size_t c = 0; c < kFeatures; ++c) mean[c] += fraction * (other.mean[c] - mean[c]);
    return *this;
  }
};

inline float compute_squared_distance(const FeatureVector& a, const FeatureVector& b,
                                      std::size_t first = 0, std::size_t end = kFeatures) {
  float sum = 0;
  for (std::size_t c = first; c < end; ++c) sum += (a[c] - b[c]) * (a[c] - b[c]);
  return sum;
}

// Returns the squared distance between two colors, ignoring texture.
inline float compute_color_error(const FeatureVector& a, const FeatureVector& b) {
  return compute_squared_distance(a, b, 0, kColorAxes);
}

// Returns the natural logarithm of x > 0 to within 0.004, identically on every platform.
inline float approximate_log(float x) {
  const auto bits = std::bit_cast<std::int32_t>(x);
  const float mantissa = std::bit_cast<float>((bits & 0x7FFFFF) | 0x3F800000);
  return (float((bits >> 23) - 127) + (mantissa - 1) * (1.6932f - 0.3466f * mantissa)) * 0.693147f;
}

// The values that are mapped to 0 and 1. Others are extrapolated.
struct ValueRange {
  float low, high;

  float normalize(float value) const { return (value - low) * (1 / (high - low)); }
};

// Converts an image with any number of channels to colors.
struct ColorSource {
  Pixels pixels;
  // For each color axis, a weight for every channel and then an offset. Empty for sRGB.
  std::span<const float> axes;
  ValueRange srgb_range;               // Black and white.
  std::span<const ValueRange> limits;  // Each channel is clipped to its range. May be empty.

  std::size_t n_axes() const { return axes.empty() ? 3 : axes.size() / (pixels.channels + 1); }

  void read_channels(std::size_t first, std::size_t count, Planes<float> out) const {
    pixels.read(first, count, out);
    for (std::size_t c = 0; c < limits.size(); ++c) {
      float* const values = out[c];
      const auto [low, high] = limits[c];
      for (std::size_t i = 0; i < count; ++i) values[i] = std::min(high, std::max(low, values[i]));
    }
  }

  // `scratch` holds `count` pixels of every channel.
  void read(std::size_t first, std::size_t count, Planes<float> out, float* scratch) const {
    if (axes.empty()) {
      read_channels(first, count, out);
      const ValueRange range = srgb_range;
      for (std::size_t c = 0; c < out.channels; ++c) {
        float* const values = out[c];
        for (std::size_t i = 0; i < count; ++i) values[i] = range.normalize(values[i]);
      }
      color::convert_to_lab(out, count);
    } else {
      const Planes<float> channels{scratch, count, pixels.channels};
      read_channels(first, count, channels);
      for (std::size_t a = 0; a < out.channels; ++a) {
        const float* const weights = &axes[a * (pixels.channels + 1)];
        float* __restrict const axis = out[a];
        std::fill_n(axis, count, weights[pixels.channels]);
        for (std::size_t c = 0; c < pixels.channels; ++c) {
          for (std::size_t i = 0; i < count; ++i) axis[i] += weights[c] * channels[c][i];
        }
      }
    }
    // The weight of chroma decreases from kChromaGain as the chroma increases.
    constexpr float kKnee = 8, kLimit = 1e5f;
    for (std::size_t a = 0; a < out.channels; ++a) {
      float* const axis = out[a];
      for (std::size_t i = 0; i < count; ++i)
        axis[i] = std::min(kLimit, std::max(-kLimit, axis[i]));
      for (std::size_t i = 0; a && i < count; ++i) {
        axis[i] *= 2 * kChromaGain / (1 + std::sqrt(1 + std::abs(axis[i]) * (1 / kKnee)));
      }
    }
  }
};

}  // namespace sna::segmentation::appearance
