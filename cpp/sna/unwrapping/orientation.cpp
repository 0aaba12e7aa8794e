#include "sna/unwrapping/orientation.hpp"

#include <cstdint>

#include "sna/unwrapping/angles.hpp"

namespace sna::unwrapping {
namespace {

// First moments about the center, in half pixels. Integer sums are the same in any order, and wrap
// around instead of overflowing.
struct Moments {
  std::array<std::uint64_t, 3> sums{};
  void operator+=(const Moments& other) {
    for (int a = 0; a < 3; ++a) sums[a] += other.sums[a];
  }
};

// The mass and the first moment along x of up to kRunLength edges, which fit in 32 bits.
constexpr std::size_t kRunLength = 2048;
struct RunSums {
  std::uint32_t mass = 0, moment = 0;
};

// With an offset of 0, each valid pixel has a mass of 1, so that isolated pixels count too.
SNA_VECTORIZED RunSums sum_run(const float* phase, std::size_t offset, std::uint32_t count) {
  std::int32_t total = 0, moment = 0;
  const float* const next = phase + offset;
  for (std::int32_t i = 0; i < std::int32_t(count); ++i) {
    const float difference = std::abs(wrap_cycles(next[i] - phase[i]));
    const auto mass = std::int32_t(difference >= 0 ? 1 + 1021 * difference : 0);
    total += mass, moment += mass * i;
  }
  return {std::uint32_t(total), std::uint32_t(moment)};
}

Moments compute_moments(Context& context, const Lattice& lattice, const float* phase) {
  const auto& extent = lattice.extent();
  std::vector<Lattice::Step> steps = lattice.steps();
  steps.push_back({});
  return context.sum_chunks({lattice.size(), 1 << 15}, [&](Chunk chunk) {
    Moments moments;
    for (const Lattice::Step& step : steps) {
      lattice.for_each_run(step, chunk.begin, chunk.end, [&](std::size_t begin, std::size_t end) {
        for (std::size_t u = begin; u < end; u += kRunLength) {
          const RunSums run = sum_run(phase + u, step.offset, Node(std::min(end - u, kRunLength)));
          const Node row = Node(u) / Node(extent[2]), z = row / Node(extent[1]);
          const std::size_t position[] = {z, row - z * extent[1], u - row * extent[2]};
          for (int a = 0; a < 3; ++a) {
            moments.sums[a] += run.mass * (2 * position[a] + step.delta[a] + 1 - extent[a]);
          }
          moments.sums[2] += 2 * std::uint64_t{run.moment};
        }
      });
    }
    return moments;
  });
}

// A transpose goes through blocks of this side, so that both arrays are accessed along their rows.
constexpr std::ptrdiff_t kBlockSide = 64;

}  // namespace

Orientation Orientation::inverted() const {
  Orientation inverse{extent()};
  for (int a = 0; a < 3; ++a)
    inverse.axes[axes[a]] = a, inverse.is_flipped[axes[a]] = is_flipped[a];
  return inverse;
}

Orientation find_canonical_orientation(Context& context, const Lattice::Extent& extent,
                                       const float* phase) {
  const auto sums = compute_moments(context, Lattice(extent, {1, 1, 1}, 1), phase).sums;
  Orientation orientation{extent};
  std::ranges::stable_sort(orientation.axes, {}, [&](int a) {
    return std::pair{extent[a], std::min(sums[a], 0 - sums[a])};
  });
  for (int a = 0; a < 3; ++a)
    orientation.is_flipped[a] = std::int64_t(sums[orientation.axes[a]]) < 0;
  return orientation;
}

template <class T>
Buffer<T> reorient(Context& context, const Orientation& orientation, const T* source) {
  const Lattice::Extent extent = orientation.extent(), &from = orientation.source_extent;
  const std::size_t source_strides[] = {from[1] * from[2], from[2], 1};
  const std::size_t target_strides[] = {extent[1] * extent[2], extent[2]};
  std::ptrdiff_t strides[3];
  for (int a = 0; a < 3; ++a) {
    strides[a] = std::ptrdiff_t(source_strides[orientation.axes[a]]);
    if (!orientation.is_flipped[a]) continue;
    source += strides[a] * std::ptrdiff_t(extent[a] - 1);
    strides[a] = -strides[a];
  }
  // Blocks span the last axis and `inner`, which is the source's last axis if those differ.
  const int inner = orientation.axes[0] == 2 && extent[0] > 1 ? 0 : 1, outer = 1 - inner;
  const std::size_t bands = Chunks{extent[inner], kBlockSide}.count();
  const std::size_t blocks = Chunks{extent[2], kBlockSide}.count();
  Buffer<T> result(extent[0] * target_strides[0]);
  context.for_each({extent[outer] * bands * blocks, 16}, [&](std::size_t block) {
    const std::ptrdiff_t plane = block / blocks / bands, top = block / blocks % bands * kBlockSide;
    const std::ptrdiff_t left = block % blocks * kBlockSide, row_step = strides[inner],
                         step = strides[2];
    const auto rows = std::min(kBlockSide, std::ptrdiff_t(extent[inner]) - top);
    const auto columns = std::min(kBlockSide, std::ptrdiff_t(extent[2]) - left);
    const T* const in = source + plane * strides[outer] + top * row_step + left * step;
    T* out = &result[plane * target_strides[outer] + top * target_strides[inner] + left];
    if (std::abs(step) == 1) {
      for (std::ptrdiff_t y = 0; y < rows; ++y, out += target_strides[inner]) {
        const T* const row = in + y * row_step;
        step > 0 ? std::copy_n(row, columns, out)
                 : std::reverse_copy(row - columns + 1, row + 1, out);
      }
      return;
    }
    T transposed[kBlockSide][kBlockSide + 8];
    for (std::ptrdiff_t x = 0; x < columns; ++x) {
      for (std::ptrdiff_t y = 0; y < rows; ++y) transposed[y][x] = in[x * step + y * row_step];
    }
    for (std::ptrdiff_t y = 0; y < rows; ++y, out += target_strides[inner]) {
      std::copy_n(transposed[y], columns, out);
    }
  });
  return result;
}

template Buffer<float> reorient(Context&, const Orientation&, const float*);
template Buffer<Node> reorient(Context&, const Orientation&, const Node*);

}  // namespace sna::unwrapping
