#include "sna/segmentation/appearance/gradient.hpp"

#include <optional>

#include "sna/segmentation/appearance/despeckle.hpp"

namespace sna::segmentation::appearance {
namespace {

constexpr std::ptrdiff_t kRadius = 3;
constexpr float kMaxVariance = 2.25f, kMaxPasses = 16;
// A narrow filter leaves 0.28 of the noise in 2-D, so this change is 3.5 standard deviations.
constexpr float kNarrowBlur = 1, kMaxSmoothingChange = 1;
constexpr float kMaxMapValue = 2;  // Relative to the range of a boundary map.
constexpr std::size_t kMaxRunLength = 1024;
using Kernel = std::array<float, kRadius + 1>;

// A segment of a row. Stencils replicate the pixels at the image border.
struct Run {
  Lattice::Extent extent, position;
  std::size_t first, count;

  // Returns the memory offset of the pixel `steps` away along axis 0 or 1.
  std::ptrdiff_t get_offset(int axis, std::ptrdiff_t steps) const {
    const auto index = std::ptrdiff_t(position[axis]);
    const auto stride = std::ptrdiff_t(axis ? extent[2] : extent[1] * extent[2]);
    return (std::clamp<std::ptrdiff_t>(index + steps, 0, extent[axis] - 1) - index) * stride;
  }

