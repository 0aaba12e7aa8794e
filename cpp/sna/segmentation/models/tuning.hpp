// The constants of the region models. They were tuned on BSDS500's training photographs and on
// rendered glossy scenes other than those that the benchmarks report.
#pragma once

namespace sna::segmentation::models::tuning {

// Automatic betas and the graduated schedule, as ratios of color differences.
inline constexpr float kMeanBeta = 3, kPooledBeta = 3;  // Relative to the edge model's beta.
inline constexpr float kScheduleStart = 0.25f, kScheduleStep = 1.42f;
inline constexpr float kStallRatio = 0.75f;  // Beta increases after a level keeps this many nodes.

// The unary cost of a pixel, in units of boundary length.
inline constexpr float kMeanUnaryWeight = 0.5f;    // At a distance of beta from the region's mean.
inline constexpr float kHistogramUnaryWeight = 1;  // Per nat under the region's histogram.

// The pooled model. Sizes are in pixels.
inline constexpr float kSuperpixelSize = 6, kBlurWidth = 3;
inline constexpr float kSuperpixelBeta = 2;  // Relative to the edge model's beta.
inline constexpr float kPoolingSize = 50;    // A mean of this size has the material's variance.
inline constexpr float kMinContactFraction = 0.15f;  // Of an artifact's perimeter, for its parent.
inline constexpr float kContrastWeight = 0.45f;      // Full contrast adds this fraction of beta.
inline constexpr float kHalfContrast = 2;            // Relative to the edge model's beta.
inline constexpr float kContrastDiscount = 0.7f;     // On the boundary cost, at full contrast.

// Highlights in the pooled model.
inline constexpr float kMinColorRatio = 0.5f;      // Of chroma or saturation, within one material.
inline constexpr float kGraySaturation = 0.1f;     // Chroma divided by the white component.
inline constexpr float kClippingLevel = 0.8f;      // Relative to the sensor's range.
inline constexpr float kMaxHighlightSize = 0.25f;  // Relative to the size of its surface.
inline constexpr float kMaxHighlightGradient = 0.4f;  // Per pixel, relative to its contrast.

// The histogram model.
inline constexpr float kHistogramBeta = 0.75f;
inline constexpr float kTiledSuperpixelSize = 16;  // In pixels.
inline constexpr float kBinPseudocount = 0.5f, kBinPseudofraction = 0.005f;

}  // namespace sna::segmentation::models::tuning
