// Statistics of the pixel values of each object.
#pragma once

#include <cmath>
#include <limits>

#include "sna/core/buffer.hpp"
#include "sna/measurements/runs.hpp"

namespace sna::measurements {

// Only finite values count. `squared_deviation` is the sum of (value - mean)².
struct Intensity {
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double count = 0, sum = 0, squared_deviation = 0, min = kInfinity, max = -kInfinity;
};

template <class Value, class Body>
void for_each_finite_value(Runs runs, const Value* plane,
                           const std::array<std::ptrdiff_t, 4>& strides, Body body) {
  for (const Run& run : runs) {
    const Value* const row = plane + run.z * strides[0] + run.y * strides[1];
    for (std::ptrdiff_t x = run.begin; x < run.end; ++x) {
      const Value value = row[x * strides[2]];
      if (std::is_integral_v<Value> || std::isfinite(value)) body(double(value));
    }
  }
}

// Returns a row of `channels` records for each object. `strides` are in elements, along
// (z, y, x, channel).
template <class Value>
Buffer<Intensity> compute_intensities(Context& context, Objects objects, const Value* values,
                                      std::array<std::ptrdiff_t, 4> strides, std::size_t channels) {
  Buffer<Intensity> intensities(objects.size() * channels);
  context.for_each(objects.split(), [&](std::size_t object) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const Value* const plane = values + std::ptrdiff_t(channel) * strides[3];
      Intensity result;
      for_each_finite_value(objects[object], plane, strides, [&](double value) {
        ++result.count;
        result.sum += value;
        result.min = std::min(result.min, value);
        result.max = std::max(result.max, value);
      });
      // A second pass avoids the cancellation in a sum of squares.
      const double mean = result.sum / std::max(result.count, 1.0);
      for_each_finite_value(objects[object], plane, strides, [&](double value) {
        result.squared_deviation += (value - mean) * (value - mean);
      });
      intensities[object * channels + channel] = result;
    }
  });
  return intensities;
}

}  // namespace sna::measurements
