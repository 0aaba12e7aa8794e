#include "sna/segmentation/appearance/significance.hpp"

#include <numeric>

namespace sna::segmentation::appearance {
namespace {

// The constants were tuned together on simulated fields of objects and of noise, on DSB2018's train
// split, and on BSDS500's train split, whose photographs must not count as fields of objects.

constexpr float kMinNoise = 0.05f;  // Weaker edges are rounding errors in shading.
constexpr float kMinStepOverNoise = 0.8f;
constexpr float kConstantVariation = 0.02f;  // A superpixel with less variation is constant.
constexpr float kWeakestEdgeWeight = 0.9f;
constexpr Node kSampleSize = 256;

// A step edge is a ridge: it is stronger than the region inside it, unlike a blurred edge's slope.
// Its color step is a multiple of its strength, unlike that of a thin line.
constexpr float kMinRidgeRatio = 1.05f, kMinStepRatio = 2.3f;
// Its evidence is the logarithm of its strength over the noise, plus weighted logarithms of its
// length, of the step ratio, and of a color step that is rare in a much larger surrounding region.
constexpr float kMinEdgeEvidence = 1.55f;
constexpr float kLengthWeight = 0.55f, kMaxLogLength = 3.3f;
constexpr float kStepWeight = 0.3f, kTypicalLogStep = 1.3f, kMaxLogStep = 2;
constexpr float kRareStepWeight = 0.6f, kRareLogStep = 2.87f, kSurroundingAreaRatio = 6;
constexpr float kMaxNoiseDeficit = 0.75f;  // The logarithm of the typical over the local noise.

// Two objects that touch have more variation than the typical noise, and differ from the background
// by a multiple of their strength. Their boundary is short, and no weaker than their interiors.
constexpr float kMinLogObjectNoise = 0.24f, kMinContrastRatio = 3.5f, kMinNeckRatio = 1.08f;
constexpr float kMinNeckEvidence = 0.6f;
constexpr float kLargerRidgeWeight = 0.55f, kNeckWeight = 0.52f, kNeckNoiseWeight = 0.22f;
constexpr float kAreaWeight = 0.4f, kTypicalLogArea = 5, kMaxLogArea = 6;

// Above the score's threshold, a ridge of this ratio is significant, whatever the noise.
constexpr float kMinDissimilarRidgeRatio = 1.65f;
constexpr float kMinDoubtfulRidgeRatio = 1.4f;

// A ridge is structure in proportion to its length and to the logarithm of its strength over the
// typical noise, within these bounds. The prior makes an image of noise alone a field of objects.
constexpr float kMinLogStructure = 1, kMaxLogStructure = 2.3f, kPriorStructure = 0.0053f;
constexpr float kMinStructureStepRatio = 2, kMinExplainedFraction = 0.58f;
constexpr float kMaxInteriorStructure = 0.5f;  // Relative to its outline, an object's is ignored.
constexpr float kMaxObjectFraction = 0.06f, kMinBackgroundFraction = 0.15f;  // Of the image's area.
// If two regions that are too large to be objects have a score this far above the threshold, the
// image has no single background, and the objects must explain a larger fraction. Constant areas,
// such as a border's fill, are excluded from the regions' areas.
constexpr float kSplitBackgroundScoreMargin = 1.5f, kMinSplitExplainedFraction = 0.85f;

float compute_log(float value) { return approximate_log(value + 0.01f); }

// Returns the typical ratio of color differences to lightness differences.
float estimate_color_gain(const Csr<Boundary>& graph, std::span<const RegionFeatures> features) {
  float sum = 0, count = 0;
  for (Node u = 0; u < graph.size(); u += graph.size() / kSampleSize + 1) {
    float color = 1e-6f, lightness = 1e-6f;
    graph.for_each_arc(u, [&](Node v, const Boundary&) {
      color += compute_color_error(features[u].mean, features[v].mean);
      lightness += compute_squared_distance(features[u].mean, features[v].mean, 0, 1);
    });
    sum += approximate_log(color / lightness), ++count;
  }
  return std::exp(sum / std::max(count, 1.f) / 2);
}

}  // namespace

BoundaryTest::BoundaryTest(Context& context, const Csr<Boundary>& graph,
                           std::span<const RegionFeatures> features, const MergeOptions& options)
    : options_(options), regions_(features.size()) {
  const float min_noise = std::max(kMinNoise, options.noise);
  const float color_gain = estimate_color_gain(graph, features);
  const float constant_texture = kTextureGain * approximate_log(kConstantVariation + kTextureFloor);
  context.for_each({features.size(), 1024}, [&](std::size_t u) {
    const RegionFeatures& region = features[u];
    // The texture ignores step edges, and the weakest boundary is the one farthest from them.
    const float variation = std::exp(region.mean[kTextureIndex] / kTextureGain) - kTextureFloor;
    float noise = std::min(region.boundary_strength, color_gain * variation), error = 1e12f;
    graph.for_each_arc(Node(u), [&](Node v, const Boundary& boundary) {
      noise = std::min(noise, kWeakestEdgeWeight * boundary.mean());
      error = std::min(error, compute_color_error(region.mean, features[v].mean));
    });
    regions_[u] = {region.area,
                   region.boundary_strength,
                   compute_log(std::max(min_noise, noise)),
                   compute_log(std::sqrt(error) + kMinStepOverNoise * min_noise),
                   0,
                   region.mean[kTextureIndex] > constant_texture ? 1.f : 0.f};
  });

  // The background color is a mean in which the smoothest superpixels dominate.
  double area = 1, log_noise = compute_log(min_noise), weight = 1e-20, colors[kColorAxes] = {};
  for (std::size_t u = 0; u < features.size(); ++u, context.tick()) {
    const RegionFeatures& region = features[u];
    if (regions_[u].varying_fraction == 0) continue;
    const float strength = region.boundary_strength + min_noise;
    const float smoothness = region.area / (strength * strength);
    area += region.area, log_noise += region.area * regions_[u].log_noise, weight += smoothness;
    for (std::size_t c = 0; c < kColorAxes; ++c) colors[c] += smoothness * region.mean[c];
  }
  typical_log_noise_ = float(log_noise / area), varying_area_ = float(area);
  FeatureVector background{};
  for (std::size_t c = 0; c < kColorAxes; ++c) background[c] = float(colors[c] / weight);
  context.for_each({features.size(), 1 << 14}, [&](std::size_t u) {
    regions_[u].contrast = std::sqrt(compute_color_error(features[u].mean, background));
  });
}

bool BoundaryTest::is_step_edge(const Merge& merge, const Region& smaller,
                                const Region& larger) const {
  if (!(merge.boundary_strength > kMinRidgeRatio * smaller.strength &&
        merge.color_step > kMinStepRatio * merge.boundary_strength)) {
    return false;
  }
  const float log_strength = compute_log(merge.boundary_strength);
  const float log_step = compute_log(merge.color_step);
  const float log_length =
      approximate_log(merge.boundary_length) / float(std::max(1, options_.dimensions - 1));
  const float evidence =
      log_strength + kLengthWeight * std::min(log_length - kMaxLogLength, 0.f) +
      kStepWeight * (std::min(log_step - log_strength, kMaxLogStep) - kTypicalLogStep);
  const auto stands_out = [&](const Region& object, const Region& surrounding) {
    const float log_noise = std::max(surrounding.log_noise, typical_log_noise_ - kMaxNoiseDeficit);
    const float rarity = std::max(0.f, log_step - surrounding.log_step - kRareLogStep) *
                         std::min(1.f, surrounding.area / (kSurroundingAreaRatio * object.area));
    return evidence - log_noise + kRareStepWeight * rarity > kMinEdgeEvidence;
  };
  return stands_out(smaller, larger) ||
         (merge.boundary_strength > kMinRidgeRatio * larger.strength &&
          stands_out(larger, smaller));
}

bool BoundaryTest::is_neck(const Merge& merge, const Region& smaller, const Region& larger) const {
  const auto is_object = [&](const Region& region) {
    return region.log_noise > typical_log_noise_ + kMinLogObjectNoise &&
           region.contrast > kMinContrastRatio * region.strength;
  };
  if (!(is_object(smaller) && is_object(larger) &&
        merge.boundary_strength > kMinNeckRatio * smaller.strength)) {
    return false;
  }
  const float log_strength = compute_log(merge.boundary_strength);
  const float log_area = approximate_log(smaller.area);
  const float log_side = log_area * (1 - 1 / float(options_.dimensions));
  return log_strength - compute_log(smaller.strength) +
             kLargerRidgeWeight * (log_strength - compute_log(larger.strength)) +
             kNeckNoiseWeight * (log_strength - larger.log_noise) +
             kNeckWeight * (log_side - approximate_log(merge.boundary_length)) +
             kAreaWeight * (std::min(log_area, kMaxLogArea) - kTypicalLogArea) >
         kMinNeckEvidence;
}

bool BoundaryTest::is_significant(const Merge& merge) const {
  if (merge.smaller_area < options_.min_size) return false;
  const auto [smaller, larger] =
      std::ranges::minmax(regions_[merge.survivor], regions_[merge.absorbed], {}, &Region::area);
  // The score is reliable for regions that are too large to be objects.
  if (smaller.area > kMaxObjectFraction * varying_area_ && merge.score <= options_.threshold)
    return false;
  return is_step_edge(merge, smaller, larger) || is_neck(merge, smaller, larger) ||
         (merge.score > options_.threshold &&
          merge.boundary_strength > kMinDissimilarRidgeRatio * smaller.strength);
}

bool BoundaryTest::is_doubtful(const Merge& merge) const {
  const auto [smoother, other] = std::ranges::minmax(
      regions_[merge.survivor], regions_[merge.absorbed], {}, &Region::strength);
  return merge.smaller_area >= options_.min_size &&
         smoother.area < kMaxObjectFraction * varying_area_ &&
         merge.boundary_strength > kMinDoubtfulRidgeRatio * smoother.strength &&
         compute_log(merge.boundary_strength) > typical_log_noise_ + kMinEdgeEvidence;
}

void BoundaryTest::apply_merge(const Merge& merge) {
  Region& survivor = regions_[merge.survivor];
  const Region& absorbed = regions_[merge.absorbed];
  survivor.area += absorbed.area;
  const float fraction = absorbed.area / survivor.area;
  for (float Region::* mean : {&Region::strength, &Region::log_noise, &Region::log_step,
                               &Region::contrast, &Region::varying_fraction}) {
    survivor.*mean += fraction * (absorbed.*mean - survivor.*mean);
  }
}

bool BoundaryTest::explains_structure(Context& context, std::span<const Merge> merges) const {
  BoundaryTest test = *this;
  std::vector<float> unexplained(regions_.size());  // The structure inside each region.
  double explained = 0;
  float min_explained_fraction = kMinExplainedFraction;
  for (const Merge& merge : merges) {
    context.tick();
    const auto [u, v] = std::ranges::minmax(merge.survivor, merge.absorbed, {},
                                            [&](Node node) { return test.regions_[node].area; });
    const Region &smaller = test.regions_[u], &larger = test.regions_[v];
    const float varying_area =
        std::min(smaller.area * smaller.varying_fraction, larger.area * larger.varying_fraction);
    if (varying_area > kMaxObjectFraction * varying_area_ &&
        merge.score > options_.threshold + kSplitBackgroundScoreMargin) {
      min_explained_fraction = kMinSplitExplainedFraction;
    }
    float structure = 0;
    if (merge.boundary_strength > kMinRidgeRatio * std::max(smaller.strength, larger.strength) &&
        merge.color_step > kMinStructureStepRatio * merge.boundary_strength) {
      const float log_ratio = compute_log(merge.boundary_strength) - typical_log_noise_;
      structure = merge.boundary_length *
                  (std::clamp(log_ratio, kMinLogStructure, kMaxLogStructure) - kMinLogStructure);
    }
    float remaining = std::exchange(unexplained[v], 0.f);
    const float inside = std::exchange(unexplained[u], 0.f);
    if (smaller.area < options_.min_size || !is_step_edge(merge, smaller, larger)) {
      remaining += inside + structure;
    } else if (smaller.area < kMaxObjectFraction * varying_area_ &&
               larger.area > kMinBackgroundFraction * varying_area_) {
      explained += structure;
      remaining += std::max(0.f, inside - kMaxInteriorStructure * structure);
    } else {
      remaining += inside;
    }
    unexplained[merge.survivor] = remaining;
    explained += kPriorStructure * merge.boundary_length;
    test.apply_merge(merge);
  }
  const double total = std::accumulate(unexplained.begin(), unexplained.end(), explained);
  return explained > min_explained_fraction * total;
}

}  // namespace sna::segmentation::appearance
