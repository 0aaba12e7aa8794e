// The mean model: Wesolkowski and Fieguth, "Hierarchical Region Mean-Based Image Segmentation".
#pragma once

#include <functional>

#include "sna/color/distance.hpp"
#include "sna/segmentation/models/region_model.hpp"

namespace sna::segmentation::models {

class MeanModel : public RegionModel {
 public:
  // With `use_principal`, a scale-free distance compares the regions' principal directions.
  MeanModel(Context& context, const Pixels& pixels, const color::Distance& distance,
            bool use_principal = true);

  float reliability(Node region) const override;
  float compute_unary_cost(Node pixel, Node region, float beta) const override;
  // The whitened pixels.
  Planes<const float> pixels() const { return pixels_.planes(); }

 protected:
  void add_features(Node pixel, double* sums) const override;
  void update_descriptors(Context& context) override;
  void compare(std::span<const NodePair> pairs, float* phi,
               std::vector<float>& scratch) const override;

  // Returns an embedded color for each region. write_color(region, out) writes the whitened color.
  Buffer<float> build_color_table(Context& context,
                                  const std::function<void(Node, float*)>& write_color) const;
  // Writes the distances between pairs of colors in `table`.
  void compare(const Buffer<float>& table, std::span<const NodePair> pairs, float* phi,
               std::vector<float>& scratch) const;
  float compute_dot(const float* a, const float* b) const;

  color::Distance distance_;
  std::size_t channels_;
  Buffer<float> colors_;

 private:
  // The second moments that follow the mean in a region's features.
  enum class Moments { none, scatter, weighted };
  static Moments choose_moments(const color::Distance& distance, bool use_principal);
  static std::size_t count_features(std::size_t channels, Moments moments);

  void rotate_to_principal_direction(const float* moments, float* out) const;

  Moments moments_;
  color::EmbeddedImage pixels_;
};

}  // namespace sna::segmentation::models
