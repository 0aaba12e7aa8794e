#include "sna/unwrapping/residues.hpp"

#include <numeric>

#include "sna/unwrapping/angles.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// A multiple of kPatchWidth. Chunks of this many columns never share a patch.
constexpr std::size_t kRunLength = 512;
// A loop and a residue are counted in one integer, with a field of 16 bits each.
constexpr std::int32_t kResidueUnit = 1 << 16;

// Adds the loops at the first `count` pixels of `phase`, which extend by the two offsets.
SNA_VECTORIZED void add_loops(const float* phase, std::size_t first, std::size_t second,
                              std::size_t count, std::int32_t* __restrict counts) {
  const float *const b = phase + first, *const c = b + second, *const d = phase + second;
  for (std::size_t i = 0; i < count; ++i) {
    const float charge = round_nearest(b[i] - phase[i]) + round_nearest(c[i] - b[i]) +
                         round_nearest(d[i] - c[i]) + round_nearest(phase[i] - d[i]);
    counts[i] += (charge == charge ? 1 : 0) + (std::abs(charge) > 0.5f ? kResidueUnit : 0);
  }
}

// Replaces each patch by the sum over its neighborhood along the axis of `length` and `stride`.
void sum_neighbors(Context& context, PatchGrid<LoopCounts>& counts, std::size_t length,
                   std::size_t stride) {
  constexpr std::size_t kRadius = tuning::kResidueRadius;
  if (length == 1) return;
  Buffer<LoopCounts> sums(counts.values.size());
  context.for_each({sums.size()}, [&](std::size_t u) {
    const std::size_t position = Node(u) / Node(stride) % Node(length);
    const std::size_t last = u + std::min(kRadius, length - 1 - position) * stride;
    LoopCounts sum;
    for (std::size_t v = u - std::min(kRadius, position) * stride; v <= last; v += stride) {
      sum.loops += counts.values[v].loops, sum.residues += counts.values[v].residues;
    }
    sums[u] = sum;
  });
  counts.values = std::move(sums);
}

}  // namespace

PatchGrid<LoopCounts> count_residues(Context& context, const Lattice::Extent& extent,
                                     const float* phase, bool is_across_planes) {
  PatchGrid<LoopCounts> patches(context, extent);
  const std::size_t height = extent[1], width = extent[2], area = height * width;
  const std::size_t runs = Chunks{width, kRunLength}.count();
  const std::size_t grain = 8 * kRunLength / std::min(width, kRunLength);
  context.for_each({patches.depth * patches.rows * runs, grain}, [&](std::size_t task) {
    const std::size_t z = task / runs / patches.rows, left = task % runs * kRunLength;
    const std::size_t top = task / runs % patches.rows * kPatchWidth;
    const std::size_t count = std::min(kRunLength, width - left);
    const std::size_t inner_count = std::min(kRunLength, width - left - 1);
    const bool has_next_plane = is_across_planes && z + 1 < extent[0];
    std::int32_t counts[kRunLength];
    std::fill_n(counts, count, 0);
    for (std::size_t y = top; y < std::min(top + kPatchWidth, height); ++y) {
      const float* const row = phase + z * area + y * width + left;
      if (y + 1 < height) add_loops(row, 1, width, inner_count, counts);
      if (has_next_plane) add_loops(row, 1, area, inner_count, counts);
      if (has_next_plane && y + 1 < height) add_loops(row, width, area, count, counts);
    }
    for (std::size_t x = 0; x < count; x += kPatchWidth) {
      const auto sum = std::reduce(counts + x, counts + std::min(x + kPatchWidth, count));
      patches.at_pixel(z, top, left + x) = {std::uint16_t(sum), std::uint16_t(sum / kResidueUnit)};
    }
  });
  return patches;
}

ConsistencyMap map_consistency(Context& context, const Lattice::Extent& extent,
                               const float* phase) {
  PatchGrid<LoopCounts> counts = count_residues(context, extent, phase, true);
  ConsistencyMap map{{context, extent}, std::ranges::none_of(counts.values, &LoopCounts::residues)};
  if (map.is_residue_free) {
    std::size_t loop_count = 0;
    for (const LoopCounts patch : counts.values) loop_count += patch.loops;
    std::ranges::fill(map.values, loop_count >= tuning::kMinLoops ? Consistency::verified
                                                                  : Consistency::presumed);
    return map;
  }
  sum_neighbors(context, counts, counts.columns, 1);
  sum_neighbors(context, counts, counts.rows, counts.columns);
  sum_neighbors(context, counts, counts.depth, counts.rows * counts.columns);
  context.for_each({counts.values.size()}, [&](std::size_t u) {
    const auto [loops, residues] = counts.values[u];
    if (residues == 0 && loops >= tuning::kMinLoops) map.values[u] = Consistency::verified;
  });
  return map;
}

}  // namespace sna::unwrapping
