#include <doctest/doctest.h>

#include <complex>
#include <numbers>

#include "sna/unwrapping/fourier.hpp"
#include "sna/unwrapping/tuning.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

using std::numbers::pi;
using unwrapping::Tile;
using Complex = std::complex<double>;
using Plane = std::vector<Complex>;  // The values of a tile, with its halo.

constexpr int kSide = 2 * Tile::kHalo, kArea = kSide * kSide;
using Window = std::array<Complex, kArea>;

Tile make_tile(std::size_t rows, std::size_t columns) {
  return {{1, rows, columns}, 0, 0, 0, rows, columns};
}

// Returns linear fringes of unit amplitude, plus uniform noise of the specified variance.
Plane make_fringes(const Tile& tile, double variance) {
  std::mt19937 random(0);
  const auto draw_noise = [&] { return std::sqrt(6 * variance) * (random() * 0x1p-32 - 0.5); };
  Plane plane(tile.size());
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const double phase = 0.5 * double(i / tile.stride()) - 1.3 * double(i % tile.stride());
    plane[i] = std::polar(1.0, phase) + Complex{draw_noise(), draw_noise()};
  }
  return plane;
}

Plane filter_with_engine(const Tile& tile, Plane plane, const std::vector<float>& noise_bound) {
  std::vector<float> re, im;
  for (const Complex value : plane) re.push_back(value.real()), im.push_back(value.imag());
  unwrapping::shrink_spectra(tile, re.data(), im.data(), noise_bound.data());
  for (std::size_t i = 0; i < plane.size(); ++i) plane[i] = {re[i], im[i]};
  return plane;
}

// The unnormalized 2D DFT, from its definition. A `sign` of 1 gives the inverse.
Window compute_dft(const Window& values, int sign) {
  Complex roots[kSide];
  for (int k = 0; k < kSide; ++k) roots[k] = std::polar(1.0, sign * 2 * pi * k / kSide);
  Window spectrum{};
  for (int k = 0; k < kArea; ++k) {
    for (int i = 0; i < kArea; ++i) {
      spectrum[k] += values[i] * roots[(k / kSide * (i / kSide) + k * i) % kSide];
    }
  }
  return spectrum;
}

Window shrink_spectrum(const Window& spectrum, double max_noise_power) {
  double mean_log_power = 0;
  for (const Complex value : spectrum) mean_log_power += std::log(std::norm(value)) / kArea;
  const double noise_power = std::min(std::exp(mean_log_power + std::numbers::egamma),
                                      unwrapping::tuning::kNoiseBoundFactor * max_noise_power);
  Window result;
  for (int k = 0; k < kArea; ++k) {
    double power = 0;  // Smoothed by a periodic 3 by 3 binomial kernel.
    for (const int dy : {-1, 0, 0, 1}) {
      for (const int dx : {-1, 0, 0, 1}) {
        const int y = (k / kSide + dy + kSide) % kSide, x = (k + dx + kSide) % kSide;
        power += std::norm(spectrum[y * kSide + x]) / 16;
      }
    }
    const double ratio = unwrapping::tuning::kHalfGainSnr * noise_power / power;
    result[k] = spectrum[k] / (1 + ratio * ratio);
  }
  return result;
}

// Overlap-add of sine windows, one at a time, in double precision.
Plane filter_with_dft(const Tile& tile, const Plane& plane, const std::vector<float>& noise_bound) {
  const auto get_weight = [](int i) {
    return std::sin(pi * (i / kSide + 0.5) / kSide) * std::sin(pi * (i % kSide + 0.5) / kSide);
  };
  Plane result(plane.size());
  for (std::size_t top = 0; top + kSide <= tile.height(); top += kSide / 2) {
    for (std::size_t left = 0; left + kSide <= tile.stride(); left += kSide / 2) {
      const auto get_index = [&](int i) {
        return (top + i / kSide) * tile.stride() + left + i % kSide;
      };
      Window window;
      double max_noise_power = 0;
      for (int i = 0; i < kArea; ++i) {
        window[i] = get_weight(i) * plane[get_index(i)];
        max_noise_power += get_weight(i) * get_weight(i) * noise_bound[get_index(i)];
      }
      window = compute_dft(shrink_spectrum(compute_dft(window, -1), max_noise_power), 1);
      for (int i = 0; i < kArea; ++i) result[get_index(i)] += get_weight(i) / kArea * window[i];
    }
  }
  return result;
}

// Over the core of the tile.
double compute_rms_difference(const Tile& tile, const Plane& a, const Plane& b) {
  double sum = 0;
  tile.for_each_row(0, [&](std::size_t begin, std::size_t, std::size_t count) {
    for (std::size_t i = begin; i < begin + count; ++i) sum += std::norm(a[i] - b[i]);
  });
  return std::sqrt(sum / double(tile.rows * tile.columns));
}

TEST_CASE("a noise bound of zero leaves the values unchanged") {
  for (const Tile& tile :
       {make_tile(1, 1), make_tile(13, 27), make_tile(Tile::kRows, Tile::kColumns)}) {
    CAPTURE(tile.rows);
    const Plane noisy = make_fringes(tile, 1);
    const Plane filtered = filter_with_engine(tile, noisy, std::vector<float>(tile.size(), 0));
    CHECK(compute_rms_difference(tile, filtered, noisy) < 1e-6);
  }
}

TEST_CASE("the filter matches a reference based on the DFT") {
  const Tile tile = make_tile(13, 20);
  const Plane noisy = make_fringes(tile, 1);
  std::vector<float> noise_bound(tile.size(), 100);
  double tolerance = 0;
  SUBCASE("the noise bound is below the estimate from the spectrum") {
    for (std::size_t i = 0; i < tile.size(); ++i) noise_bound[i] = 0.5f * i / tile.size();
    tolerance = 1e-6;
  }
  SUBCASE("the noise is estimated from the spectrum") {
    tolerance = 0.01;  // The engine approximates the logarithm.
  }
  CHECK(compute_rms_difference(tile, filter_with_engine(tile, noisy, noise_bound),
                               filter_with_dft(tile, noisy, noise_bound)) < tolerance);
}

TEST_CASE("the filter removes most of the noise from fringes") {
  const Tile tile = make_tile(Tile::kRows, Tile::kColumns);
  const Plane expected = make_fringes(tile, 0), noisy = make_fringes(tile, 0.5);
  const Plane filtered = filter_with_engine(tile, noisy, std::vector<float>(tile.size(), 0.5));
  CHECK(compute_rms_difference(tile, filtered, expected) <
        compute_rms_difference(tile, noisy, expected) / 3);
}

}  // namespace
}  // namespace sna::tests
