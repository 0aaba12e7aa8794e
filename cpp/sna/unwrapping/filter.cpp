#include "sna/unwrapping/filter.hpp"

#include <numeric>

#include "sna/unwrapping/fourier.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

constexpr float kMinSquaredCoherence = 0.01f, kMaxSquaredCoherence = 0.95f;
constexpr double kMaxLooks = 1000;
constexpr std::size_t kSampledTiles = 16;

// Returns the expected cosine of a pixel's phase noise, from its sample coherence and the mean
// squared coherence of its neighbors. That mean has a bias of 1 / nlooks, which would make pure
// noise seem reliable. Given both, the noise is approximately von Mises, and this approximates its
// mean resultant length.
float predict_resultant(float coherence, float mean_square, float nlooks) {
  const float bias = 1 / std::max(nlooks, 2.f);
  const float square =
      std::clamp((mean_square - bias) / (1 - bias), kMinSquaredCoherence, kMaxSquaredCoherence);
  const float concentration = 2 * nlooks * std::sqrt(square) * coherence / (1 - square);
  return concentration / std::sqrt(concentration * (concentration + 0.9f) + 2.5f);
}

// A tile of the input. Missing pixels have NaN in `phase`, and 0 in the other planes.
struct InputTile {
  float *phase, *re, *im;
  float* validity;  // 1, or less at a pixel with a low weight.
  float *coherence, *mean_square;
};

InputTile read_input_tile(const OrientedInput& igram, float weight_threshold, const Tile& tile,
                          TileScratch& scratch) {
  const InputTile input{scratch.allocate(), scratch.allocate(), scratch.allocate(),
                        scratch.allocate(), scratch.allocate(), scratch.allocate()};
  float *const valid = scratch.allocate(), *const temporary = scratch.allocate();
  tile.for_each_row(Tile::kHalo, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    std::copy_n(&igram.phase[pixel], count, input.phase + index);
    for (std::size_t i = index; i < index + count; ++i) {
      const bool is_valid = !std::isnan(input.phase[i]);
      const Phasor unit = make_phasor(is_valid ? input.phase[i] : 0);
      input.re[i] = is_valid ? unit.re : 0, input.im[i] = unit.im;
      input.validity[i] = valid[i] = is_valid;
    }
    for (std::size_t i = 0; i < count * !igram.weights.empty(); ++i) {
      const float ratio = std::clamp(igram.weights[pixel + i] / weight_threshold, 1e-3f, 1e3f);
      input.validity[index + i] = valid[index + i] > 0 ? ratio / std::sqrt(ratio * ratio + 1) : 0;
    }
    for (std::size_t i = 0; i < count * !igram.coherence.empty(); ++i) {
      const float coherence = std::clamp(igram.coherence[pixel + i], 0.f, 1.f);
      const float masked = valid[index + i] > 0 ? coherence : 0;
      input.coherence[index + i] = masked, input.mean_square[index + i] = masked * masked;
    }
  });
  if (igram.coherence.empty()) return input;
  scratch.blur(input.mean_square, temporary, 2);
  scratch.blur(valid, temporary, 2);
  for (std::size_t i = 0, end = tile.size(); i < end; ++i) input.mean_square[i] /= valid[i] + 1e-9f;
  return input;
}

// Returns values near 1 where second differences vanish, and below 0 in noise. This detects
// noise-free phase at borders, where the filter attenuates any signal.
float* measure_smoothness(const InputTile& input, const Tile& tile, TileScratch& scratch) {
  float* __restrict const curvature = scratch.allocate();
  float* __restrict const count = scratch.allocate();
  const float *const phase = input.phase, *const validity = input.validity;
  const std::ptrdiff_t size = tile.size();
  for (const std::ptrdiff_t step : {std::size_t{1}, tile.stride()}) {
    for (std::ptrdiff_t i = 0; i < size; ++i) {
      const float second = wrap_cycles(phase[i - step] + phase[i + step] - 2 * phase[i]);
      const bool is_valid = validity[i - step] * validity[i] * validity[i + step] > 0;
      curvature[i] += is_valid ? second * second : 0;
      count[i] += is_valid;
    }
  }
  float* const temporary = scratch.allocate();
  scratch.blur(curvature, temporary, 2);
  scratch.blur(count, temporary, 2);
  for (std::ptrdiff_t i = 0; i < size; ++i) {
    curvature[i] = 1 - tuning::kCurvatureCost * curvature[i] / (count[i] + 1e-9f);
  }
  return curvature;
}

