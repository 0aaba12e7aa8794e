#include "sna/color/growing.hpp"

#include <queue>

namespace sna::color {
namespace {

// Default tolerances, as multiples of the typical neighbor difference (before squaring).
// Tuned on rendered glossy objects and photographs.
constexpr float kTolerance = 4, kStepTolerance = 3.5f;
// Lower bounds on the typical distance in a noise-free image: a fraction of the mean distance, and
// the rounding error between equal directions.
constexpr float kMinMeanFraction = 0.01f, kMinAngle = 1e-10f, kMinStatistic = 1e-3f;

class RegionGrower {
 public:
  RegionGrower(Context& context, const MaskedImage& image, const Distance& distance,
               const GrowthOptions& options)
      : context_(context),
        image_(image),
        distance_(distance),
        options_(options),
        whitened_(context, image.pixels, distance, EmbeddedImage::Stage::whitened),
        colors_{whitened_.planes(), image.pixels.size, {}},
        channels_(distance.channels()),
        classes_{Buffer<Node>(context, colors_.size, 0), {channels_, {}}},
        color_(channels_),
        candidate_(channels_),
        source_(channels_),
        prototype_(channels_) {}

  Classes grow_from_seeds(std::span<const Node> seeds, std::size_t seed_count) {
    while (classes_.prototypes.size() < seed_count) add_region();
    for (Node u = 0; u < seeds.size(); ++u, context_.tick()) {
      if (seeds[u] && is_valid(u)) add_pixel(u, seeds[u]);
    }
    grow();
    return std::move(classes_);
  }

  Classes grow_from_peaks() {
    std::vector<bool> is_discarded(colors_.size);
    for (auto queue = find_peaks(); !queue.empty(); queue.pop(), context_.tick()) {
      const Node seed = ~queue.top().second;
      if (classes_.labels[seed] || is_discarded[seed]) continue;
      add_pixel(seed, add_region());
      grow();
      if (members_.size() < options_.min_size) {
        for (const Node u : members_) classes_.labels[u] = 0, is_discarded[u] = true;
        classes_.prototypes.values.resize(classes_.prototypes.values.size() - channels_);
        sums_.resize(sums_.size() - channels_ - 1);
      } else {
        assigned_count_ += members_.size();
      }
      members_.clear();
    }
    return std::move(classes_);
  }

 private:
  using Peak = std::pair<float, Node>;  // (brightness, ~node), so the lowest index wins ties.

  bool is_valid(Node u) const { return image_.mask.empty() || image_.mask[u]; }

  template <class Visit>
  void for_each_neighbor(Node u, Visit visit) const {
    const auto& extent = image_.lattice.extent();
    for (const auto& step : image_.lattice.steps()) {
      const Node length = Node(extent[step.delta[0] ? 0 : step.delta[1] ? 1 : 2]);
      const Node coordinate = u / step.offset % length;
      if (coordinate > 0 && is_valid(u - step.offset)) visit(u - step.offset);
      if (coordinate + 1 < length && is_valid(u + step.offset)) visit(u + step.offset);
    }
  }

  // Brightness is the length of the whitened color, so ignored highlights are not peaks.
  std::priority_queue<Peak> find_peaks() const {
    Buffer<float> brightness(context_, colors_.size, 0);
    context_.for_each_chunk({colors_.size}, [&](Chunk chunk) {
      for (std::size_t c = 0; c < channels_; ++c) {
        const float* const values = colors_.planes[c];
        for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
          brightness[u] += values[u] * values[u];
        }
      }
    });
    std::priority_queue<Peak> queue;
    for (const auto& peaks : context_.map_chunks({colors_.size}, [&](Chunk chunk) {
           std::vector<Peak> chunk_peaks;
           for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
             const Peak center{brightness[u], ~u};
             bool is_maximum = is_valid(u);
             for_each_neighbor(u, [&](Node v) { is_maximum &= Peak{brightness[v], ~v} < center; });
             if (is_maximum) chunk_peaks.push_back(center);
           }
           return chunk_peaks;
         })) {
      for (const Peak& peak : peaks) context_.tick(), queue.push(peak);
    }
    return queue;
  }

