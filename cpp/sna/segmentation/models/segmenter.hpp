// Segmentation with a region model: its beta schedule, its superpixels and its solution.
#pragma once

#include <memory>

#include "sna/potts/solve.hpp"
#include "sna/segmentation/models/region_model.hpp"
#include "sna/segmentation/models/superpixels.hpp"
#include "sna/segmentation/segment.hpp"

namespace sna::segmentation::models {

// Returns options.betas, with an estimate if it is empty. The features of regions change as they
// grow, so a region model approaches an estimated or a single beta gradually.
std::vector<float> make_beta_schedule(Context& context, const SegmentInputs& inputs,
                                      const Grid<Boundary>& grid, const SegmentOptions& options);

// `grid` has the edge model's data. It, `inputs` and `options` must outlive the segmenter.
class RegionSegmenter {
 public:
  RegionSegmenter(Context& context, const SegmentInputs& inputs, const Grid<Boundary>& grid,
                  const SegmentOptions& options);

  RegionModel& model() { return *model_; }

  // Returns the components of `inputs.regions` or the model's superpixels. Adds to `site_visits`.
  Partition find_superpixels(std::size_t& site_visits);
  // Returns a label for each pixel.
  potts::Solution solve();
  // After `solve`: returns the superpixels, split along the boundaries that refinement moved.
  Partition split_superpixels(const potts::Solution& solution);

 private:
  // The edge data that locates boundaries.
  const Grid<Boundary>& boundary_grid() const { return euclidean_grid_ ? *euclidean_grid_ : grid_; }
  potts::Solution label_superpixels();

  Context& context_;
  const SegmentInputs& inputs_;
  const Grid<Boundary>& grid_;
  const SegmentOptions& options_;
  std::unique_ptr<RegionModel> model_;
  std::optional<Grid<Boundary>> euclidean_grid_;
  float edge_beta_ = 0;  // The edge model's automatic beta for boundary_grid().
  EdgeContrast contrast_;
  Partition superpixels_;
};

}  // namespace sna::segmentation::models