  // Calls fill(pixel, count, out) for the run's values, padded by kRadius at each end.
  template <class Fill>
  void fill_padded(float* values, Fill fill) const {
    const std::size_t before = std::min<std::size_t>(kRadius, position[2]);
    const std::size_t end = std::min(count + kRadius, extent[2] - position[2]);
    fill(first - before, before + end, values - before);
    std::fill(values - kRadius, values - before, *(values - before));
    std::fill(values + end, values + count + kRadius, values[end - 1]);
  }
};

template <class Body>
void for_each_run(Context& context, const Lattice& lattice, Body body) {
  const Lattice::Extent extent = lattice.extent();
  context.for_each_chunk({lattice.size(), 1 << 14}, [&](Chunk chunk) {
    for (std::size_t u = chunk.begin, count; u < chunk.end; u += count) {
      const std::size_t row = u / extent[2], x = u % extent[2];
      count = std::min({chunk.end - u, extent[2] - x, kMaxRunLength});
      body(Run{extent, {row / extent[1], row % extent[1], x}, u, count});
    }
  });
}

template <class GetOffset>
void convolve(const float* in, std::size_t count, Kernel kernel, GetOffset get_offset,
              float* __restrict out) {
  const float* taps[2 * kRadius + 1];
  for (std::ptrdiff_t k = -kRadius; k <= kRadius; ++k) taps[k + kRadius] = in + get_offset(k);
  for (std::size_t i = 0; i < count; ++i) {
    float sum = kernel[0] * in[i];
    for (int k = 1; k <= kRadius; ++k) {
      sum += kernel[k] * (taps[kRadius - k][i] + taps[kRadius + k][i]);
    }
    out[i] = sum;
  }
}

SNA_VECTORIZED void blur_depth(const Run& run, Kernel kernel, const float* in, float* out) {
  const auto get_offset = [&](std::ptrdiff_t k) { return run.get_offset(0, k); };
  convolve(in + run.first, run.count, kernel, get_offset, out + run.first);
}

SNA_VECTORIZED void blur_plane(const Run& run, Kernel kernel_y, Kernel kernel_x, const float* in,
                               float* out) {
  const auto get_offset = [&](std::ptrdiff_t k) { return run.get_offset(1, k); };
  float row[kMaxRunLength + 2 * kRadius];
  run.fill_padded(row + kRadius, [&](std::size_t pixel, std::size_t count, float* values) {
    convolve(in + pixel, count, kernel_y, get_offset, values);
  });
  convolve(row + kRadius, run.count, kernel_x, std::identity{}, out + run.first);
}

// Calls write(i, sum), with the sum over the axes of difference(before, center, after) squared.
template <class Difference, class Write>
void apply_stencil(const Run& run, std::array<float, 3> inverse_spacing, const float* in,
                   Difference difference, Write write) {
  float padded[kMaxRunLength + 2 * kRadius];
  const float *const center = in + run.first, *const row = padded + kRadius;
  run.fill_padded(padded + kRadius, [&](std::size_t pixel, std::size_t count, float* values) {
    std::copy_n(in + pixel, count, values);
  });
  const auto get_row = [&](int axis, int step) { return center + run.get_offset(axis, step); };
  const float *const front = get_row(0, -1), *const back = get_row(0, 1);
  const float *const above = get_row(1, -1), *const below = get_row(1, 1);
  for (std::ptrdiff_t i = 0, count = run.count; i < count; ++i) {
    const float z = difference(front[i], row[i], back[i]) * inverse_spacing[0];
    const float y = difference(above[i], row[i], below[i]) * inverse_spacing[1];
    const float x = difference(row[i - 1], row[i], row[i + 1]) * inverse_spacing[2];
    write(i, z * z + y * y + x * x);
  }
}

// Writes the gradient magnitude. With `accumulate`, adds it in quadrature to `magnitudes`.
SNA_VECTORIZED void accumulate_gradient_run(const Run& run, std::array<float, 3> inverse_spacing,
                                            const float* in, bool accumulate, float* magnitudes) {
  float* __restrict const out = magnitudes + run.first;
  if (!accumulate) std::fill_n(out, run.count, 0);
  apply_stencil(
      run, inverse_spacing, in,
      [](float before, float, float after) { return (after - before) / 2; },
      [&](std::ptrdiff_t i, float square) { out[i] = std::sqrt(out[i] * out[i] + square); });
}

// Uses the smaller of a pixel's two differences on each axis, so that a step edge has no texture.
SNA_VECTORIZED void compute_texture_run(const Run& run, std::array<float, 3> inverse_spacing,
                                        const float* in, float* texture) {
  float* __restrict const out = texture + run.first;
  apply_stencil(
      run, inverse_spacing, in,
      [](float before, float center, float after) {
        return std::min(std::abs(center - before), std::abs(after - center));
      },
      [&](std::ptrdiff_t i, float square) {
        out[i] = kTextureGain * approximate_log(std::sqrt(square) + kTextureFloor);
      });
}

SNA_VECTORIZED void read_colors(const ColorSource& source, Chunk chunk, Planes<float> out) {
  constexpr std::size_t kBlockSize = 512;
  std::vector<float> scratch(std::min(kBlockSize, chunk.end - chunk.begin) *
                             source.pixels.channels);
  for (std::size_t u = chunk.begin; u < chunk.end; u += kBlockSize) {
    source.read(u, std::min(kBlockSize, chunk.end - u), out.offset_by(u), scratch.data());
  }
}

// Returns the spacing of the finest axis divided by that of each axis, or 0 for an axis of
// length 1.
std::array<float, 3> compute_inverse_spacing(const MaskedLattice& domain) {
  const Lattice::Extent& extent = domain.lattice.extent();
  double min_spacing = std::numeric_limits<double>::infinity();
  for (int axis = 0; axis < 3; ++axis) {
    if (extent[axis] > 1) min_spacing = std::min(min_spacing, domain.spacing[axis]);
  }
  std::array<float, 3> inverse;
  for (int axis = 0; axis < 3; ++axis)
    inverse[axis] = extent[axis] > 1 ? float(min_spacing / domain.spacing[axis]) : 0;
  return inverse;
}

template <class Body>
void for_each_masked(Context& context, const MaskedLattice& domain, Body body) {
  context.for_each({domain.mask.size(), 1 << 16}, [&](std::size_t u) {
    if (!domain.mask[u]) body(u);
  });
}

// A Gaussian filter that accounts for the spacing and excludes masked pixels.
class GaussianFilter {
 public:
  GaussianFilter(Context& context, const MaskedLattice& domain, float blur)
      : context_(context), domain_(domain) {
    // A wide blur is several passes of a narrow one.
    n_passes_ = int(std::ceil(std::min(kMaxPasses, std::max(1.f, blur * blur / kMaxVariance))));
    blur /= std::sqrt(float(n_passes_));
    const std::array<float, 3> inverse_spacing = compute_inverse_spacing(domain);
    for (int axis = 0; axis < 3; ++axis) {
      const double sigma = std::max(blur * inverse_spacing[axis], 0.2f);
      const auto compute_tap = [&](int k) { return std::exp(-k * k / (2 * sigma * sigma)); };
      double sum = 1;
      for (int k = 1; k <= kRadius; ++k) sum += 2 * compute_tap(k);
      // Truncate the tails of a narrow kernel, which would produce slow subnormal products.
      for (int k = 0; k <= kRadius; ++k)
        kernels_[axis][k] = compute_tap(k) < 1e-6 ? 0 : float(compute_tap(k) / sum);
    }
    if (domain.mask.empty()) return;
    Buffer<float> valid(domain.mask.size());
    valid_weights_ = Buffer<float>(valid.size());
    context.for_each({valid.size(), 1 << 16}, [&](std::size_t u) { valid[u] = domain.mask[u]; });
    convolve_all(valid.data(), valid_weights_.data());
  }

  // Sets the masked pixels of both arrays to the mean of the nearby valid pixels.
  void apply(float* values, float* out) const {
    for_each_masked(context_, domain_, [&](std::size_t u) { values[u] = 0; });
    convolve_all(values, out);
    context_.for_each({valid_weights_.size(), 1 << 16},
                      [&](std::size_t u) { out[u] /= valid_weights_[u] + 1e-20f; });
    for_each_masked(context_, domain_, [&](std::size_t u) { values[u] = out[u]; });
  }

