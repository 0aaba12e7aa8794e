// Connected components: sets of pixels whose relative cycle offsets are reliable.
//
// After the offsets are solved, a second aggregation merges cells by the margin with which their
// boundaries prefer those offsets. The merge order is the hierarchy. The components are the first
// level at which no boundary reaches tuning::kMinAffinity.
#pragma once

#include "sna/hierarchy/tree.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping {

// A pixel below kMinConfidence is in no component. The confidence of a pixel whose region is in no
// component is multiplied by the second constant, which puts it below that threshold.
inline constexpr float kMinConfidence = 0.5f, kUnlabeledConfidenceFactor = kMinConfidence * 0.99f;

struct MagnitudeSum {
  float sum = 0;
  Node pixel_count = 0;
  void operator+=(const MagnitudeSum& other) { sum += other.sum, pixel_count += other.pixel_count; }
};

// Adds merges and levels to `builder`, whose base is the nodes of `cells`. Returns the component of
// each base label, from 1, or 0 if it is unreliable. Cells marked in `is_isolated` do not merge.
// If the scene `is_residue_free`, its offsets are exact, so any positive margin suffices.
std::vector<Node> find_components(Context& context, const Csr<Votes>& cells, const Cycles* cycles,
                                  std::span<const MagnitudeSum> magnitude, bool is_residue_free,
                                  hierarchy::TreeBuilder& builder,
                                  std::span<const bool> is_isolated = {});

// Returns each pixel's component, labeled by decreasing size, and updates `confidence` as above.
Buffer<Node> label_pixel_components(Context& context, const hierarchy::Tree& tree,
                                    const std::vector<Node>& component_labels,
                                    Buffer<float>& confidence);

}  // namespace sna::unwrapping
