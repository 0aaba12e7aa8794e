#include "sna/color/classes.hpp"

#include "sna/color/kmeans.hpp"

namespace sna::color {
namespace {

// A pixel has weight 1 until its mean neighbor distance exceeds this multiple of the median.
constexpr float kOutlierFactor = 2;
// In a noise-free image every edge is an outlier, and thin lines must retain some weight.
constexpr float kMinWeight = 0.02f;

// 7.5. The distance already divides by the noise variance, so the weight is the ratio of the noise
// variance to the local variance.
Buffer<float> compute_reliability(Context& context, const MaskedImage& image,
                                  const Distance& distance) {
  Buffer<float> weights = compute_neighbor_distances(context, image, distance, Reduction::mean);
  const float threshold = kOutlierFactor * estimate_median_distance(context, weights, image.mask);
  context.for_each({weights.size(), 1 << 16}, [&](std::size_t u) {
    const float local = weights[u];
    weights[u] = std::isnan(local)    ? 0
                 : local <= threshold ? 1
                                      : std::max(threshold / local, kMinWeight);
  });
  return weights;
}

// The hue under a saturated highlight cannot be recovered.
void downweight_saturated(Context& context, const Pixels& pixels, float saturation,
                          float* weights) {
  context.for_each_chunk({pixels.size, 1 + (1 << 15) / pixels.channels}, [&](Chunk chunk) {
    const std::size_t count = chunk.end - chunk.begin;
    std::vector<float> values(count * pixels.channels);
    pixels.read(chunk.begin, count, {values.data(), count, pixels.channels});
    for (std::size_t c = 0; c < pixels.channels; ++c) {
      for (std::size_t i = 0; i < count; ++i) {
        float& weight = weights[chunk.begin + i];
        weight = values[c * count + i] >= saturation ? std::min(weight, kMinWeight) : weight;
      }
    }
  });
}

}  // namespace

float estimate_median_distance(Context& context, const Buffer<float>& means,
                               std::span<const bool> mask) {
  std::vector<float> values;
  for (const Node u : sample_nodes(context, means.size(), mask, 1 << 13, 0)) {
    values.push_back(means[u]);
  }
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ptrdiff_t(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

Classes cluster_pixels(Context& context, const MaskedImage& image, const Distance& distance,
                       Prototypes initial, const ClusterOptions& options) {
  const std::size_t size = image.pixels.size;
  context.begin_stage(options.mrf ? 0.05 : 0.4);
  const EmbeddedImage whitened(context, image.pixels, distance, EmbeddedImage::Stage::whitened);
  Buffer<float> weights;
  if (options.mrf && options.mrf->reliability) {
    weights = compute_reliability(context, image, distance);
    if (distance.ignores_highlights()) {
      downweight_saturated(context, image.pixels, options.mrf->saturation, weights.data());
    }
  } else if (!image.mask.empty()) {
    weights = Buffer<float>(size);
    context.for_each({size, 1 << 16}, [&](std::size_t u) { weights[u] = image.mask[u]; });
  }
  const WeightedColors colors{whitened.planes(), size, {weights.data(), weights.size()}};

  Classes classes{Buffer<Node>(context, size, 0), std::move(initial), 0.};
  const bool is_automatic = !classes.prototypes.size();
  if (is_automatic) {
    classes.prototypes =
        initialize_prototypes(context, colors, image.mask, distance, options.class_count,
                              options.center_rule, options.seed);
    if (!classes.prototypes.size()) return classes;
  }
  context.begin_stage(options.mrf ? 0.15 : 1);
  Node* const labels = classes.labels.data();
  if (is_automatic || (options.update == PrototypeUpdate::mean && !options.mrf)) {
    fit_prototypes(context, colors, distance, options.center_rule, classes.prototypes, labels);
  }
  classes.energy = classify_pixels(context, colors, distance, classes.prototypes, labels);
  if (options.mrf) {
    context.begin_stage(1);
    anneal_classes(context, image, colors, distance, options, classes);
  }
  return classes;
}

}  // namespace sna::color
