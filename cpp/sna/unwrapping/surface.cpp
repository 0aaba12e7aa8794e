#include "sna/unwrapping/surface.hpp"

#include "sna/unwrapping/tile.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// Over-relaxation and momentum, with which one sweep has the effect of several.
constexpr float kOverRelaxation = 1.2f, kMomentum = 0.75f;
// A data weight that exceeds any stiffness by far.
constexpr float kFixedWeight = 1e15f;

// A tile of the unwrapped, filtered surface. Missing pixels have zero magnitude, and NaN observed.
struct SurfaceTile {
  std::ptrdiff_t stride, size;
  float *height, *magnitude, *observed;
};

SurfaceTile read_surface_tile(const OrientedInput& igram, const FilteredPhase& filtered,
                              const Cycles* cycles, const Tile& tile, TileScratch& scratch) {
  const SurfaceTile surface{std::ptrdiff_t(tile.stride()), std::ptrdiff_t(tile.size()),
                            scratch.allocate(), scratch.allocate(), scratch.allocate()};
  tile.for_each_row(Tile::kHalo, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    std::copy_n(&igram.phase[pixel], count, surface.observed + index);
    for (std::size_t i = 0; i < count; ++i) {
      surface.height[index + i] = filtered.phase[pixel + i] + float(cycles[pixel + i]);
    }
    decode_unorm8(&filtered.magnitude[pixel], count, surface.magnitude + index);
  });
  // The last pixel of a row precedes the first of the next in memory, and must not be its neighbor.
  for (std::ptrdiff_t i = surface.stride - 1; i < surface.size; i += surface.stride)
    surface.magnitude[i] = 0;
  return surface;
}

// Returns height[i + step] - height[i] where both pixels are valid, and 0 elsewhere.
float* compute_differences(const SurfaceTile& surface, std::ptrdiff_t step, TileScratch& scratch) {
  float* __restrict const result = scratch.allocate();
  const float *const height = surface.height, *const magnitude = surface.magnitude;
  for (std::ptrdiff_t i = 0; i < surface.size; ++i) {
    const float difference = height[i + step] - height[i];
    result[i] = magnitude[i] * magnitude[i + step] > 0 ? difference : 0;
  }
  return result;
}

class Membrane {
 public:
  Membrane(const SurfaceTile& surface, TileScratch& scratch)
      : surface_(surface), scratch_(scratch) {}

  // Steep terrain decorrelates, so the stiffness is low where the coherence is low or the residual
  // from the filtered surface is large. Overwrites `coherence` and `differences`.
  void assemble_system(float* __restrict coherence, const float* __restrict weight,
                       float* const differences[2]) {
    const auto [stride, size, height, magnitude, observed] = surface_;
    float* __restrict const local_mean = scratch_.allocate();
    float* __restrict const validity = scratch_.allocate();
    float* __restrict const squared_residual = scratch_.allocate();
    float* const temporary = scratch_.allocate();
    for (std::ptrdiff_t i = 0; i < size; ++i) {
      const float residual = wrap_cycles(observed[i] - height[i]), raw = coherence[i];
      squared_residual[i] = magnitude[i] > 0 ? residual * residual : 0;
      local_mean[i] = coherence[i] = magnitude[i] > 0 ? std::clamp(raw, 0.01f, 1.f) : 0;
      validity[i] = magnitude[i] > 0;
    }
    for (float* const plane : {local_mean, validity, squared_residual})
      scratch_.blur(plane, temporary, 1);
    float* __restrict const pixel_stiffness = coherence;
    for (std::ptrdiff_t i = 0; i < size; ++i) {
      local_mean[i] /= validity[i] + 1e-9f;
      const float variance = squared_residual[i] + tuning::kMinSquaredResidual;
      pixel_stiffness[i] *=
          local_mean[i] * std::sqrt(local_mean[i] / variance) / (weight[i] + 1e-9f);
    }

    float* __restrict const steepness = scratch_.allocate();
    for (int axis = 0; axis < 2; ++axis) {
      const std::ptrdiff_t step = axis ? 1 : stride;
      float* __restrict const gradient = validity, * __restrict const force = differences[axis];
      float* __restrict const stiffness = stiffness_[axis] = scratch_.allocate();
      for (std::ptrdiff_t i = 0; i < size; ++i) gradient[i] = std::clamp(force[i], -0.5f, 0.5f);
      scratch_.blur(gradient, temporary, 3);
      for (std::ptrdiff_t i = 0; i < size; ++i) {
        steepness[i] += std::abs(gradient[i]);
        stiffness[i] = pixel_stiffness[i] * pixel_stiffness[i + step];
        force[i] = stiffness[i] * (force[i] - tuning::kRestGradientFraction * gradient[i]);
      }
      for (std::ptrdiff_t i = 0; i < size; ++i) load_[i] += force[i] - force[i - step];
    }
    // A jump in flat terrain is a fault and not a steep slope, so its data term stays strong.
    for (std::ptrdiff_t i = 0; i < size; ++i) {
      const float slope = steepness[i] + tuning::kMinSteepness, power = magnitude[i] * magnitude[i];
      data_weight_[i] =
          tuning::kDataWeight * power * power / (local_mean[i] * slope * slope * slope + 1e-12f);
    }
  }

