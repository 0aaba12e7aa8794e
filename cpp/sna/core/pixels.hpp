// Type-erased read access to an image, so that the engine is not instantiated for each dtype.
#pragma once

#include <cstddef>
#include <functional>

namespace sna {

// Planar colors, the layout that vectorizes: channel c of color i is data[c * stride + i].
template <class T>
struct Planes {
  T* data;
  std::size_t stride, channels;

  T* operator[](std::size_t channel) const { return data + channel * stride; }
  Planes offset_by(std::size_t first) const { return {data + first, stride, channels}; }
  operator Planes<const T>() const { return {data, stride, channels}; }
};

struct Pixels {
  std::size_t size, channels;
  // Writes pixels [first, first + count) to `out`, scaled so that white is 1.
  std::function<void(std::size_t first, std::size_t count, Planes<float> out)> read;
};

}  // namespace sna
