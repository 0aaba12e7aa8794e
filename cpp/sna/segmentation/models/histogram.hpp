// The histogram model: regions are compared by the symmetric Kullback-Leibler divergence D of their
// color histograms. Phi is 1 - exp(-D), since 4.13 of the thesis as printed is a similarity.
//
// A bin is the set of colors nearest to one prototype, so the bins have the invariances of the
// distance, for any number of channels.
#pragma once

#include <array>

#include "sna/color/distance.hpp"
#include "sna/segmentation/models/region_model.hpp"

namespace sna::segmentation::models {

class HistogramModel : public RegionModel {
 public:
  // `mask` is true at the valid pixels, or empty.
  HistogramModel(Context& context, const Pixels& pixels, std::span<const bool> mask,
                 const color::Distance& distance, std::uint64_t seed);

  float compute_unary_cost(Node pixel, Node region, float beta) const override;

 private:
  static constexpr std::size_t kBins = 16;
  struct Histogram {
    std::array<float, kBins> probabilities, logs;
  };

  void add_features(Node pixel, double* sums) const override { ++sums[bins_[pixel]]; }
  void update_descriptors(Context& context) override;
  void compare(std::span<const NodePair> pairs, float* phi, std::vector<float>&) const override;

  Buffer<std::uint8_t> bins_;
  Buffer<Histogram> histograms_;
};

}  // namespace sna::segmentation::models
