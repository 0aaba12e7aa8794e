// Tests whether the boundary between two regions stands out from the noise around it.
#pragma once

#include <vector>

#include "sna/segmentation/appearance/merging.hpp"

namespace sna::segmentation::appearance {

// Every test compares ratios of local measurements, so it treats dim and bright objects alike.
class BoundaryTest {
 public:
  BoundaryTest(Context& context, const Csr<Boundary>& graph,
               std::span<const RegionFeatures> features, const MergeOptions& options);

  // `merge` must join two regions that remain after the calls of `apply_merge`.
  bool is_significant(const Merge& merge) const;
  // Whether the boundary may become significant when the regions have grown. A superpixel on the
  // slope of a bright object can resemble a dim object more than it resembles their background.
  bool is_doubtful(const Merge& merge) const;
  void apply_merge(const Merge& merge);

  // Whether most edges above the noise are outlines of small objects on a large background. In a
  // photograph, most are texture, or the background consists of dissimilar regions. `merges` are
  // all merges, and none may have been applied.
  bool explains_structure(Context& context, std::span<const Merge> merges) const;

 private:
  // Means over a region's superpixels.
  struct Region {
    float area, strength;
    float log_noise;  // The boundary strength of the noise, excluding the slopes of nearby edges.
    float log_step;   // The color distance to the most similar neighbor.
    float contrast;   // The color distance to the image's background.
    float varying_fraction;  // The fraction of the area that is not constant.
  };

  bool is_step_edge(const Merge& merge, const Region& smaller, const Region& larger) const;
  bool is_neck(const Merge& merge, const Region& smaller, const Region& larger) const;

  MergeOptions options_;
  std::vector<Region> regions_;
  float typical_log_noise_, varying_area_;  // Over the superpixels that are not constant.
};

}  // namespace sna::segmentation::appearance