  Node add_region() {
    classes_.prototypes.add();
    sums_.resize(sums_.size() + channels_ + 1);
    return Node(classes_.prototypes.size());
  }

  // Also updates the region's prototype.
  void add_pixel(Node u, Node label) {
    classes_.labels[u] = label;
    members_.push_back(u);
    colors_.copy(u, color_.data());
    float* const prototype = classes_.prototypes[label - 1];
    double* const sums = &sums_[(label - 1) * (channels_ + 1)];
    double weight = 1;
    if (distance_.is_scale_free()) {
      const float* const direction = sums[channels_] > 0 ? prototype : color_.data();
      const float squared_length = compute_principal_weight(direction, direction, channels_);
      weight = squared_length > 0 ? compute_principal_weight(color_.data(), direction, channels_) /
                                        std::sqrt(squared_length)
                                  : 0;
    }
    if (weight == 0) return;
    const double inverse_weight = 1 / (sums[channels_] += weight);
    for (std::size_t c = 0; c < channels_; ++c) {
      prototype[c] = float((sums[c] += weight * color_[c]) * inverse_weight);
    }
  }

  void embed(Node u, std::vector<float>& color) const {
    colors_.copy(u, color.data());
    distance_.normalize({color.data(), 1, channels_}, 1);
  }

  float compare_candidate(const std::vector<float>& color) const {
    return distance_.compare_means(candidate_.data(), 1, color.data(), 1);
  }

  // Breadth-first search, with `members_` as the queue.
  void grow() {
    for (std::size_t next = 0; next < members_.size(); ++next, context_.tick()) {
      if (next % 4096 == 4095) {
        context_.report_progress(double(assigned_count_ + next) / double(colors_.size));
      }
      const Node u = members_[next], label = classes_.labels[u];
      bool is_embedded = false;
      for_each_neighbor(u, [&](Node v) {
        if (classes_.labels[v]) return;
        if (!std::exchange(is_embedded, true)) {
          embed(u, source_);
          std::copy_n(classes_.prototypes[label - 1], channels_, prototype_.data());
          distance_.embed_prototype(prototype_.data());
        }
        embed(v, candidate_);
        if (compare_candidate(prototype_) <= *options_.tolerance &&
            compare_candidate(source_) <= *options_.step_tolerance) {
          add_pixel(v, label);
        }
      });
    }
  }

  Context& context_;
  const MaskedImage& image_;
  const Distance& distance_;
  const GrowthOptions& options_;
  EmbeddedImage whitened_;
  WeightedColors colors_;
  std::size_t channels_, assigned_count_ = 0;
  Classes classes_;
  std::vector<double> sums_;  // Per region: the weighted channel sums, then the total weight.
  std::vector<Node> members_;
  std::vector<float> color_, candidate_, source_, prototype_;
};

float estimate_typical_distance(Context& context, const MaskedImage& image,
                                const Distance& distance) {
  const auto means = compute_neighbor_distances(context, image, distance, Reduction::mean);
  const double total = context.sum_chunks({means.size(), 1 << 16}, [&](Chunk chunk) {
    double sum = 0;
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) sum += std::max(0.f, means[u]);
    return sum;
  });
  return std::max(estimate_median_distance(context, means, image.mask),
                  float(kMinMeanFraction * total / double(means.size())));
}

}  // namespace

Classes grow_regions(Context& context, const MaskedImage& image, const Distance& distance,
                     std::span<const Node> seeds, std::size_t seed_count, GrowthOptions& options) {
  if (!options.tolerance || !options.step_tolerance) {
    const float minimum = distance.is_statistical()  ? kMinStatistic
                          : distance.is_scale_free() ? kMinAngle
                                                     : 0;
    const float typical = std::max(estimate_typical_distance(context, image, distance), minimum);
    const auto scale_typical = [&](float factor) {
      return typical * factor * (distance.is_squared() ? factor : 1);
    };
    options.tolerance = options.tolerance.value_or(scale_typical(kTolerance));
    options.step_tolerance = options.step_tolerance.value_or(scale_typical(kStepTolerance));
  }
  RegionGrower grower(context, image, distance, options);
  return seeds.empty() ? grower.grow_from_peaks() : grower.grow_from_seeds(seeds, seed_count);
}

}  // namespace sna::color
