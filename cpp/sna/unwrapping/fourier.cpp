#include "sna/unwrapping/fourier.hpp"

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "sna/unwrapping/angles.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// Windows overlap by half. Those of one row are processed together, one per vector lane.
constexpr int kHop = Tile::kHalo, kSide = 2 * kHop, kLanes = Tile::kColumns / kHop + 1;

// sin(pi k / 32). The odd entries are the window function, whose squares sum to 1 over overlaps.
constexpr float kSines[17] = {0.000000000f, 0.098017140f, 0.195090322f, 0.290284677f, 0.382683432f,
                              0.471396737f, 0.555570233f, 0.634393284f, 0.707106781f, 0.773010453f,
                              0.831469612f, 0.881921264f, 0.923879533f, 0.956940336f, 0.980785280f,
                              0.995184727f, 1.000000000f};
constexpr float get_sine(int k) { return kSines[k > 16 ? 32 - k : k]; }
constexpr float get_window_weight(int i) { return get_sine(2 * i + 1); }

// The FFT of kCount values with a stride of kStep, unrolled at compile time.
template <int kCount, int kStep>
void transform(const Phasor* in, Phasor* out) {
  if constexpr (kCount == 1) {
    *out = *in;
  } else {
    constexpr int kHalf = kCount / 2;
    transform<kHalf, 2 * kStep>(in, out);
    transform<kHalf, 2 * kStep>(in + kStep, out + kHalf);
    const auto apply_butterfly = [&](int k) {
      const int angle = 64 * k / kCount;
      const float s = get_sine(angle),
                  c = angle > 16 ? -get_sine(angle - 16) : get_sine(16 - angle);
      const Phasor a = out[k], b = out[k + kHalf];
      const Phasor t = angle == 0    ? b
                       : angle == 16 ? Phasor{b.im, -b.re}
                                     : Phasor{c * b.re + s * b.im, c * b.im - s * b.re};
      out[k] = {a.re + t.re, a.im + t.im};
      out[k + kHalf] = {a.re - t.re, a.im - t.im};
    };
    [&]<int... k>(std::integer_sequence<int, k...>) {
      (apply_butterfly(k), ...);
    }(std::make_integer_sequence<int, kHalf>{});
  }
}

// One value per pixel of each window. Rows are padded to avoid cache set conflicts.
using Windows = float[kSide][kSide + 1][kLanes];
constexpr int kColumnStride = kLanes, kRowStride = (kSide + 1) * kLanes;

template <int kElementStride, int kLineStride>
void transform_lines(float* __restrict re, float* __restrict im) {
  for (int line = 0; line < kSide; ++line, re += kLineStride, im += kLineStride) {
    [&]<int... k>(std::integer_sequence<int, k...>) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const Phasor in[] = {{re[k * kElementStride + lane], im[k * kElementStride + lane]}...};
        Phasor out[kSide];
        transform<kSide, 1>(in, out);
        ((re[k * kElementStride + lane] = out[k].re, im[k * kElementStride + lane] = out[k].im),
         ...);
      }
    }(std::make_integer_sequence<int, kSide>{});
  }
}

// Swapping `re` and `im` gives the unnormalized inverse transform.
SNA_VECTORIZED void transform_windows(float* __restrict re, float* __restrict im) {
  transform_lines<kColumnStride, kRowStride>(re, im);
  transform_lines<kRowStride, kColumnStride>(re, im);
}

// A band of kHop rows, with column x at [x % kHop][x / kHop].
using Band = float[kHop][kHop][kLanes + 1];

template <class Visit>
void for_each_sample(Visit visit) {
  for (int y = 0; y < kSide; ++y) {
    for (int x = 0; x < kSide; ++x) {
      for (int lane = 0; lane < kLanes; ++lane) visit(y, x, lane);
    }
  }
}

struct Workspace {
  Windows re, im, power, smoothed;
  Band in[2][3], out[2][2];  // The two halves of a row of windows, as a ring buffer.

