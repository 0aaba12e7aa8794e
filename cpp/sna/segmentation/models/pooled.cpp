#include "sna/segmentation/models/pooled.hpp"

#include <cmath>

#include "sna/segmentation/models/tuning.hpp"

namespace sna::segmentation::models {
namespace {

bool compares_hues(const color::Distance& distance) {
  return distance.is_scale_free() && distance.ignores_highlights();
}

float square(float x) { return x * x; }

}  // namespace

PooledModel::PooledModel(Context& context, const Pixels& pixels, const color::Distance& distance)
    : MeanModel(context, pixels,
                compares_hues(distance) ? distance.with_white_fraction(1) : distance, false),
      compares_hues_(compares_hues(distance)),
      max_color_(channels_, 1) {
  distance_.whiten({max_color_.data(), 1, channels_}, 1);
}

void PooledModel::update_descriptors(Context& context) {
  MeanModel::update_descriptors(context);
  if (!compares_hues_) return;
  const float* const axis = distance_.white_axis().data();
  reflections_ = Buffer<Reflection>(n_regions());
  hues_ = build_color_table(context, [&](Node region, float* hue) {
    const float* const mean = features(region);
    const float white = compute_dot(mean, axis);
    for (std::size_t c = 0; c < channels_; ++c) hue[c] = mean[c] - white * axis[c];
    const float chroma = std::sqrt(compute_dot(hue, hue));
    reflections_[region] = {white, chroma, chroma / std::max({white, chroma, 1e-30f})};
  });
}

// Returns the weight in [0, 1] of the white component of two colors. Shading preserves saturation
// and a highlight preserves chroma, so a color that has lost most of both is another material. Near
// gray, hue is uninformative.
float PooledModel::compute_white_weight(Node a, Node b) const {
  Reflection low = reflections_[a], high = reflections_[b];  // Ordered by saturation.
  if (std::pair(low.saturation, a) > std::pair(high.saturation, b)) std::swap(low, high);
  const float color_ratio = std::max(low.saturation / std::max(high.saturation, 1e-30f),
                                     low.chroma / std::max(high.chroma, 1e-30f));
  const float colorfulness = std::min(
      {1.f, color_ratio / tuning::kMinColorRatio, high.saturation / tuning::kGraySaturation});
  return square(1 - colorfulness);
}

void PooledModel::compare(std::span<const NodePair> pairs, float* phi,
                          std::vector<float>& scratch) const {
  MeanModel::compare(colors_, pairs, phi, scratch);
  if (compares_hues_) {
    float hue_distances[kBatchSize];
    MeanModel::compare(hues_, pairs, hue_distances, scratch);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const float weight = compute_white_weight(pairs[i].first, pairs[i].second);
      // The angle between the hues of two grays is noise. The statistical tests account for that.
      const float hue_weight =
          distance_.is_statistical() ? 1 : square(square(1 - std::sqrt(weight)));
      phi[i] = weight * phi[i] + hue_weight * hue_distances[i];
    }
  }
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    // The variance of a difference of means, relative to that of the material.
    const float uncertainty = 1 / size(pairs[i].first) + 1 / size(pairs[i].second);
    const float variance = 1 + tuning::kPoolingSize * uncertainty;
    phi[i] /= distance_.is_squared() ? variance : std::sqrt(variance);
  }
}

bool PooledModel::is_between(Node region, Node a, Node b) const {
  const auto compute_distance = [&](Node u, Node v) {
    // The distance between unit vectors does not depend on brightness.
    const float *const x = features(u), *const y = features(v);
    const bool normalize = distance_.is_scale_free();
    const float scale_x = normalize ? 1 / std::sqrt(std::max(compute_dot(x, x), 1e-30f)) : 1;
    const float scale_y = normalize ? 1 / std::sqrt(std::max(compute_dot(y, y), 1e-30f)) : 1;
    float sum = 0;
    for (std::size_t c = 0; c < channels_; ++c) sum += square(x[c] * scale_x - y[c] * scale_y);
    return sum;
  };
  return compute_distance(a, b) >
         std::max(compute_distance(region, a), compute_distance(region, b));
}

// Clipping destroys the hue. A highlight is still smaller, brighter and less saturated than its
// surface, and its boundary is gradual, unlike that of a white object.
bool PooledModel::is_clipped_highlight(Node region, Node surface, const Boundary& boundary) const {
  bool is_clipped = false;
  float contrast = 0;
  for (std::size_t c = 0; c < channels_; ++c) {
    is_clipped |= features(region)[c] >= tuning::kClippingLevel * max_color_[c];
    contrast += square(features(region)[c] - features(surface)[c]);
  }
  const Reflection highlight = reflections_[region], diffuse = reflections_[surface];
  return is_clipped && size(region) < tuning::kMaxHighlightSize * size(surface) &&
         highlight.white > diffuse.white && highlight.saturation < diffuse.saturation &&
         boundary.mean() < square(tuning::kMaxHighlightGradient) * contrast;
}

Node PooledModel::find_artifact_parent(const Csr<Boundary>& graph, Node region) const {
  Csr<Boundary>::Arc first{region, {}}, second = first;  // The two longest boundaries.
  float perimeter = 0;
  Node largest = region;
  Boundary to_largest;
  graph.for_each_arc(region, [&](Node v, const Boundary& boundary) {
    perimeter += boundary.length;
    if (boundary.length > second.data.length) second = {v, boundary};
    if (second.data.length > first.data.length) std::swap(first, second);
    if (size(v) > size(largest)) largest = v, to_largest = boundary;
  });
  if (compares_hues_ && to_largest.length > tuning::kMinContactFraction * perimeter &&
      is_clipped_highlight(region, largest, to_largest)) {
    return largest;
  }
  const bool is_blurred_edge = 2 * size(region) < tuning::kBlurWidth * perimeter &&
                               second.data.length > tuning::kMinContactFraction * perimeter &&
                               is_between(region, first.to, second.to);
  if (!is_blurred_edge) return region;
  return first.data.mean() <= second.data.mean() ? first.to : second.to;
}

}  // namespace sna::segmentation::models
