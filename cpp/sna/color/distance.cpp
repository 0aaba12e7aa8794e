#include "sna/color/distance.hpp"

#include <cmath>
#include <stdexcept>
#include <string>

#include "sna/color/lab.hpp"
#include "sna/color/normal_tail.hpp"

namespace sna::color {
namespace {

using enum DistanceKind;

constexpr std::size_t kBlockSize = 256;
constexpr float kEpsilon = 1e-30f;
// Black has no direction. This offset gives it that of gray, and is lost in rounding otherwise.
constexpr float kBlackTrace = 1e-12f;
// Gray has none once white is projected out. This fraction of white exceeds the rounding error.
constexpr float kGrayTrace = 3e-5f;

template <class Body>
void for_each_block(std::size_t count, Body body) {
  for (std::size_t i = 0; i < count; i += kBlockSize) body(i, std::min(kBlockSize, count - i));
}

// 1 - cos |cos| (6.37), from the squared chord to avoid cancellation at small angles.
float compute_signed_angle(float squared_chord) {
  const float cosine = 1 - squared_chord / 2;
  return cosine > 0 ? squared_chord * (1 - squared_chord / 4) : 1 + cosine * cosine;
}

const DistanceSpec& find_spec(std::string_view name) {
  const auto spec = std::ranges::find(kDistances, name, &DistanceSpec::name);
  if (spec != kDistances.end()) return *spec;
  throw std::invalid_argument("unknown distance '" + std::string(name) + "'");
}

std::vector<float> validate_per_channel(const char* name, std::vector<float> values,
                                        std::size_t channels) {
  if (values.empty()) values.assign(channels, 1);
  if (values.size() != channels ||
      !std::ranges::all_of(values, [](float value) { return value > 1e-15f && value < 1e15f; })) {
    throw std::invalid_argument(std::string(name) + " must have one positive value per channel");
  }
  return values;
}

}  // namespace

Distance::Distance(std::string_view name, std::size_t channels, const ImagingModel& imaging)
    : spec_(find_spec(name)) {
  const auto white = validate_per_channel("white", imaging.white, channels);
  const auto divisor =
      is_statistical() ? validate_per_channel("noise", imaging.noise, channels) : white;
  double length = 0;
  for (std::size_t c = 0; c < channels; ++c) {
    scale_.push_back(1 / divisor[c]);
    axis_.push_back(white[c] / divisor[c]);
    length = std::hypot(length, double(axis_[c]));
  }
  for (float& value : axis_) value = float(value / length);
  if (is_statistical()) gain_ = imaging.noise_gain;
  if (imaging.ignore_highlights) white_fraction_ = kind() == angle ? kGrayTrace : 0;

  if (!(gain_ >= 0 && gain_ < 1e15f))
    throw std::invalid_argument("noise_gain must be in [0, 1e15)");
  if (channels <= std::size_t(is_scale_free() + ignores_highlights()) ||
      (kind() == lab && channels != 1 && channels != 3)) {
    throw std::invalid_argument("distance '" + std::string(name) + "' does not support " +
                                std::to_string(channels) + " channels");
  }
  if (ignores_highlights() && (kind() == lab || (gain_ > 0 && !is_scale_free()))) {
    throw std::invalid_argument("ignore_highlights requires a linear color space");
  }
}

Distance Distance::with_white_fraction(float fraction) const {
  Distance copy = *this;
  if (ignores_highlights()) copy.white_fraction_ = std::max(fraction, white_fraction_);
  return copy;
}

// Divides by the signal-dependent noise. `block` is in units of the noise at black.
inline void Distance::divide_by_noise(Planes<float> block, std::size_t count) const {
  if (!is_scale_free()) {
    // The integral of 1 / sigma, a variance-stabilizing transform (Anscombe).
    for (std::size_t c = 0; c < channels(); ++c) {
      const float growth = gain_ * scale_[c];
      float* const values = block[c];
      for (std::size_t i = 0; i < count; ++i) {
        values[i] *= 2 / (1 + std::sqrt(1 + growth * std::max(values[i], 0.f)));
      }
    }
    return;
  }
  // One factor for all channels preserves the direction: the thesis's R_x = sigma_x^2 I.
  float factor[kBlockSize];
  std::fill_n(factor, count, 1.f);
  for (std::size_t c = 0; c < channels(); ++c) {
    const float growth = gain_ * scale_[c] / float(channels());
    for (std::size_t i = 0; i < count; ++i) factor[i] += growth * std::max(block[c][i], 0.f);
  }
  for (std::size_t i = 0; i < count; ++i) factor[i] = 1 / std::sqrt(factor[i]);
  for (std::size_t c = 0; c < channels(); ++c) {
    for (std::size_t i = 0; i < count; ++i) block[c][i] *= factor[i];
  }
}

// 6.31, for any illuminant. An orthogonal projection leaves white noise white, so the common mean
// has the same closed form after it as before.
inline void Distance::project_out_white(Planes<float> block, std::size_t count) const {
  float projection[kBlockSize];
  std::fill_n(projection, count, 0.f);
  for (std::size_t c = 0; c < channels(); ++c) {
    const float axis = axis_[c];
    for (std::size_t i = 0; i < count; ++i) projection[i] += axis * block[c][i];
  }
  for (std::size_t c = 0; c < channels(); ++c) {
    const float axis = (1 - white_fraction_) * axis_[c];
    for (std::size_t i = 0; i < count; ++i) block[c][i] -= axis * projection[i];
  }
}

SNA_VECTORIZED void Distance::whiten(Planes<float> colors, std::size_t count) const {
  for_each_block(count, [&](std::size_t first, std::size_t n) {
    const Planes<float> block = colors.offset_by(first);
    for (std::size_t c = 0; c < channels(); ++c) {
      const float scale = scale_[c];
      if (scale == 1) continue;
      for (std::size_t i = 0; i < n; ++i) block[c][i] *= scale;
    }
    if (kind() == lab) convert_to_lab(block, n);
    if (gain_ > 0) divide_by_noise(block, n);
    if (ignores_highlights()) project_out_white(block, n);
  });
}

SNA_VECTORIZED void Distance::normalize(Planes<float> colors, std::size_t count) const {
  if (kind() != angle) return;
  for_each_block(count, [&](std::size_t first, std::size_t n) {
    const Planes<float> block = colors.offset_by(first);
    float scale[kBlockSize];
    std::fill_n(scale, n, 0.f);
    for (std::size_t c = 0; c < channels(); ++c) {
      for (std::size_t i = 0; i < n; ++i) {
        block[c][i] += kBlackTrace;
        scale[i] += block[c][i] * block[c][i];
      }
    }
    for (std::size_t i = 0; i < n; ++i) scale[i] = 1 / std::sqrt(std::max(scale[i], kEpsilon));
    for (std::size_t c = 0; c < channels(); ++c) {
      for (std::size_t i = 0; i < n; ++i) block[c][i] *= scale[i];
    }
  });
}

void Distance::embed(Planes<float> colors, std::size_t count) const {
  whiten(colors, count);
  normalize(colors, count);
}

void Distance::embed_prototype(float* color) const {
  if (!is_scale_free()) return;
  // The noise of a direction is inversely proportional to the length. Black maps to gray.
  constexpr double kLength = 1e17;
  double squared_length = 0;
  for (std::size_t c = 0; c < channels(); ++c) squared_length += double(color[c]) * color[c];
  const double length = is_statistical() ? kLength : 1, scale = length / std::sqrt(squared_length);
  for (std::size_t c = 0; c < channels(); ++c) {
    color[c] = float(squared_length > 0 ? color[c] * scale : axis_[c] * length);
  }
}

void Distance::unwhiten(float* color) const {
  double projection = 0, growth = 0;
  for (std::size_t c = 0; c < channels(); ++c) projection += double(axis_[c]) * color[c];
  for (std::size_t c = 0; c < channels(); ++c) {
    color[c] += float(axis_[c] * projection * (1 / white_fraction_ - 1));
    const float channel_growth = gain_ * scale_[c] * std::max(color[c], 0.f);
    if (!is_scale_free()) color[c] *= 1 + channel_growth / 4;
    growth += channel_growth / double(channels());
  }
  if (kind() == lab) convert_from_lab(color, channels());
  const double factor = is_scale_free() ? growth / 2 + std::hypot(1., growth / 2) : 1;
  for (std::size_t c = 0; c < channels(); ++c) color[c] *= float(factor / scale_[c]);
}

// b(c, i) is channel c of the second color of pair i.
template <std::size_t kSize, class GetSecond>
void Distance::compare_block(Planes<const float> a, float variance_a, GetSecond b, float variance_b,
                             std::size_t count, float* __restrict out) const {
  const auto for_each_pair = [&](auto body) {
    for (std::size_t i = 0; i < count; ++i) body(i);
  };
  const auto sum_squares = [&](float* sums, auto value) {
    for_each_pair([&](std::size_t i) { sums[i] = value(0, i) * value(0, i); });
    for (std::size_t c = 1; c < a.channels; ++c) {
      for_each_pair([&](std::size_t i) { sums[i] += value(c, i) * value(c, i); });
    }
  };
  if (!(is_scale_free() && is_statistical())) {
    sum_squares(out, [&](std::size_t c, std::size_t i) { return a[c][i] - b(c, i); });
    if (kind() == lab) for_each_pair([&](std::size_t i) { out[i] = std::sqrt(out[i]); });
    if (kind() == angle)
      for_each_pair([&](std::size_t i) { out[i] = compute_signed_angle(out[i]); });
    if (const float mean = (variance_a + variance_b) / 2; is_statistical() && mean != 1) {
      for_each_pair([&](std::size_t i) { out[i] /= mean; });
    }
    return;
  }
  // The hypothesis tests divide the chord a/|a| - b/|b| by its noise, to which a adds sigma_a /
  // |a|. Both are multiplied here by |a| |b|, to avoid division by zero at black.
  float weight_a[kSize], weight_b[kSize];
  sum_squares(weight_b, [&](std::size_t c, std::size_t i) { return a[c][i]; });
  sum_squares(weight_a, b);
  const auto compute_weights = [&](auto noise) {
    for_each_pair([&](std::size_t i) {
      const float length_b = std::sqrt(weight_a[i]), length_a = std::sqrt(weight_b[i]);
      const float scale = 1 / std::max(noise(length_a, length_b), kEpsilon);
      weight_a[i] = length_b * scale;
      weight_b[i] = length_a * scale;
    });
  };
  if (kind() == common_mean) {  // 6.23 at the equally likely mean, 6.30.
    const float sigma_a = std::sqrt(variance_a / 2), sigma_b = std::sqrt(variance_b / 2);
    compute_weights([&](float x, float y) { return sigma_a * y + sigma_b * x; });
  } else {  // 6.17
    compute_weights(
        [&](float x, float y) { return std::sqrt(variance_a * y * y + variance_b * x * x); });
  }
  sum_squares(out, [&](std::size_t c, std::size_t i) {
    return a[c][i] * weight_a[i] - b(c, i) * weight_b[i];
  });
  if (kind() == exact)
    for_each_pair([&](std::size_t i) { out[i] = compute_normal_tail_cost(out[i]); });  // 6.15
}

SNA_VECTORIZED void Distance::compare(Planes<const float> a, Planes<const float> b,
                                      std::size_t count, float* out) const {
  for_each_block(count, [&](std::size_t first, std::size_t n) {
    const auto get_second = [block = b.offset_by(first)](std::size_t c, std::size_t i) {
      return block[c][i];
    };
    compare_block<kBlockSize>(a.offset_by(first), 1, get_second, 1, n, out + first);
  });
}

SNA_VECTORIZED void Distance::compare(Planes<const float> a, const float* b, std::size_t count,
                                      float* out) const {
  for_each_block(count, [&](std::size_t first, std::size_t n) {
    const auto get_second = [b](std::size_t c, std::size_t) { return b[c]; };
    compare_block<kBlockSize>(a.offset_by(first), 1, get_second, 1, n, out + first);
  });
}

SNA_VECTORIZED float Distance::compare_means(const float* a, float size_a, const float* b,
                                             float size_b) const {
  float out;
  const auto get_second = [b](std::size_t c, std::size_t) { return b[c]; };
  compare_block<1>({a, 1, channels()}, 1 / size_a, get_second, 1 / size_b, 1, &out);
  return out;
}

EmbeddedImage::EmbeddedImage(Context& context, const Pixels& pixels, const Distance& distance,
                             Stage stage) {
  // Planes a power of two apart would compete for the same cache sets.
  const std::size_t stride = pixels.size + 80;
  values_ = Buffer<float>(stride * pixels.channels);
  planes_ = {values_.data(), stride, pixels.channels};
  context.for_each_chunk({pixels.size, 1 + (1 << 16) / pixels.channels}, [&](Chunk chunk) {
    for_each_block(chunk.end - chunk.begin, [&](std::size_t first, std::size_t count) {
      const Planes<float> block = planes_.offset_by(chunk.begin + first);
      pixels.read(chunk.begin + first, count, block);
      distance.whiten(block, count);
      if (stage == Stage::embedded) distance.normalize(block, count);
    });
  });
}

}  // namespace sna::color