 private:
  void convolve_all(const float* in, float* out) const {
    const bool is_volume = domain_.lattice.extent()[0] > 1;
    Buffer<float> scratch(is_volume || n_passes_ > 1 ? domain_.lattice.size() : 0);
    // The passes alternate between the two arrays, and the last one writes to `out`.
    for (int remaining = n_passes_ * (1 + is_volume); remaining > 0; --remaining) {
      float* const target = remaining % 2 ? out : scratch.data();
      for_each_run(context_, domain_.lattice, [&](const Run& run) {
        (is_volume && remaining % 2 == 0) ? blur_depth(run, kernels_[0], in, target)
                                          : blur_plane(run, kernels_[1], kernels_[2], in, target);
      });
      in = target;
    }
  }

  Context& context_;
  const MaskedLattice& domain_;
  std::array<Kernel, 3> kernels_;
  int n_passes_;
  Buffer<float> valid_weights_;
};

// A Gaussian filter that is wide only where that removes nothing but noise. It keeps each value
// close to the result of a narrow filter, so an edge far above the noise stays sharp.
class AdaptiveFilter {
 public:
  AdaptiveFilter(Context& context, const MaskedLattice& domain, float blur)
      : context_(context),
        is_wide_(blur * blur > kMaxVariance),
        narrow_filter_(context, domain, is_wide_ ? kNarrowBlur : blur),
        narrow_values_(is_wide_ ? domain.lattice.size() : 0) {
    if (is_wide_)
      wide_filter_.emplace(context, domain, std::sqrt(blur * blur - kNarrowBlur * kNarrowBlur));
  }

  void apply(float* values, float noise, float* out) {
    if (!is_wide_) return narrow_filter_.apply(values, out);
    float* const narrow = narrow_values_.data();
    narrow_filter_.apply(values, narrow);
    wide_filter_->apply(narrow, out);
    const float limit = kMaxSmoothingChange * noise;
    context_.for_each({narrow_values_.size(), 1 << 16}, [=](std::size_t u) {
      out[u] = std::min(narrow[u] + limit, std::max(narrow[u] - limit, out[u]));
    });
  }

 private:
  Context& context_;
  bool is_wide_;
  GaussianFilter narrow_filter_;
  std::optional<GaussianFilter> wide_filter_;
  Buffer<float> narrow_values_;
};

}  // namespace

PixelFeatures compute_color_features(Context& context, const MaskedLattice& domain,
                                     const ColorSource& source, const Smoothing& smoothing) {
  const std::size_t size = domain.lattice.size(), n_axes = source.n_axes();
  PixelFeatures planes{Buffer<float>(size), Buffer<float>(n_axes * size), Buffer<float>(size)};
  const Planes<float> colors{planes.colors.data(), size, n_axes};
  context.for_each_chunk({size, std::max<std::size_t>(1, (1 << 16) / source.pixels.channels)},
                         [&](Chunk chunk) { call_throwing(read_colors, source, chunk, colors); });
  const std::array<float, 3> inverse_spacing = compute_inverse_spacing(domain);
  AdaptiveFilter filter(context, domain, smoothing.blur);
  float* const smoothed = planes.texture.data();
  for (std::size_t a = 0; a < n_axes; ++a) {
    context.report_progress(double(a + 1) / double(n_axes + 1));
    const float noise = smoothing.noise * (a ? kChromaGain : 1);
    if (smoothing.despeckle) remove_outlier_pixels(context, domain, noise, colors[a]);
    filter.apply(colors[a], noise, smoothed);
    for_each_run(context, domain.lattice, [&](const Run& run) {
      accumulate_gradient_run(run, inverse_spacing, smoothed, a > 0, planes.strength.data());
    });
  }
  for_each_run(context, domain.lattice, [&](const Run& run) {
    compute_texture_run(run, inverse_spacing, colors[0], planes.texture.data());
  });
  for_each_masked(context, domain,
                  [&](std::size_t u) { planes.strength[u] = Grid<Boundary>::kMissing; });
  return planes;
}

PixelFeatures smooth_boundary_map(Context& context, const MaskedLattice& domain,
                                  std::span<const float> map, ValueRange range, float blur) {
  PixelFeatures planes{Buffer<float>(map.size()), {}, {}};
  Buffer<float> percent(map.size());
  context.for_each({map.size(), 1 << 16}, [&, range](std::size_t u) {
    percent[u] = 100 * std::min(kMaxMapValue, std::max(0.f, range.normalize(map[u])));
  });
  GaussianFilter(context, domain, blur).apply(percent.data(), planes.strength.data());
  for_each_masked(context, domain,
                  [&](std::size_t u) { planes.strength[u] = Grid<Boundary>::kMissing; });
  return planes;
}

}  // namespace sna::segmentation::appearance
