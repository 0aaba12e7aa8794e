#include "sna/color/prototypes.hpp"

#include <array>

#include "sna/core/random.hpp"

namespace sna::color {
namespace {

constexpr std::size_t kBlockSize = PrototypeDistances::kBlockSize;

// Calls body(first, count, distances) for each block of pixels, and returns the sum of the results.
template <class Body>
double sum_blocks(Context& context, const WeightedColors& colors, const Distance& distance,
                  const Prototypes& prototypes, Body body) {
  const PrototypeDistances base_distances(distance, prototypes);
  return context.sum_chunks(make_class_chunks(colors, prototypes.size()), [&](Chunk chunk) {
    PrototypeDistances distances = base_distances;
    double total = 0;
    for (std::size_t first = chunk.begin; first < chunk.end; first += kBlockSize) {
      const std::size_t count = std::min(kBlockSize, chunk.end - first);
      distances.load(colors, first, count);
      total += body(first, count, distances);
    }
    return total;
  });
}

// Uses eight lanes, so that it vectorizes and rounds identically on every instruction set.
SNA_VECTORIZED double compute_weighted_sum(const WeightedColors& colors, std::size_t first,
                                           std::size_t count, float* values) {
  for (std::size_t i = 0; i < count && !colors.weights.empty(); ++i) {
    values[i] *= colors.weights[first + i];
  }
  std::fill(values + count, values + kBlockSize, 0.f);
  float lanes[8] = {};
  for (std::size_t i = 0; i < kBlockSize; i += 8) {
    for (std::size_t lane = 0; lane < 8; ++lane) lanes[lane] += values[i + lane];
  }
  double total = 0;
  for (const float lane : lanes) total += lane;
  return total;
}

// `sums` has a row per class: the weighted channel sums, then the total weight. kChannels is 0 for
// a run-time channel count.
template <std::size_t kChannels>
void add_pixels(const WeightedColors& colors, Chunk chunk, const Node* labels,
                CenterRule center_rule, const Prototypes& prototypes, double* sums) {
  const std::size_t channels = kChannels ? kChannels : colors.channels();
  std::conditional_t<kChannels != 0, std::array<float, kChannels>, std::vector<float>> color{};
  if constexpr (kChannels == 0) color.resize(channels);
  for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
    if (!labels[u]) continue;
    const std::size_t k = labels[u] - 1;
    for (std::size_t c = 0; c < channels; ++c) color[c] = colors.planes[c][u];
    double weight = colors.weight(u);
    if (center_rule == CenterRule::principal) {
      weight *= compute_principal_weight(color.data(), prototypes[k], channels);
    }
    double* const row = sums + k * (channels + 1);
    for (std::size_t c = 0; c < channels; ++c) row[c] += weight * color[c];
    row[channels] += weight;
  }
}

}  // namespace

ColorSubset::ColorSubset(const WeightedColors& source, std::span<const Node> nodes)
    : channels_(source.channels()) {
  for (std::size_t c = 0; c < channels_; ++c) {
    for (const Node u : nodes) values_.push_back(source.planes[c][u]);
  }
  for (const Node u : nodes) weights_.push_back(source.weight(u));
}

std::vector<Node> sample_nodes(Context& context, std::size_t size, std::span<const bool> mask,
                               std::size_t count, std::uint64_t seed) {
  const std::size_t valid_count =
      mask.empty() ? size : context.sum_chunks({size, 1 << 18}, [&](Chunk chunk) {
        return std::size_t(std::count(mask.data() + chunk.begin, mask.data() + chunk.end, true));
      });
  // One sample from each run of `stride` valid pixels.
  const std::size_t stride = std::max<std::size_t>(valid_count / count, 1);
  std::vector<Node> nodes;
  std::size_t u = 0, rank = 0;
  for (std::size_t first = 0; first + stride <= valid_count; first += stride) {
    context.tick();
    const std::size_t target_rank = first + draw_bits(seed, first) % stride;
    if (mask.empty()) u = target_rank;
    for (; !mask.empty() && (rank < target_rank || !mask[u]); ++u) rank += mask[u];
    nodes.push_back(Node(u));
  }
  return nodes;
}

