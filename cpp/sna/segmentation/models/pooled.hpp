// The mean model, adapted to photographs. Distances are smaller between small regions, whose means
// are uncertain; a blurred strip between two regions merges into one of them; and gray remains a
// distinct color when highlights are ignored.
#pragma once

#include "sna/segmentation/models/mean.hpp"

namespace sna::segmentation::models {

class PooledModel : public MeanModel {
 public:
  PooledModel(Context& context, const Pixels& pixels, const color::Distance& distance);

  // If highlights are ignored, the edge data of `graph` are squared differences of `pixels()`.
  Node find_artifact_parent(const Csr<Boundary>& graph, Node region) const override;

 private:
  // A mean color in the dichromatic model (Shafer, "Using Color to Separate Reflection
  // Components"): the component along the illuminant, and the remainder, due to the material.
  struct Reflection {
    float white, chroma, saturation;
  };

  void update_descriptors(Context& context) override;
  void compare(std::span<const NodePair> pairs, float* phi,
               std::vector<float>& scratch) const override;

  float compute_white_weight(Node a, Node b) const;
  bool is_between(Node region, Node a, Node b) const;
  bool is_clipped_highlight(Node region, Node surface, const Boundary& boundary) const;

  bool compares_hues_;            // Whether both shading and highlights are ignored.
  std::vector<float> max_color_;  // The brightest color that the sensor records, whitened.
  Buffer<float> hues_;            // Embedded colors without the white component.
  Buffer<Reflection> reflections_;
};

}  // namespace sna::segmentation::models
