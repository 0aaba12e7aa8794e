#include "sna/unwrapping/edges.hpp"

#include "sna/unwrapping/tile.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

constexpr int kBlurPasses = 3;

struct LocalGradient {
  float gradient, variance, regional;
};

// `consistency` is 0, or 1 to give the wrapped difference the best gain, whatever the gradient.
float compute_packed_votes(float difference, LocalGradient local, float weight, float consistency) {
  const float steepness = wrap_cycles(local.gradient - local.regional);
  const float gradient = local.regional + steepness;
  const float alias = gradient + (steepness > 0 ? -1.f : 1.f);
  const float alias_cost = tuning::kSteepnessCost * (1 - 2 * std::abs(steepness));
  const float precision = 0.5f / local.variance;
  const auto compute_gain = [&](float offset) {
    const float error = difference + offset - gradient, alias_error = difference + offset - alias;
    const float cost =
        std::min(error * error * precision, alias_error * alias_error * precision + alias_cost);
    return weight * std::max(1 - cost * (1 / tuning::kJumpCost), 0.f);
  };
  const float nearest = round_nearest(gradient - difference);
  const float nearest_gain = compute_gain(nearest) + 1e-4f * weight;
  const float gain_below = compute_gain(nearest - 1), gain_above = compute_gain(nearest + 1);
  const float other = nearest + (gain_below > gain_above ? -1.f : 1.f);
  const float other_gain = std::max(gain_below, gain_above);
  const float best = other_gain > nearest_gain ? other : nearest;
  const float offset = best + consistency * (round_nearest(-difference) - best);
  const float second = offset == best ? nearest + other - best : best;
  const float second_gain = std::min(nearest_gain, other_gain);
  const float min_gain = second_gain + consistency * tuning::kMinConsistentMargin * weight;
  return PixelVotes::pack(offset, second < offset,
                          std::max(std::max(nearest_gain, other_gain), min_gain), second_gain);
}

SNA_VECTORIZED void compute_tile_votes(const FilteredPhase& filtered, const Tile& tile,
                                       TileScratch& scratch, PhaseGrid& grid, std::size_t k) {
  const Lattice& lattice = grid.lattice();
  const Lattice::Step step = lattice.steps()[k];
  const float *const phase = filtered.phase.data(), *const next_phase = phase + step.offset;
  const Unorm8* const magnitude = filtered.magnitude.data();
  const Unorm8* const next_magnitude = magnitude + step.offset;
  scratch.reset(tile);
  float *const re = scratch.allocate(), *const im = scratch.allocate();
  float *const length = scratch.allocate(), *const temporary = scratch.allocate();
  tile.for_each_row(kBlurPasses, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    lattice.for_each_run(step, pixel, pixel + count, [&](std::size_t begin, std::size_t end) {
      for (std::size_t u = begin, i = index + begin - pixel; u < end; ++u, ++i) {
        length[i] = decode_unorm8(magnitude[u]) * decode_unorm8(next_magnitude[u]);
      }
      for (std::size_t u = begin, i = index + begin - pixel; u < end; ++u, ++i) {
        const Phasor rotation = make_phasor(next_phase[u] - phase[u]);
        re[i] = length[i] * rotation.re, im[i] = length[i] * rotation.im;
      }
    });
  });
  for (float* const plane : {re, im, length}) scratch.blur(plane, temporary, kBlurPasses);

  float regional[Tile::kColumns] = {}, is_consistent[Tile::kColumns] = {}, packed[Tile::kColumns];
  std::size_t y = tile.top;
  tile.for_each_row(0, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    for (std::size_t x = 0; y % kPatchWidth == 0 && x < count; x += kPatchWidth) {
      const Consistency consistency = filtered.consistency.at_pixel(tile.z, y, tile.left + x);
      std::fill_n(is_consistent + x, kPatchWidth, consistency != Consistency::inconsistent);
      if (step.delta[0]) continue;
      std::fill_n(regional + x, kPatchWidth,
                  filtered.gradients.estimate(tile.z, y / kPatchWidth,
                                              (tile.left + x) / kPatchWidth, step.delta[2]));
    }
    ++y;
    std::fill_n(packed, count, PhaseGrid::kMissing);
    lattice.for_each_run(step, pixel, pixel + count, [&](std::size_t, std::size_t end) {
      for (std::size_t x = 0; x < end - pixel; ++x) {
        const std::size_t u = pixel + x;
        const float min_magnitude = decode_unorm8(std::min(magnitude[u], next_magnitude[u]));
        temporary[x] = min_magnitude * min_magnitude;
      }
      for (std::size_t x = 0; x < end - pixel; ++x) {
        const std::size_t u = pixel + x, i = index + x;
        const float dispersion =
            1 - std::sqrt(re[i] * re[i] + im[i] * im[i]) / (length[i] + 1e-12f);
        const float variance =
            tuning::kMinGradientVariance + tuning::kDispersionFactor * dispersion;
        const LocalGradient local{compute_angle(re[i], im[i]), variance, regional[x]};
        const float votes =
            compute_packed_votes(next_phase[u] - phase[u], local, temporary[x], is_consistent[x]);
        packed[x] = temporary[x] > 0 ? votes : PhaseGrid::kMissing;
      }
    });
    std::copy_n(packed, count, grid.values(k) + pixel);
  });
}

}  // namespace

PhaseGrid compute_edge_votes(Context& context, const Lattice& lattice,
                             const FilteredPhase& filtered) {
  PhaseGrid grid(lattice);
  Tiles(lattice.extent()).for_each(context, [&](const Tile& tile, TileScratch& scratch) {
    for (std::size_t k = 0; k < lattice.steps().size(); ++k)
      call_throwing(compute_tile_votes, filtered, tile, scratch, grid, k);
  });
  return grid;
}

}  // namespace sna::unwrapping
