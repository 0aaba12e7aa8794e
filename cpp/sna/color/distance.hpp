// Color distances. Each color is embedded once, and distances are computed between embeddings.
// Equation numbers: Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields".
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "sna/core/buffer.hpp"
#include "sna/core/pixels.hpp"

namespace sna::color {

enum class DistanceKind { sqeuclidean, lab, mahalanobis, angle, same_class, exact, common_mean };

struct DistanceSpec {
  std::string_view name;
  DistanceKind kind;
  bool is_squared = true;           // Quadratic, not linear, in a small difference.
  bool is_scale_free = false;       // Compares directions, so it is invariant to shading.
  bool is_statistical = false;      // Whitened colors have noise of unit variance.
  bool is_shift_invariant = false;  // Depends only on differences, if noise_gain is 0.
  bool has_image_units = false;     // In squared image units, not dimensionless.
};

// The only list of distances. The Python package reads it, and shows the names in this order.
inline constexpr auto kDistances = [] {
  using enum DistanceKind;
  return std::to_array<DistanceSpec>({
      {.name = "sqeuclidean",
       .kind = sqeuclidean,
       .is_shift_invariant = true,
       .has_image_units = true},
      {.name = "lab", .kind = lab, .is_squared = false},
      {.name = "mahalanobis",
       .kind = mahalanobis,
       .is_statistical = true,
       .is_shift_invariant = true},
      {.name = "angle", .kind = angle, .is_scale_free = true},
      {.name = "same-class", .kind = same_class, .is_scale_free = true, .is_statistical = true},
      {.name = "same-class-exact", .kind = exact, .is_scale_free = true, .is_statistical = true},
      {.name = "common-mean", .kind = common_mean, .is_scale_free = true, .is_statistical = true},
  });
}();

// The illuminant and sensor noise, in the units of Pixels. An empty vector is 1 in every channel.
struct ImagingModel {
  std::vector<float> noise;  // The standard deviation of each channel at black.
  float noise_gain = 0;      // The variance added per unit of signal.
  std::vector<float> white;  // The illuminant color.
  bool ignore_highlights = false;
};

class Distance {
 public:
  // Throws std::invalid_argument for an unknown name, or options that it does not support.
  Distance(std::string_view name, std::size_t channels, const ImagingModel& imaging = {});

  // In place: `whiten`, then `normalize`.
  void embed(Planes<float> colors, std::size_t count) const;
  // Balances white, divides by the noise if `is_statistical`, and projects out highlights; or
  // converts to CIELAB. Means and moments of a region are taken over whitened colors.
  void whiten(Planes<float> colors, std::size_t count) const;
  // Scales whitened colors, or their means, to unit length if the kind is `angle`.
  void normalize(Planes<float> colors, std::size_t count) const;
  // Embeds one whitened color as a prototype, whose direction is treated as noise-free.
  void embed_prototype(float* color) const;
  // The inverse of `whiten` for one color. Requires a positive white fraction.
  void unwhiten(float* color) const;

  // out[i] is the distance between embedded colors a[i] and b[i].
  void compare(Planes<const float> a, Planes<const float> b, std::size_t count, float* out) const;
  // out[i] is the distance from a[i] to one embedded color `b`, whose channels are contiguous.
  void compare(Planes<const float> a, const float* b, std::size_t count, float* out) const;
  // Returns the distance between the embedded means of two regions of positive size. A statistical
  // distance divides the noise variance of each mean by its size.
  float compare_means(const float* a, float size_a, const float* b, float size_b) const;

  // Returns a copy that retains `fraction` of the white component when highlights are ignored. At
  // 0, gray has no hue and matches every color. Otherwise highlights have the weight `fraction`.
  Distance with_white_fraction(float fraction) const;

  DistanceKind kind() const { return spec_.kind; }
  std::size_t channels() const { return scale_.size(); }
  bool is_squared() const { return spec_.is_squared; }
  bool is_scale_free() const { return spec_.is_scale_free; }
  bool is_statistical() const { return spec_.is_statistical; }
  bool ignores_highlights() const { return white_fraction_ < 1; }
  // The unit vector of the illuminant in whitened coordinates.
  const std::vector<float>& white_axis() const { return axis_; }

 private:
  template <std::size_t kSize, class GetSecond>
  void compare_block(Planes<const float> a, float variance_a, GetSecond b, float variance_b,
                     std::size_t count, float* out) const;
  void divide_by_noise(Planes<float> block, std::size_t count) const;
  void project_out_white(Planes<float> block, std::size_t count) const;

  DistanceSpec spec_;
  std::vector<float> scale_, axis_;
  float gain_ = 0, white_fraction_ = 1;
};

// All pixels of an image, whitened or fully embedded.
class EmbeddedImage {
 public:
  enum class Stage { whitened, embedded };

  EmbeddedImage(Context& context, const Pixels& pixels, const Distance& distance,
                Stage stage = Stage::embedded);
  Planes<const float> planes() const { return planes_; }

 private:
  Buffer<float> values_;
  Planes<float> planes_;
};

}  // namespace sna::color
