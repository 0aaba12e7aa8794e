// Cache-sized tiles of the planes of a lattice, each with a halo.
//
// The values of a tile are in one flat array, so a stencil is a single loop with offsets of 1 and
// `stride`. Wraparound at the ends of rows corrupts only the outer part of the halo.
#pragma once

#include <vector>

#include "sna/graph/grid.hpp"

namespace sna::unwrapping {

struct Tile {
  static constexpr std::size_t kHalo = 8, kRows = 96, kColumns = 120;

  Lattice::Extent extent;
  std::size_t z, top, left, rows, columns;  // Of the core, without the halo.

  // Both include the halo, and are multiples of kHalo.
  std::size_t stride() const { return (columns + 3 * kHalo - 1) / kHalo * kHalo; }
  std::size_t height() const { return (rows + 3 * kHalo - 1) / kHalo * kHalo; }
  std::size_t size() const { return stride() * height(); }

  // Calls visit(tile index, pixel index, count) for each image row within `radius` of the core.
  template <class Visit>
  void for_each_row(std::size_t radius, Visit&& visit) const {
    const std::size_t first = left - std::min(left, radius);
    const std::size_t count = std::min(left + columns + radius, extent[2]) - first;
    for (std::size_t y = top - std::min(top, radius); y < std::min(top + rows + radius, extent[1]);
         ++y) {
      visit((y + kHalo - top) * stride() + first + kHalo - left,
            (z * extent[1] + y) * extent[2] + first, count);
    }
  }
};

// One worker's scratch planes of the size of a tile, each padded with a row of zeros at both ends.
class TileScratch {
 public:
  void reset(const Tile& tile) { stride_ = tile.stride(), size_ = tile.size(), n_used_ = 0; }

  // Returns a zeroed plane, which is valid until the next `reset`.
  float* allocate() {
    if (n_used_ == planes_.size()) planes_.emplace_back();
    planes_[n_used_].assign(size_ + 2 * stride_, 0);
    return planes_[n_used_++].data() + stride_;
  }

  // Each pass is a 3 by 3 binomial kernel.
  void blur(float* __restrict values, float* __restrict temporary, int passes) const {
    const float *const above = values - stride_, *const below = values + stride_;
    for (int pass = 0; pass < passes; ++pass) {
      for (std::size_t i = 0; i < size_; ++i) temporary[i] = above[i] + below[i] + 2 * values[i];
      for (std::ptrdiff_t i = 0; i < std::ptrdiff_t(size_); ++i) {
        values[i] = (temporary[i - 1] + temporary[i + 1] + 2 * temporary[i]) * 0.0625f;
      }
    }
  }

 private:
  std::vector<std::vector<float>> planes_;
  std::size_t stride_ = 0, size_ = 0, n_used_ = 0;
};

class Tiles {
 public:
  explicit Tiles(const Lattice::Extent& extent)
      : extent_(extent),
        row_chunks_{extent[1], Tile::kRows},
        column_chunks_{extent[2], Tile::kColumns} {}

  std::size_t count() const { return extent_[0] * row_chunks_.count() * column_chunks_.count(); }

  Tile operator[](std::size_t index) const {
    const std::size_t tile_row = index / column_chunks_.count();
    const std::size_t top = tile_row % row_chunks_.count() * row_chunks_.grain;
    const std::size_t left = index % column_chunks_.count() * column_chunks_.grain;
    return {extent_,
            tile_row / row_chunks_.count(),
            top,
            left,
            std::min(row_chunks_.grain, row_chunks_.size - top),
            std::min(column_chunks_.grain, column_chunks_.size - left)};
  }

  // Calls body(tile, scratch) for each tile.
  template <class Body>
  void for_each(Context& context, Body&& body) const {
    std::vector<TileScratch> scratch(context.thread_count());
    context.for_each_chunk({count(), 1}, [&](Chunk chunk) {
      const Tile tile = (*this)[chunk.index];
      TileScratch local = std::move(scratch[chunk.worker]);
      local.reset(tile);
      body(tile, local);
      scratch[chunk.worker] = std::move(local);
      if (chunk.worker == 0) context.report_progress(double(chunk.index) / double(count()));
    });
  }

 private:
  Lattice::Extent extent_;
  Chunks row_chunks_, column_chunks_;
};

}  // namespace sna::unwrapping