// Estimates the mean resultant length without coherence, as the magnitude of the filtered unit
// phasors. The halo repeats the nearest core pixel.
float* measure_resultant(const InputTile& input, const Tile& tile, TileScratch& scratch) {
  float *const re = scratch.allocate(), *const im = scratch.allocate();
  float* const temporary = scratch.allocate();
  float *const magnitude = scratch.allocate(), *const normalizer = scratch.allocate();
  for (std::size_t i = 0, end = tile.size(); i < end; ++i) {
    re[i] = input.re[i] * input.validity[i], im[i] = input.im[i] * input.validity[i];
  }
  shrink_spectra(tile, re, im, input.validity);
  tile.for_each_row(0, [&](std::size_t index, std::size_t, std::size_t count) {
    for (std::size_t i = index; i < index + count; ++i) {
      normalizer[i] = input.validity[i];
      magnitude[i] = normalizer[i] > 0 ? std::sqrt(re[i] * re[i] + im[i] * im[i]) : 0;
    }
  });
  scratch.blur(magnitude, temporary, 1);
  scratch.blur(normalizer, temporary, 1);
  const float* const smoothness = measure_smoothness(input, tile, scratch);
  for (std::size_t i = 0, end = tile.size(); i < end; ++i) {
    temporary[i] =
        std::min(std::max((magnitude[i] + 1e-9f) / (normalizer[i] + 1e-9f), smoothness[i]), 0.99f);
  }
  const auto clamp_to_core = [](std::size_t i, std::size_t count) {
    return std::clamp(i, Tile::kHalo, Tile::kHalo + count - 1);
  };
  for (std::size_t y = 0, stride = tile.stride(); y < tile.height(); ++y) {
    const float* const row = temporary + clamp_to_core(y, tile.rows) * stride;
    for (std::size_t x = 0; x < stride; ++x)
      magnitude[y * stride + x] = row[clamp_to_core(x, tile.columns)];
  }
  return magnitude;
}

// Bisects for the nlooks at which coherence predicts the resultant length in a sample of tiles.
double estimate_nlooks(Context& context, const OrientedInput& igram, float weight_threshold) {
  struct Sample {
    float coherence, mean_square, resultant;
  };
  const Tiles tiles(igram.orientation.extent());
  const auto samples =
      context.map_chunks({tiles.count(), tiles.count() / kSampledTiles + 1}, [&](Chunk chunk) {
        std::vector<Sample> batch;
        TileScratch scratch;
        for (std::size_t t = chunk.begin; t < chunk.end && batch.empty(); ++t) {
          const Tile tile = tiles[t];
          scratch.reset(tile);
          const InputTile input = read_input_tile(igram, weight_threshold, tile, scratch);
          if (std::none_of(input.validity, input.validity + tile.size(), std::identity{})) continue;
          const float* const resultant = measure_resultant(input, tile, scratch);
          tile.for_each_row(0, [&](std::size_t index, std::size_t, std::size_t count) {
            for (std::size_t i = index; i < index + count; i += 8) {
              if (!(input.validity[i] > 0)) continue;
              batch.push_back({input.coherence[i], input.mean_square[i], resultant[i]});
            }
          });
        }
        return batch;
      });
  double low = 1, high = kMaxLooks;
  while (high > 1.02 * low) {
    const double nlooks = std::sqrt(low * high);
    double excess = 0;
    for (const auto& batch : samples) {
      for (const Sample& sample : batch) {
        // The filter attenuates weak signal, so weight the samples by their coherence.
        const float expected =
            predict_resultant(sample.coherence, sample.mean_square, float(nlooks));
        excess += (std::min(expected, 0.99f) - sample.resultant) * std::pow(sample.mean_square, 2);
      }
    }
    (excess >= 0 ? high : low) = nlooks;
  }
  return low;
}