  // Only pixels where `is_free` is positive move.
  float* solve_displacement(const float* is_free) {
    for (std::ptrdiff_t i = 0; i < surface_.size; ++i)
      data_weight_[i] += is_free[i] > 0 ? 0 : kFixedWeight;
    float *displacement = scratch_.allocate(), *previous = scratch_.allocate();
    for (int i = 0; i < tuning::kSweeps; ++i) {
      run_sweep(displacement, previous);
      std::swap(displacement, previous);
    }
    return displacement;
  }

 private:
  void run_sweep(const float* __restrict input, float* __restrict output) const {
    const float *const down = stiffness_[0], *const right = stiffness_[1];
    const float *const data_weight = data_weight_, *const load = load_;
    for (std::ptrdiff_t i = 0, s = surface_.stride, end = surface_.size; i < end; ++i) {
      const float current = input[i], residual = wrap_cycles(current);
      const float scaled_residual = residual * (1 / tuning::kDataScale);
      const float stiffness = right[i] + right[i - 1] + down[i] + down[i - s];
      const float force = load[i] + right[i] * input[i + 1] + right[i - 1] * input[i - 1] +
                          down[i] * input[i + s] + down[i - s] * input[i - s] - stiffness * current;
      // Cauchy weighting: the data term is divided by `attenuation`.
      const float attenuation = 1 + scaled_residual * scaled_residual;
      const float update = (attenuation * force - data_weight[i] * residual) /
                           (attenuation * stiffness + data_weight[i] + 1e-12f);
      output[i] = current + kMomentum * (current - output[i]) + kOverRelaxation * update;
    }
  }

  SurfaceTile surface_;
  TileScratch& scratch_;
  float *data_weight_ = scratch_.allocate(), *load_ = scratch_.allocate(), *stiffness_[2] = {};
};

// Returns the displacement of the surface, which is zero except near a jump. Elsewhere, the
// membrane would only flatten steep slopes at their borders.
const float* smooth_surface(const OrientedInput& igram, const FilteredPhase& filtered,
                            const Tile& tile, const SurfaceTile& surface, TileScratch& scratch) {
  float* const differences[] = {compute_differences(surface, surface.stride, scratch),
                                compute_differences(surface, 1, scratch)};
  float* __restrict const is_free = scratch.allocate();
  int has_jump = 0;
  for (std::ptrdiff_t i = 0; i < surface.size; ++i) {
    const int is_jump = (std::abs(differences[0][i]) > 0.5f) | (std::abs(differences[1][i]) > 0.5f);
    is_free[i] = float(is_jump), has_jump |= is_jump;
  }
  if (!has_jump || filtered.consistency.is_residue_free) return scratch.allocate();
  scratch.blur(is_free, scratch.allocate(), tuning::kJumpRadius);
  float *const weight = scratch.allocate(), *const coherence = scratch.allocate();
  tile.for_each_row(Tile::kHalo, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    decode_unorm8(&filtered.weight[pixel], count, weight + index);
    std::copy_n(igram.coherence.empty() ? weight + index : &igram.coherence[pixel], count,
                coherence + index);
  });
  Membrane membrane(surface, scratch);
  membrane.assemble_system(coherence, weight, differences);
  return membrane.solve_displacement(is_free);
}

SNA_VECTORIZED void assign_tile_cycles(const OrientedInput& igram, const FilteredPhase& filtered,
                                       const Cycles* cycles, const Tile& tile, TileScratch& scratch,
                                       UnwrappedPixels& unwrapped) {
  const SurfaceTile surface = read_surface_tile(igram, filtered, cycles, tile, scratch);
  const float* const displacements = smooth_surface(igram, filtered, tile, surface, scratch);
  tile.for_each_row(0, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    float* __restrict const phase = &unwrapped.phase[pixel];
    float* __restrict const confidence = &unwrapped.confidence[pixel];
    for (std::size_t i = 0; i < count; ++i) {
      const float displacement = displacements[index + i], magnitude = surface.magnitude[index + i];
      const float observed = surface.observed[index + i];
      const float residual = filtered.phase[pixel + i] + displacement - observed;
      phase[i] = float(kTau * (double(cycles[pixel + i]) + round_nearest(residual) + observed));
      // The odds against the next cycle. A low magnitude or a displacement reduces them.
      const float odds = 1 + 40 * magnitude * (1 - 2 * std::abs(wrap_cycles(residual))) /
                                 (1 + 400 * displacement * displacement);
      const float prior = std::min(magnitude * (0.75f / tuning::kMinMagnitude), 1.f);
      confidence[i] = magnitude > 0 ? prior * odds * odds / (1 + odds * odds) : 0;
    }
  });
}

}  // namespace

UnwrappedPixels assign_pixel_cycles(Context& context, const OrientedInput& igram,
                                    const FilteredPhase& filtered, const Cycles* cycles) {
  UnwrappedPixels unwrapped{Buffer<float>(igram.phase.size()), Buffer<float>(igram.phase.size())};
  Tiles(igram.orientation.extent()).for_each(context, [&](const Tile& tile, TileScratch& scratch) {
    call_throwing(assign_tile_cycles, igram, filtered, cycles, tile, scratch, unwrapped);
  });
  return unwrapped;
}

}  // namespace sna::unwrapping
