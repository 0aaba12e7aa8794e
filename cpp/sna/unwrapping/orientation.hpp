// The canonical orientation of an interferogram.
//
// Filter windows, cells and tie-breaking all follow the pixel order, and decide the cycles where
// the data are ambiguous. Every flip and transpose of a scene is therefore solved in the same
// orientation, which gives them identical results.
#pragma once

#include "sna/graph/grid.hpp"

namespace sna::unwrapping {

// Axis a of the oriented array is axis `axes[a]` of the source, reversed if `is_flipped[a]`.
struct Orientation {
  Lattice::Extent source_extent;
  std::array<int, 3> axes{0, 1, 2};
  std::array<bool, 3> is_flipped{};

  Lattice::Extent extent() const {
    return {source_extent[axes[0]], source_extent[axes[1]], source_extent[axes[2]]};
  }
  bool is_identity() const {
    return axes == std::array{0, 1, 2} && is_flipped == std::array<bool, 3>{};
  }
  Orientation inverted() const;
};

// Sorts the axes by increasing length, which suits the filter's tiles in the last two axes. The
// centroid of the phase differences sets the direction of each axis, and the order of equal ones.
// `phase` is in cycles, and NaN where missing.
Orientation find_canonical_orientation(Context& context, const Lattice::Extent& extent,
                                       const float* phase);

// Returns an oriented copy of `source`. T is float or Node.
template <class T>
Buffer<T> reorient(Context& context, const Orientation& orientation, const T* source);

}  // namespace sna::unwrapping