  void shrink(const float* noise_bound) {
    // The bits of a float approximate its logarithm. The mean power of noise is e^0.577 times its
    // geometric mean, which is robust to a few strong frequencies.
    std::int32_t logs[kLanes] = {};
    for_each_sample([&](int y, int x, int lane) {
      const float value = re[y][x][lane] * re[y][x][lane] + im[y][x][lane] * im[y][x][lane] + 1e-9f;
      power[y][x][lane] = value;
      logs[lane] += std::bit_cast<std::int32_t>(value) / (kSide * kSide);
    });
    float half_gain_power[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const float noise = std::min(1.781f * std::bit_cast<float>(logs[lane]),
                                   tuning::kNoiseBoundFactor * noise_bound[lane]);
      half_gain_power[lane] = 16 * tuning::kHalfGainSnr * noise;
    }
    const auto wrap_index = [](int i, int shift) { return (i + shift) & (kSide - 1); };
    for_each_sample([&](int y, int x, int lane) {
      smoothed[y][x][lane] = power[wrap_index(y, -1)][x][lane] + 2 * power[y][x][lane] +
                             power[wrap_index(y, 1)][x][lane];
    });
    for_each_sample([&](int y, int x, int lane) {
      const float p = smoothed[y][wrap_index(x, -1)][lane] + 2 * smoothed[y][x][lane] +
                      smoothed[y][wrap_index(x, 1)][lane];
      const float gain =
          p * p / (p * p + half_gain_power[lane] * half_gain_power[lane]) * (1.f / kSide / kSide);
      re[y][x][lane] *= gain;
      im[y][x][lane] *= gain;
    });
  }

  void filter_row(int upper) {
    float noise[kLanes] = {};
    for_each_sample([&](int y, int x, int lane) {
      const Band* const band = in[upper ^ (y / kHop)];
      const float weight = get_window_weight(y) * get_window_weight(x);
      const int row = y % kHop, column = x % kHop, index = lane + x / kHop;
      re[y][x][lane] = weight * band[0][row][column][index];
      im[y][x][lane] = weight * band[1][row][column][index];
      noise[lane] += weight * weight * band[2][row][column][index];
    });
    transform_windows(&re[0][0][0], &im[0][0][0]);
    shrink(noise);
    transform_windows(&im[0][0][0], &re[0][0][0]);
    std::fill_n(&out[!upper][0][0][0][0], sizeof out[0] / sizeof(float), 0);
    for_each_sample([&](int y, int x, int lane) {
      Band* const band = out[upper ^ (y / kHop)];
      const float weight = get_window_weight(y) * get_window_weight(x);
      band[0][y % kHop][x % kHop][lane + x / kHop] += weight * re[y][x][lane];
      band[1][y % kHop][x % kHop][lane + x / kHop] += weight * im[y][x][lane];
    });
  }
};

// Calls visit(value in the band, value in the tile).
template <class Value, class Visit>
void for_each_in_band(Band& band, Value* values, std::size_t stride, Visit visit) {
  for (int y = 0; y < kHop; ++y) {
    for (std::size_t index = 0; index < stride / kHop; ++index) {
      for (int x = 0; x < kHop; ++x)
        visit(band[y][x][index], values[y * stride + index * kHop + x]);
    }
  }
}

SNA_VECTORIZED void shrink_bands(const Tile& tile, float* re, float* im, const float* noise,
                                 Workspace& workspace) {
  const std::size_t stride = tile.stride();
  const float* const inputs[] = {re, im, noise};
  float* const outputs[] = {re, im};
  for (std::size_t band = 0; band < tile.height() / kHop; ++band) {
    const int lower = band % 2;
    for (int part = 0; part < 3; ++part) {
      for_each_in_band(workspace.in[lower][part], inputs[part] + band * kHop * stride, stride,
                       [](float& to, float from) { to = from; });
    }
    if (band == 0) continue;
    workspace.filter_row(!lower);
    for (int part = 0; part < 2; ++part) {
      for_each_in_band(workspace.out[!lower][part], outputs[part] + (band - 1) * kHop * stride,
                       stride, [](float from, float& to) { to = from; });
    }
  }
}

}  // namespace

void shrink_spectra(const Tile& tile, float* re, float* im, const float* noise) {
  shrink_bands(tile, re, im, noise, *std::make_unique<Workspace>());
}

}  // namespace sna::unwrapping
