// One value for each square patch of pixels in the planes of a lattice.
#pragma once

#include "sna/graph/grid.hpp"

namespace sna::unwrapping {

inline constexpr std::size_t kPatchWidth = 8;

template <class T>
struct PatchGrid {
  PatchGrid(Context& context, const Lattice::Extent& pixel_extent)
      : depth(pixel_extent[0]),
        rows((pixel_extent[1] + kPatchWidth - 1) / kPatchWidth),
        columns((pixel_extent[2] + kPatchWidth - 1) / kPatchWidth),
        values(context, depth * rows * columns, T{}) {}

  // The patch that contains a pixel. The next patches of its row follow it.
  T& at_pixel(std::size_t z, std::size_t y, std::size_t x) {
    return values[(z * rows + y / kPatchWidth) * columns + x / kPatchWidth];
  }
  const T& at_pixel(std::size_t z, std::size_t y, std::size_t x) const {
    return const_cast<PatchGrid*>(this)->at_pixel(z, y, x);
  }

  std::size_t depth, rows, columns;
  Buffer<T> values;
};

}  // namespace sna::unwrapping
