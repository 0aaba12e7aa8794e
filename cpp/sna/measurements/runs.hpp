// Run-length encoding of a label image, from which objects are measured and outlined.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "sna/core/parallel.hpp"

namespace sna::measurements {

// A volume's (z, y, x) size. These limits keep the products of coordinates within 64 bits.
using Extent = std::array<std::int64_t, 3>;
inline constexpr std::int64_t kMaxSide = 1 << 29;
inline constexpr std::int64_t kMaxVolume = std::int64_t(1) << 52;

// The pixels [begin, end) of one row.
struct Run {
  std::int32_t z, y, begin, end;
};

// The runs of one object: at least one, in raster order, and not adjacent within a row.
using Runs = std::span<const Run>;

// Object i has the runs [offsets[i], offsets[i + 1]).
struct Objects {
  std::span<const Run> runs;
  std::span<const std::int64_t> offsets;

  std::size_t size() const { return offsets.size() - 1; }
  Runs operator[](std::size_t i) const {
    return runs.subspan(offsets[i], offsets[i + 1] - offsets[i]);
  }
  Chunks split() const { return {size(), std::clamp<std::size_t>(size() / 64, 1, 256)}; }
};

// Returns the maximal runs of equal nonzero labels, in raster order.
template <class Label>
std::vector<Run> find_runs(Context& context, const Label* labels, Extent extent) {
  const auto [depth, height, width] = extent;
  const Chunks rows{std::size_t(depth * height), std::size_t((1 << 17) / width + 1)};
  return context.collect_chunks(rows, [&, height = height, width = width](Chunk chunk) {
    std::vector<Run> runs;
    for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
      const Label* const values = labels + row * width;
      const auto z = std::int32_t(row / height), y = std::int32_t(row % height);
      for (std::int32_t x = 0; x < width;) {
        const std::int32_t begin = x;
        const Label label = values[x];
        while (++x < width && values[x] == label) {
        }
        if (label != 0) runs.push_back({z, y, begin, x});
      }
    }
    return runs;
  });
}

}  // namespace sna::measurements
