// The tuned constants of the default method. Phase is in cycles throughout.
//
// They were tuned jointly to minimize the number of pixels on a wrong cycle, on Long's Peak and on
// every kind of scene in benchmarks/scenes.py with seeds from 100. The two bridge constants were
// also tuned on the volcano scenes of seeds 1 and 4.
#pragma once

namespace sna::unwrapping::tuning {

// The filter has a gain of 1/2 at this ratio of a frequency's power to the noise power.
constexpr float kHalfGainSnr = 4.0f;
// The noise estimated from the spectrum is at most this multiple of what coherence predicts.
constexpr float kNoiseBoundFactor = 1.0f;
// Without coherence, the resultant length is at least 1 - this * mean squared second difference.
constexpr float kCurvatureCost = 50.0f;

// Phase is not filtered if this many patches to each side have no residue and this many loops. A
// third of the loops of white noise are residues.
constexpr int kResidueRadius = 2, kMinLoops = 32;
// There, the wrapped difference has at least this margin, relative to a noise-free edge.
constexpr float kMinConsistentMargin = 0.1f;

// An edge's variance about the local gradient is a minimum plus a multiple of its dispersion.
constexpr float kMinGradientVariance = 0.004f;
constexpr float kDispersionFactor = 0.05f;
// The cost of a jump is truncated at this value, in nats.
constexpr float kJumpCost = 16.0f;
// A phasor of this relative length biases the regional gradient toward zero.
constexpr float kZeroGradientPrior = 2.0f;
// The cost of deviating from the regional gradient, in nats per (cycle / pixel).
constexpr float kSteepnessCost = 24.0f;

// A pixel merges with a neighbor in its cell if their edge has this fraction of its best margin.
constexpr float kMinMarginFraction = 0.6f;
// Margins within this tolerance count as equal, which keeps cells large in noise.
constexpr float kMarginTolerance = 0.003f;
// A cell is 2^kCellBits pixels wide, or half of that in a volume.
constexpr int kCellBits = 3;
// Graph cuts refine levels of up to max(pixels / kPixelsPerCutNode, kMinCutNodeLimit) nodes.
constexpr float kPixelsPerCutNode = 64.0f;
constexpr float kMinCutNodeLimit = 20000.0f;
// A level is skipped unless it has this multiple of the nodes of the last refined level.
constexpr float kCutLevelRatio = 1.7f;
// The limit on arc visits per edge, for all cuts of a level. Noise would need far more.
constexpr float kCutBudget = 50.0f;

// A pixel with a lower filtered magnitude belongs to no component.
constexpr float kMinMagnitude = 0.15f;
// A lower magnitude marks a gap to be bridged. Filtered noise can almost reach this value.
constexpr float kGapMagnitude = 0.24f;
// The gain of a bridge of length 1, relative to a noise-free edge.
constexpr float kBridgeGain = 1.0f;
// Two regions are in one component if their boundary has this affinity, in noise-free edges.
constexpr float kMinAffinity = 0.6f;

// A square of patches is frustrated if the fraction of its gain that the solution loses exceeds
// this multiple of its dispersion, and clear below the second. Both were set on noise after boxcars
// of 2 to 25 pixels and Gaussians of 1 to 14, with and without islands of signal.
constexpr double kNoiseFrustration = 0.009, kClearFrustration = 0.001;
// A patch is noise if most squares of one side around it are frustrated, unless it is in a clear
// square. Sides are in patches. Only a wide filter needs large squares, and it lowers dispersion.
struct NoiseScale {
  int side, clear_side;
  double max_dispersion;
};
constexpr NoiseScale kNoiseScales[] = {{1, 3, 0.75}, {2, 4, 0.35}, {4, 8, 0.15}, {8, 16, 0.03}};
// In an area of fewer squares, one discontinuity could cross most of them.
constexpr double kMinNoiseSquares = 12;

// The membrane model of surface.cpp: the weight of the data term, and the residual that halves it.
constexpr float kDataWeight = 26.0f;
constexpr float kDataScale = 0.06f;
// The smoothness term is zero at this fraction of the local gradient.
constexpr float kRestGradientFraction = 0.75f;
// Lower bounds for two divisors: the mean squared residual and the gradient magnitude.
constexpr float kMinSquaredResidual = 0.007f;
constexpr float kMinSteepness = 0.045f;
constexpr int kSweeps = 16;
// The surface moves only within this many pixels of a jump.
constexpr int kJumpRadius = 4;

}  // namespace sna::unwrapping::tuning