PrototypeDistances::PrototypeDistances(const Distance& distance, const Prototypes& prototypes)
    : distance_(distance), embedded_(prototypes) {
  for (std::size_t k = 0; k < embedded_.size(); ++k) distance.embed_prototype(embedded_[k]);
}

void PrototypeDistances::load(const WeightedColors& colors, std::size_t first, std::size_t count) {
  block_ = colors.planes.offset_by(first);
  count_ = count;
  if (distance_.kind() != DistanceKind::angle) return;
  normalized_.resize(kBlockSize * block_.channels);
  const Planes<float> copy{normalized_.data(), kBlockSize, block_.channels};
  for (std::size_t c = 0; c < block_.channels; ++c) std::copy_n(block_[c], count, copy[c]);
  distance_.normalize(copy, count);
  block_ = copy;
}

void PrototypeDistances::compare_with(std::size_t k, float* out) const {
  distance_.compare(block_, embedded_[k], count_, out);
}

SNA_VECTORIZED void PrototypeDistances::find_nearest(Node* __restrict labels,
                                                     float* __restrict minima) const {
  const std::size_t count = count_;
  std::fill_n(labels, count, 1);
  compare_with(0, minima);
  for (Node k = 1; k < embedded_.size(); ++k) {
    float current[kBlockSize];
    compare_with(k, current);
    for (std::size_t i = 0; i < count; ++i) {
      labels[i] = std::max(labels[i], current[i] < minima[i] ? k + 1 : 0);
      minima[i] = std::min(minima[i], current[i]);
    }
  }
}

void update_prototypes(Context& context, const WeightedColors& colors, const Node* labels,
                       CenterRule center_rule, Prototypes& prototypes) {
  const std::size_t width = colors.channels() + 1, size = prototypes.size() * width;
  const Chunks chunks{colors.size, std::max<std::size_t>(1 << 14, 16 * prototypes.size())};
  std::vector<double> totals(size);
  const auto add = colors.channels() == 3   ? add_pixels<3>
                   : colors.channels() == 1 ? add_pixels<1>
                                            : add_pixels<0>;
  for (const auto& sums : context.map_chunks(chunks, [&](Chunk chunk) {
         std::vector<double> rows(size);
         add(colors, chunk, labels, center_rule, prototypes, rows.data());
         return rows;
       })) {
    for (std::size_t i = 0; i < size; ++i) totals[i] += sums[i];
  }
  for (std::size_t k = 0; k < prototypes.size(); ++k) {
    const double* const row = &totals[k * width];
    for (std::size_t c = 0; c + 1 < width && row[width - 1] > 0; ++c) {
      prototypes[k][c] = float(row[c] / row[width - 1]);
    }
  }
}

double classify_pixels(Context& context, const WeightedColors& colors, const Distance& distance,
                       const Prototypes& prototypes, Node* labels) {
  const auto sum_block = [&](std::size_t first, std::size_t count, const auto& distances) {
    float minima[kBlockSize];
    distances.find_nearest(labels + first, minima);
    for (std::size_t u = first; u < first + count && !colors.weights.empty(); ++u) {
      labels[u] = colors.weights[u] > 0 ? labels[u] : 0;
    }
    return compute_weighted_sum(colors, first, count, minima);
  };
  return sum_blocks(context, colors, distance, prototypes, sum_block);
}

double sum_assigned_distances(Context& context, const WeightedColors& colors,
                              const Distance& distance, const Prototypes& prototypes,
                              const Node* labels) {
  const auto sum_block = [&](std::size_t first, std::size_t count, const auto& distances) {
    float assigned[kBlockSize] = {}, current[kBlockSize];
    for (Node k = 0; k < prototypes.size(); ++k) {
      distances.compare_with(k, current);
      for (std::size_t i = 0; i < count; ++i) {
        assigned[i] = labels[first + i] == k + 1 ? current[i] : assigned[i];
      }
    }
    return compute_weighted_sum(colors, first, count, assigned);
  };
  return sum_blocks(context, colors, distance, prototypes, sum_block);
}

}  // namespace sna::color
