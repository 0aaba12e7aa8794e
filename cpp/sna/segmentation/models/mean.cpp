#include "sna/segmentation/models/mean.hpp"

#include <cmath>

#include "sna/segmentation/models/tuning.hpp"

namespace sna::segmentation::models {
namespace {

// Up to this many channels, a region stores the mean of x x^T. For more, that matrix is too large,
// and the mean of |x| x approximates one step of the power method from a direction near all x.
constexpr std::size_t kMaxScatterChannels = 8;
constexpr int kMaxPowerSteps = 32;

}  // namespace

MeanModel::Moments MeanModel::choose_moments(const color::Distance& distance, bool use_principal) {
  if (!use_principal || !distance.is_scale_free()) return Moments::none;
  return distance.channels() <= kMaxScatterChannels ? Moments::scatter : Moments::weighted;
}

std::size_t MeanModel::count_features(std::size_t channels, Moments moments) {
  return channels * (moments == Moments::none       ? 1
                     : moments == Moments::weighted ? 2
                                                    : 1 + channels);
}

MeanModel::MeanModel(Context& context, const Pixels& pixels, const color::Distance& distance,
                     bool use_principal)
    : RegionModel(count_features(pixels.channels, choose_moments(distance, use_principal))),
      distance_(distance),
      channels_(pixels.channels),
      moments_(choose_moments(distance, use_principal)),
      pixels_(context, pixels, distance, color::EmbeddedImage::Stage::whitened) {}

float MeanModel::compute_dot(const float* a, const float* b) const {
  float sum = 0;
  for (std::size_t c = 0; c < channels_; ++c) sum += a[c] * b[c];
  return sum;
}

void MeanModel::add_features(Node pixel, double* sums) const {
  const Planes<const float> x = pixels().offset_by(pixel);
  for (std::size_t c = 0; c < channels_; ++c) sums[c] += *x[c];
  sums += channels_;
  if (moments_ == Moments::scatter) {
    for (std::size_t c = 0; c < channels_; ++c) {
      for (std::size_t d = 0; d < channels_; ++d) *sums++ += double(*x[c]) * *x[d];
    }
  } else if (moments_ == Moments::weighted) {
    double squared_norm = 0;
    for (std::size_t c = 0; c < channels_; ++c) squared_norm += double(*x[c]) * *x[c];
    for (std::size_t c = 0; c < channels_; ++c) sums[c] += std::sqrt(squared_norm) * *x[c];
  }
}

// Rotates the mean in `out`. It keeps its length, which the statistical tests use as the signal.
void MeanModel::rotate_to_principal_direction(const float* moments, float* out) const {
  const double length = std::sqrt(compute_dot(out, out));
  const auto rotate_to = [&](const auto* direction) {
    double squared_norm = 0, change = 0;
    for (std::size_t c = 0; c < channels_; ++c) squared_norm += double(direction[c]) * direction[c];
    if (!(squared_norm > 0)) return false;
    const double scale = length / std::sqrt(squared_norm);
    for (std::size_t c = 0; c < channels_; ++c) {
      const float value = float(direction[c] * scale);
      change += std::abs(std::exchange(out[c], value) - value);
    }
    return change > 1e-5 * length;
  };
  if (moments_ == Moments::weighted) return void(rotate_to(moments));
  double product[kMaxScatterChannels];
  for (int step = 0; step < kMaxPowerSteps; ++step) {
    for (std::size_t c = 0; c < channels_; ++c) {
      product[c] = 0;
      for (std::size_t d = 0; d < channels_; ++d) {
        product[c] += double(moments[c * channels_ + d]) * out[d];
      }
    }
    if (!rotate_to(product)) return;
  }
}

Buffer<float> MeanModel::build_color_table(
    Context& context, const std::function<void(Node, float*)>& write_color) const {
  Buffer<float> table(n_regions() * channels_);
  context.for_each({n_regions(), 1 + (1 << 13) / channels_}, [&](std::size_t region) {
    float* const color = &table[region * channels_];
    write_color(Node(region), color);
    distance_.normalize({color, 1, channels_}, 1);
  });
  return table;
}

void MeanModel::update_descriptors(Context& context) {
  colors_ = build_color_table(context, [&](Node region, float* color) {
    std::copy_n(features(region), channels_, color);
    if (moments_ != Moments::none)
      rotate_to_principal_direction(features(region) + channels_, color);
  });
}

void MeanModel::compare(const Buffer<float>& table, std::span<const NodePair> pairs, float* phi,
                        std::vector<float>& scratch) const {
  scratch.resize(2 * pairs.size() * channels_);
  const Planes<float> a{scratch.data(), 2 * pairs.size(), channels_}, b = a.offset_by(pairs.size());
  for (std::size_t c = 0; c < channels_; ++c) {
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      a[c][i] = table[pairs[i].first * channels_ + c];
      b[c][i] = table[pairs[i].second * channels_ + c];
    }
  }
  distance_.compare(a, b, pairs.size(), phi);
}

void MeanModel::compare(std::span<const NodePair> pairs, float* phi,
                        std::vector<float>& scratch) const {
  compare(colors_, pairs, phi, scratch);
}

// The direction of a darker color is more sensitive to noise.
float MeanModel::reliability(Node region) const {
  return size(region) *
         (distance_.is_scale_free() ? compute_dot(features(region), features(region)) : 1);
}

float MeanModel::compute_unary_cost(Node pixel, Node region, float beta) const {
  float stack_buffer[64];
  std::vector<float> heap_buffer(channels_ > std::size(stack_buffer) ? channels_ : 0);
  float* const color = heap_buffer.empty() ? stack_buffer : heap_buffer.data();
  for (std::size_t c = 0; c < channels_; ++c) color[c] = pixels()[c][pixel];
  distance_.normalize({color, 1, channels_}, 1);
  const float distance = distance_.compare_means(color, 1, &colors_[region * channels_], 1);
  const float ratio = distance / std::max(beta, 1e-30f);
  return tuning::kMeanUnaryWeight * (distance_.is_squared() ? std::sqrt(ratio) : ratio);
}

}  // namespace sna::segmentation::models