void sum_gradients(const Tile& tile, const float* re, const float* im,
                   RegionalGradients& gradients) {
  const std::size_t stride = tile.stride();
  for (int axis = 0; axis < 2; ++axis) {
    const std::size_t step = axis ? 1 : stride;
    const std::size_t rows = tile.rows - (axis == 0), columns = tile.columns - (axis == 1);
    for (std::size_t top = 0; top < rows; top += kPatchWidth) {
      float sum_re[Tile::kColumns] = {}, sum_im[Tile::kColumns] = {};
      for (std::size_t y = top; y < std::min(top + kPatchWidth, rows); ++y) {
        const std::size_t row_start = (y + Tile::kHalo) * stride + Tile::kHalo;
        for (std::size_t x = 0, i = row_start; x < columns; ++x, ++i) {
          sum_re[x] += re[i + step] * re[i] + im[i + step] * im[i];
          sum_im[x] += im[i + step] * re[i] - re[i + step] * im[i];
        }
      }
      for (std::size_t x = 0; x < columns; ++x) {
        Phasor& sum = gradients.at_pixel(tile.z, tile.top + top, tile.left + x)[axis];
        sum.re += sum_re[x], sum.im += sum_im[x];
      }
    }
  }
}

void measure_dispersion(const InputTile& input, const Tile& tile,
                        PatchGrid<Dispersion>& dispersion) {
  const float *const re = input.re, *const im = input.im;
  for (std::size_t top = 0; top < tile.rows; top += kPatchWidth) {
    for (std::size_t left = 0; left < tile.columns; left += kPatchWidth) {
      Dispersion& patch = dispersion.at_pixel(tile.z, tile.top + top, tile.left + left);
      const std::size_t first = (top + Tile::kHalo) * tile.stride() + left + Tile::kHalo;
      for (const std::size_t step : {std::size_t{1}, tile.stride()}) {
        float sums[3][kPatchWidth] = {};
        for (std::size_t y = 0; y < kPatchWidth; ++y) {
          for (std::size_t x = 0; x < kPatchWidth; ++x) {
            const std::size_t i = first + y * tile.stride() + x;
            const float cosine = re[i + step] * re[i] + im[i + step] * im[i];
            const float sine = im[i + step] * re[i] - re[i + step] * im[i];
            sums[0][x] += cosine, sums[1][x] += sine, sums[2][x] += cosine * cosine + sine * sine;
          }
        }
        const auto total = [&](int k) { return std::reduce(sums[k], sums[k] + kPatchWidth); };
        patch.edge_count += total(2);
        patch.sum += std::max(total(2) - std::sqrt(total(0) * total(0) + total(1) * total(1)), 0.f);
      }
    }
  }
}

void encode_unorm8(const float* __restrict values, const float* __restrict validity,
                   std::size_t count, Unorm8* __restrict encoded) {
  for (std::size_t i = 0; i < count; ++i) {
    encoded[i] = Unorm8(int(validity[i] > 0 ? std::clamp(255 * values[i] + 0.5f, 1.f, 255.f) : 0));
  }
}

// Undoes the filter in the consistent patches of a tile.
void restore_consistent_phase(const InputTile& input, const Tile& tile, bool has_coherence,
                              FilteredPhase& filtered) {
  std::size_t y = tile.top;
  tile.for_each_row(0, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    const Consistency* patch = &filtered.consistency.at_pixel(tile.z, y++, tile.left);
    for (std::size_t x = 0, end; x < count; x = end) {
      const Consistency consistency = *patch;
      for (end = x; end < count && *patch == consistency; ++patch)
        end = std::min(end + kPatchWidth, count);
      if (consistency == Consistency::inconsistent) continue;
      for (std::size_t i = x; i < end; ++i) {
        const float phase = input.phase[index + i];
        filtered.phase[pixel + i] = std::isnan(phase) ? 0 : phase;
      }
      if (consistency == Consistency::presumed) continue;
      // The estimate of the weight has counted roughness as noise.
      const float* const validity = input.validity + index + x;
      if (!has_coherence) encode_unorm8(validity, validity, end - x, &filtered.weight[pixel + x]);
      std::copy_n(&filtered.weight[pixel + x], end - x, &filtered.magnitude[pixel + x]);
    }
  });
}

