#include "sna/unwrapping/correlated_noise.hpp"

#include <numeric>

#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

struct PatchSums {
  double loss = 0, gain = 0;  // Of the solved offsets, relative to the best; and of the best.
  double dispersion = 0, edge_count = 0;

  PatchSums operator+(const PatchSums& b) const {
    return {loss + b.loss, gain + b.gain, dispersion + b.dispersion, edge_count + b.edge_count};
  }
  PatchSums operator-(const PatchSums& b) const {
    return {loss - b.loss, gain - b.gain, dispersion - b.dispersion, edge_count - b.edge_count};
  }
  // The tolerance absorbs the rounding errors of a summed-area table.
  bool is_frustrated(double ratio) const {
    return loss * edge_count > ratio * gain * dispersion + 1e-3;
  }
};

// Sums over the squares of one plane of patches, from a summed-area table.
template <class T>
class SquareSums {
 public:
  // get_value(index) takes the index of a patch in its plane.
  template <class GetValue>
  SquareSums(std::size_t rows, std::size_t columns, GetValue get_value)
      : rows_(int(rows)), columns_(int(columns)), table_((rows + 1) * (columns + 1)) {
    for (std::size_t y = 0; y < rows; ++y) {
      T sum{};
      for (std::size_t x = 0, i = y * (columns + 1) + 1; x < columns; ++x, ++i) {
        sum = sum + get_value(y * columns + x);
        table_[i + columns + 1] = table_[i] + sum;
      }
    }
  }

  // The square with this top left patch, clipped to the plane.
  T sum(int top, int left, int side) const {
    const auto get_row = [&](int y) {
      return &table_[std::size_t(std::clamp(y, 0, rows_)) * (columns_ + 1)];
    };
    const T *const first = get_row(top), *const last = get_row(top + side);
    const int begin = std::clamp(left, 0, columns_), end = std::clamp(left + side, 0, columns_);
    return last[end] - last[begin] - (first[end] - first[begin]);
  }

  // The square centered on a patch, shifted into the plane as far as it fits.
  T sum_around(int y, int x, int side) const {
    return sum(std::max(std::min(y - side / 2, rows_ - side), 0),
               std::max(std::min(x - side / 2, columns_ - side), 0), side);
  }

 private:
  int rows_, columns_;
  std::vector<T> table_;
};

// Adds the loss and the best gain of `count` edges that lead `offset` pixels forward.
SNA_VECTORIZED void add_edge_losses(const float* packed, const Cycles* cycles, std::size_t offset,
                                    std::size_t count, float* __restrict losses,
                                    float* __restrict gains) {
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<std::uint32_t>(packed[i] == packed[i] ? packed[i] : 0.f);
    const Cycles error = cycles[i + offset] - cycles[i] - PixelVotes::get_offset(bits);
    const float gain = PixelVotes::get_gain(bits), second_gain = PixelVotes::get_second_gain(bits);
    const float remaining_gain =
        error == PixelVotes::get_second_direction(bits) ? second_gain : 0.f;
    losses[i] += error == 0 ? 0.f : gain - remaining_gain;
    gains[i] += gain;
  }
}

PatchGrid<PatchSums> sum_patches(Context& context, const FilteredPhase& filtered,
                                 const PhaseGrid& grid, const Cycles* cycles) {
  const Lattice& lattice = grid.lattice();
  const std::size_t height = lattice.extent()[1], width = lattice.extent()[2];
  PatchGrid<PatchSums> patches(context, lattice.extent());
  context.for_each_chunk({patches.depth * patches.rows, 1 + 4096 / width}, [&](Chunk chunk) {
    const std::size_t padded_width = patches.columns * kPatchWidth;
    std::vector<float> sums;
    for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
      sums.assign(2 * padded_width, 0);
      float *const losses = sums.data(), *const gains = losses + padded_width;
      const std::size_t top = row % patches.rows * kPatchWidth;
      const std::size_t first = (row / patches.rows * height + top) * width;
      const std::size_t last = first + std::min(kPatchWidth, height - top) * width;
      for (std::size_t k = 0; k < lattice.steps().size(); ++k) {
        const Lattice::Step& step = lattice.steps()[k];
        lattice.for_each_run(step, first, last, [&](std::size_t begin, std::size_t end) {
          add_edge_losses(grid.values(k) + begin, cycles + begin, step.offset, end - begin, losses,
                          gains);
        });
      }
      for (std::size_t x = 0, u = row * patches.columns; x < width; x += kPatchWidth, ++u) {
        const Dispersion dispersion = filtered.dispersion.values[u];
        patches.values[u] = {std::reduce(losses + x, losses + x + kPatchWidth),
                             std::reduce(gains + x, gains + x + kPatchWidth), dispersion.sum,
                             dispersion.edge_count};
      }
    }
  });
  return patches;
}

