// Prototypes, the representative colors of classes: distances from pixels to them, and updates.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sna/color/distance.hpp"
#include "sna/graph/graph.hpp"

namespace sna::color {

// Whitened pixels. Those of weight 0 are ignored. If `weights` is empty, every weight is 1.
struct WeightedColors {
  Planes<const float> planes;
  std::size_t size;
  std::span<const float> weights;

  std::size_t channels() const { return planes.channels; }
  float weight(std::size_t u) const { return weights.empty() ? 1 : weights[u]; }
  void copy(std::size_t u, float* color) const {
    for (std::size_t c = 0; c < channels(); ++c) color[c] = planes[c][u];
  }
};

// A copy of selected pixels.
class ColorSubset {
 public:
  ColorSubset(const WeightedColors& source, std::span<const Node> nodes);
  WeightedColors colors() const {
    return {{values_.data(), weights_.size(), channels_}, weights_.size(), weights_};
  }
  std::span<float> weights() { return weights_; }

 private:
  std::size_t channels_;
  std::vector<float> values_, weights_;
};

// Returns a stratified random sample of about `count` valid pixels, or all if there are fewer.
std::vector<Node> sample_nodes(Context& context, std::size_t size, std::span<const bool> mask,
                               std::size_t count, std::uint64_t seed);

// Whitened colors in row-major order. Class k has the label k + 1, and 0 is unassigned.
struct Prototypes {
  std::size_t channels;
  std::vector<float> values;

  std::size_t size() const { return values.size() / channels; }
  float* operator[](std::size_t k) { return &values[k * channels]; }
  const float* operator[](std::size_t k) const { return &values[k * channels]; }
  float* add() {
    values.resize(values.size() + channels);
    return (*this)[size() - 1];
  }
};

// Distances from blocks of pixels to prototypes, whose directions are treated as noise-free.
// Otherwise a dark prototype would be close to every pixel.
class PrototypeDistances {
 public:
  static constexpr std::size_t kBlockSize = 256;

  PrototypeDistances(const Distance& distance, const Prototypes& prototypes);

  // Selects the pixels [first, first + count), where count <= kBlockSize.
  void load(const WeightedColors& colors, std::size_t first, std::size_t count);
  // Writes the distances from the selected pixels to prototype k.
  void compare_with(std::size_t k, float* out) const;
  // Writes each selected pixel's nearest label and the distance to its prototype.
  void find_nearest(Node* labels, float* minima) const;

 private:
  const Distance& distance_;
  Prototypes embedded_;
  std::vector<float> normalized_;
  Planes<const float> block_{};
  std::size_t count_ = 0;
};

// How a prototype is computed. The principal direction p, the first eigenvector of the
// uncentered sum of x x^T, is that of the mean weighted by x . p; so each such mean is one step of
// power iteration. Negative weights are dropped, since opposite hues are not the same color.
enum class CenterRule { mean, principal };

// Returns the weight of `color` in the next estimate of a principal direction.
inline float compute_principal_weight(const float* color, const float* prototype,
                                      std::size_t channels) {
  float projection = 0;
  for (std::size_t c = 0; c < channels; ++c) projection += color[c] * prototype[c];
  return std::max(projection, 0.f);
}

// Sets the prototype of each nonempty class to the center of its pixels.
void update_prototypes(Context& context, const WeightedColors& colors, const Node* labels,
                       CenterRule center_rule, Prototypes& prototypes);

// Labels each pixel by its nearest prototype, and returns the weighted sum of distances.
double classify_pixels(Context& context, const WeightedColors& colors, const Distance& distance,
                       const Prototypes& prototypes, Node* labels);

// Returns the weighted sum of distances from pixels to the prototypes of their `labels`.
double sum_assigned_distances(Context& context, const WeightedColors& colors,
                              const Distance& distance, const Prototypes& prototypes,
                              const Node* labels);

// Returns chunks whose run time is roughly independent of the class and channel counts.
inline Chunks make_class_chunks(const WeightedColors& colors, std::size_t class_count) {
  const std::size_t blocks = (1 << 14) / (class_count * colors.channels() + 1);
  return {colors.size, PrototypeDistances::kBlockSize * std::clamp<std::size_t>(blocks, 4, 64)};
}

}  // namespace sna::color