SNA_VECTORIZED void filter_tile(const OrientedInput& igram, float weight_threshold,
                                const Tile& tile, TileScratch& scratch, FilteredPhase& filtered) {
  const InputTile input = read_input_tile(igram, weight_threshold, tile, scratch);
  measure_dispersion(input, tile, filtered.dispersion);
  const std::size_t size = tile.size();
  float* const weight =
      igram.coherence.empty() ? measure_resultant(input, tile, scratch) : scratch.allocate();
  if (const float nlooks = float(filtered.nlooks); !igram.coherence.empty()) {
    for (std::size_t i = 0; i < size; ++i) {
      weight[i] = predict_resultant(input.coherence[i], input.mean_square[i], nlooks);
    }
  }
  float *const noise = scratch.allocate(), *const length = noise;
  for (std::size_t i = 0; i < size; ++i) {
    const float resultant = std::max(weight[i], 0.02f);
    weight[i] = resultant * input.validity[i];
    noise[i] = weight[i] * weight[i] * (1 - resultant * resultant);
  }
  for (std::size_t i = 0; i < size; ++i) input.re[i] *= weight[i], input.im[i] *= weight[i];
  shrink_spectra(tile, input.re, input.im, noise);
  for (std::size_t i = 0; i < size; ++i) {
    const float mask = input.validity[i] > 0;
    input.re[i] *= mask, input.im[i] *= mask;
  }
  sum_gradients(tile, input.re, input.im, filtered.gradients);
  tile.for_each_row(0, [&](std::size_t index, std::size_t pixel, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const float re = input.re[index + i], im = input.im[index + i];
      filtered.phase[pixel + i] = compute_angle(re, im);
      length[index + i] = std::sqrt(re * re + im * im);
    }
    encode_unorm8(weight + index, input.validity + index, count, &filtered.weight[pixel]);
    encode_unorm8(length + index, input.validity + index, count, &filtered.magnitude[pixel]);
  });
  restore_consistent_phase(input, tile, !igram.coherence.empty(), filtered);
}

}  // namespace

float RegionalGradients::estimate(std::size_t z, std::size_t row, std::size_t column,
                                  int axis) const {
  Phasor total;
  for (std::size_t y = row - (row > 0); y < std::min(row + 2, rows); ++y) {
    for (std::size_t x = column - (column > 0); x < std::min(column + 2, columns); ++x) {
      const Phasor sum = values[(z * rows + y) * columns + x][axis];
      total.re += sum.re, total.im += sum.im;
    }
  }
  const float length = std::sqrt(total.re * total.re + total.im * total.im);
  return compute_angle(total.re + tuning::kZeroGradientPrior * length, total.im);
}

float estimate_weight_threshold(Context& context, const Interferogram& igram) {
  const auto compute_moment = [&](int power) {
    return context.sum_chunks({igram.weights.size(), 1 << 16}, [&](Chunk chunk) {
      double sum = 0;
      for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
        const double weight = igram.weights[u];
        const bool is_valid =
            weight > 0 && std::isfinite(weight) && (igram.mask.empty() || igram.mask[u]);
        if (is_valid) sum += power == 1 ? std::sqrt(weight) : weight;
      }
      return sum;
    });
  };
  const double root = (compute_moment(2) + 1e-300) / (compute_moment(1) + 1e-300);
  return std::max(float(0.2 * root * root), std::numeric_limits<float>::min());
}

FilteredPhase filter_phase(Context& context, const Interferogram& igram,
                           const OrientedInput& oriented) {
  const std::size_t size = igram.size();
  const Lattice::Extent extent = oriented.orientation.extent();
  FilteredPhase filtered{Buffer<float>(size),
                         Buffer<Unorm8>(size),
                         Buffer<Unorm8>(size),
                         {{context, extent}},
                         {context, extent},
                         map_consistency(context, extent, oriented.phase.data()),
                         std::min(igram.nlooks.value_or(1), kMaxLooks)};
  const float threshold =
      igram.weight_threshold ? *igram.weight_threshold : estimate_weight_threshold(context, igram);
  if (!igram.nlooks && !igram.coherence.empty())
    filtered.nlooks = estimate_nlooks(context, oriented, threshold);
  Tiles(extent).for_each(context, [&](const Tile& tile, TileScratch& scratch) {
    call_throwing(filter_tile, oriented, threshold, tile, scratch, filtered);
  });
  return filtered;
}

}  // namespace sna::unwrapping
