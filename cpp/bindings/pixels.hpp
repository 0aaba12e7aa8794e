// Conversion of NumPy images to Pixels, and of distance options to a Distance.
#pragma once

#include "bindings/common.hpp"
#include "sna/color/distance.hpp"

namespace sna::bindings {

// `image` is channels-last, in C order, and uint8, uint16 or float32. It must outlive the result.
Pixels make_pixels(const py::array& image, double data_range);

struct DistanceOptions {
  std::string kind;
  color::ImagingModel imaging;
};

inline color::Distance make_distance(const DistanceOptions& options, const Pixels& pixels) {
  return {options.kind, pixels.channels, options.imaging};
}

}  // namespace sna::bindings