// Marks the patches of one plane that are noise at `scale`.
void mark_noise(Context& context, Chunk chunk, const PatchSums* patches,
                const SquareSums<PatchSums>& sums, int rows, int columns, tuning::NoiseScale scale,
                std::uint8_t* is_noise) {
  constexpr double kPatchEdges = 2 * kPatchWidth * kPatchWidth;
  const int side = scale.side, window = 4 * side + 1, clear_side = scale.clear_side;
  const double min_edge_count = tuning::kMinNoiseSquares * side * side * kPatchEdges;
  if (sums.sum(0, 0, std::max(rows, columns)).edge_count < min_edge_count) return;
  const auto tabulate = [&](auto get_value) {
    return SquareSums<double>(rows, columns, [&, y = 0, x = -1](std::size_t u) mutable {
      context.tick(chunk, u);
      if (++x == columns) x = 0, ++y;
      return double(get_value(y, x, u));
    });
  };
  const auto frustrated = tabulate([&](int y, int x, std::size_t u) {
    const PatchSums square = sums.sum(y - side / 2, x - side / 2, side);
    const bool is_smooth = square.dispersion < scale.max_dispersion * square.edge_count;
    return is_smooth && square.is_frustrated(tuning::kNoiseFrustration) ? patches[u].edge_count : 0;
  });
  std::vector<std::pair<int, int>> candidates;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; ++x) {
      const double count = frustrated.sum_around(y, x, window);
      if (2 * count < min_edge_count) continue;
      if (2 * count > sums.sum_around(y, x, window).edge_count) candidates.emplace_back(y, x);
    }
  }
  if (candidates.empty()) return;
  // A larger square without frustration is an island of signal.
  const auto clear = tabulate([&](int y, int x, std::size_t) {
    const PatchSums square = sums.sum(y, x, clear_side);
    return square.edge_count > 0.9 * kPatchEdges * clear_side * clear_side &&
           !square.is_frustrated(tuning::kClearFrustration);
  });
  for (const auto& [y, x] : candidates) {
    is_noise[std::size_t(y) * columns + x] |=
        clear.sum(y - clear_side + 1, x - clear_side + 1, clear_side) == 0;
  }
}

}  // namespace

PatchGrid<std::uint8_t> find_correlated_noise(Context& context, const FilteredPhase& filtered,
                                              const PhaseGrid& grid, const Cycles* cycles) {
  PatchGrid<std::uint8_t> is_noise(context, grid.lattice().extent());
  if (filtered.consistency.is_residue_free) return is_noise;
  const PatchGrid<PatchSums> patches = sum_patches(context, filtered, grid, cycles);
  const std::size_t rows = patches.rows, columns = patches.columns, area = rows * columns;
  context.for_each_chunk({patches.depth, 1}, [&](Chunk chunk) {
    const std::size_t z = chunk.index;
    const PatchSums* const plane = &patches.values[z * area];
    const SquareSums<PatchSums> sums(rows, columns, [&](std::size_t u) { return plane[u]; });
    for (const tuning::NoiseScale scale : tuning::kNoiseScales) {
      mark_noise(context, chunk, plane, sums, int(rows), int(columns), scale,
                 &is_noise.values[z * area]);
    }
  });
  return is_noise;
}

}  // namespace sna::unwrapping
