#include "sna/segmentation/appearance/codebook.hpp"

#include "sna/color/prototypes.hpp"

namespace sna::segmentation::appearance {
namespace {

constexpr std::size_t kSampleSize = 16 * kBins;
constexpr int kIterations = 4;
// The kernel variance is this fraction of the mean squared error, plus a squared visible step.
constexpr float kErrorFraction = 0.25f, kMinVariance = 2.25f;

// The last bin collects rare objects: regions this many kernel variances from every center.
constexpr float kOutlierDistance = 64;

// Features are logarithmic beyond this magnitude, so that an extreme region, such as a saturated
// speck, does not determine the kernel variance.
constexpr float kLinearLimit = 128;

FeatureVector compress_extremes(FeatureVector features) {
  for (float& value : features) {
    if (const float ratio = std::abs(value) / kLinearLimit; ratio > 1)
      value = std::copysign(kLinearLimit * (1 + approximate_log(ratio) / 4), value);
  }
  return features;
}

// A pairwise reduction, which vectorizes and rounds identically at every vector width.
template <class Combine>
float reduce_bins(std::array<float, kBins> values, Combine combine) {
  const auto halve = [&](auto... half) {
    (([&] {
       for (std::size_t k = 0; k < half; ++k) values[k] = combine(values[k], values[k + half]);
     }()),
     ...);
  };
  halve(32u, 16u, 8u, 4u, 2u, 1u);
  return values[0];
}

SNA_VECTORIZED void add_soft_assignment(const Codebook& codebook, const RegionFeatures& region,
                                        Histogram& histogram) {
  const FeatureVector features = compress_extremes(region.mean);
  std::array<float, kBins> weights;
  for (std::size_t k = 0; k < kBins; ++k) {
    float sum = 0;
    for (std::size_t c = 0; c < kFeatures; ++c) {
      const float difference = features[c] - codebook.centers[c][k];
      sum += difference * difference;
    }
    weights[k] = sum;
  }
  weights.back() = kOutlierDistance * codebook.kernel_variance;
  const float min_distance = reduce_bins(weights, [](float a, float b) { return a < b ? a : b; });
  // (1 - x / 8)^8 approximates exp(-x), with finite support.
  const float rate = 1 / (16 * codebook.kernel_variance);
  for (float& weight : weights) {
    weight = 1 - (weight - min_distance) * rate;
    weight = weight > 0.1f ? weight * weight : 0;
    weight *= weight;
    weight *= weight;
  }
  const float scale = region.area / reduce_bins(weights, std::plus{});
  for (std::size_t k = 0; k < kBins; ++k) histogram.bins[k] += scale * weights[k];
}

}  // namespace

void Codebook::add_to_histogram(const RegionFeatures& region, Histogram& histogram) const {
  add_soft_assignment(*this, region, histogram);
}

Codebook fit_codebook(Context& context, std::span<const RegionFeatures> features) {
  double total_area = 0, cumulative_area = 0;
  for (const RegionFeatures& region : features) total_area += region.area;
  std::vector<float> sample(kFeatures * kSampleSize);
  std::size_t i = 0;
  for (const RegionFeatures& region : features) {
    cumulative_area += region.area;
    for (; i < kSampleSize && (i + 0.5) * total_area < cumulative_area * kSampleSize; ++i) {
      const FeatureVector values = compress_extremes(region.mean);
      for (std::size_t c = 0; c < kFeatures; ++c) sample[c * kSampleSize + i] = values[c];
    }
  }
  const color::WeightedColors colors{{sample.data(), kSampleSize, kFeatures}, kSampleSize, {}};
  const color::Distance distance("sqeuclidean", kFeatures);
  color::Prototypes centers{kFeatures, {}};
  // A stride near the golden section of the sample spreads the initial centers over the image.
  for (std::size_t k = 0; k + 1 < kBins; ++k) colors.copy(k * 633 % kSampleSize, centers.add());
  std::vector<Node> labels(kSampleSize);
  double error = 0;
  for (int step = 0; step < kIterations; ++step) {
    error = color::classify_pixels(context, colors, distance, centers, labels.data());
    color::update_prototypes(context, colors, labels.data(), color::CenterRule::mean, centers);
  }
  Codebook codebook{{}, kErrorFraction * float(error / kSampleSize) + kMinVariance};
  for (std::size_t k = 0; k < centers.size(); ++k) {
    for (std::size_t c = 0; c < kFeatures; ++c) codebook.centers[c][k] = centers[k][c];
  }
  return codebook;
}

}  // namespace sna::segmentation::appearance
