#include "sna/segmentation/models/histogram.hpp"

#include <cmath>

#include "sna/core/random.hpp"
#include "sna/segmentation/models/tuning.hpp"

namespace sna::segmentation::models {
namespace {

constexpr std::size_t kSampleSize = 4096, kBlockSize = 512;

// Draws up to `count` interleaved colors from the image, each with probability proportional to its
// distance from the nearest one so far (Arthur and Vassilvitskii, "k-means++").
std::vector<float> draw_prototypes(Context& context, Planes<const float> colors, std::size_t size,
                                   std::span<const bool> mask, const color::Distance& distance,
                                   std::size_t count, SeedSequence seeds) {
  std::vector<Node> indices;
  for (std::size_t u = 0, n_seen = 0, seed = seeds.next(); u < size; ++u, context.tick()) {
    if (!mask.empty() && !mask[u]) continue;
    const std::size_t slot = n_seen < kSampleSize ? n_seen : draw_bits(seed, u) % (n_seen + 1);
    if (n_seen++ < kSampleSize) indices.emplace_back();
    if (slot < kSampleSize) indices[slot] = Node(u);
  }
  std::vector<float> values(indices.size() * colors.channels), prototypes;
  const Planes<float> sample{values.data(), indices.size(), colors.channels};
  for (std::size_t c = 0; c < colors.channels; ++c) {
    for (std::size_t i = 0; i < indices.size(); ++i) sample[c][i] = colors[c][indices[i]];
  }
  std::vector<float> min_distances(indices.size(), potts::kMaxDissimilarity),
      distances(indices.size());
  for (std::size_t k = 0; k < count; ++k) {
    double total = 0;
    for (const float value : min_distances) total += value;
    if (!(total > 0)) break;
    double remaining = total * draw_uniform(seeds.next(), 0);
    std::size_t drawn = 0;
    while (drawn + 1 < indices.size() && (remaining -= min_distances[drawn]) >= 0) ++drawn;
    for (std::size_t c = 0; c < colors.channels; ++c) prototypes.push_back(sample[c][drawn]);
    distance.compare(sample, &prototypes[k * colors.channels], indices.size(), distances.data());
    for (std::size_t i = 0; i < indices.size(); ++i)
      min_distances[i] = std::min(min_distances[i], distances[i]);
  }
  return prototypes;
}

}  // namespace

HistogramModel::HistogramModel(Context& context, const Pixels& pixels, std::span<const bool> mask,
                               const color::Distance& distance, std::uint64_t seed)
    : RegionModel(kBins), bins_(pixels.size) {
  const color::EmbeddedImage colors(context, pixels, distance);
  const auto prototypes = draw_prototypes(context, colors.planes(), pixels.size, mask, distance,
                                          kBins, SeedSequence(seed));
  context.for_each_chunk({pixels.size, kBlockSize}, [&](Chunk chunk) {
    const std::size_t count = chunk.end - chunk.begin;
    float min_distances[kBlockSize], distances[kBlockSize];
    Node bins[kBlockSize] = {};
    std::fill_n(min_distances, count, INFINITY);
    for (Node k = 0; k * pixels.channels < prototypes.size(); ++k) {
      distance.compare(colors.planes().offset_by(chunk.begin), &prototypes[k * pixels.channels],
                       count, distances);
      for (std::size_t i = 0; i < count; ++i) {
        bins[i] = select_if(distances[i] < min_distances[i], k, bins[i]);
        min_distances[i] = std::min(min_distances[i], distances[i]);
      }
    }
    for (std::size_t i = 0; i < count; ++i) bins_[chunk.begin + i] = std::uint8_t(bins[i]);
  });
}

// An empty bin would make the divergence infinite, so each bin receives a pseudocount.
void HistogramModel::update_descriptors(Context& context) {
  histograms_ = Buffer<Histogram>(n_regions());
  context.for_each({n_regions(), 1 << 10}, [&](std::size_t region) {
    const float pseudocount =
        tuning::kBinPseudocount / size(Node(region)) + tuning::kBinPseudofraction;
    const float scale = 1 / (1 + kBins * pseudocount), log_empty = std::log(pseudocount * scale);
    Histogram& histogram = histograms_[region];
    for (std::size_t k = 0; k < kBins; ++k) {
      const float fraction = features(Node(region))[k];
      histogram.probabilities[k] = (fraction + pseudocount) * scale;
      histogram.logs[k] = fraction > 0 ? std::log(histogram.probabilities[k]) : log_empty;
    }
  });
}

void HistogramModel::compare(std::span<const NodePair> pairs, float* phi,
                             std::vector<float>&) const {
  for (const auto& [u, v] : pairs) {
    const Histogram &a = histograms_[u], &b = histograms_[v];
    float divergence_sum = 0;
    for (std::size_t k = 0; k < kBins; ++k) {
      divergence_sum += (a.probabilities[k] - b.probabilities[k]) * (a.logs[k] - b.logs[k]);
    }
    *phi++ = -std::expm1(-std::max(divergence_sum, 0.f) / 2);
  }
}

float HistogramModel::compute_unary_cost(Node pixel, Node region, float) const {
  return -tuning::kHistogramUnaryWeight * histograms_[region].logs[bins_[pixel]];
}

}  // namespace sna::segmentation::models
