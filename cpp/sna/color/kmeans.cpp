#include "sna/color/kmeans.hpp"

#include <cmath>
#include <limits>

#include "sna/core/random.hpp"

namespace sna::color {
namespace {

constexpr std::size_t kBlockSize = PrototypeDistances::kBlockSize;
// Tuned on photographs, so that the mean inertia is below that of one start on all pixels.
constexpr std::size_t kStartCount = 4, kSamplePerClass = 512, kMinSample = 8192, kMaxSample = 32768;
// Lloyd's algorithm stops when an iteration lowers the inertia by less than this fraction.
constexpr double kSampleTolerance = 2e-4, kTolerance = 5e-5;
constexpr int kMaxIterations = 300;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Returns the distance that class centers minimize. It ranks prototypes as `distance` does.
Distance make_objective(const Distance& distance) {
  return {distance.is_scale_free() ? "same-class" : "sqeuclidean", distance.channels()};
}

double run_lloyd(Context& context, const WeightedColors& colors, const Distance& objective,
                 CenterRule center_rule, double tolerance, Prototypes& prototypes, Node* labels) {
  double previous = kInfinity;
  for (int step = 0;; ++step) {
    const double inertia = classify_pixels(context, colors, objective, prototypes, labels);
    if (previous - inertia <= tolerance * inertia || step == kMaxIterations) return inertia;
    context.report_progress(1 - 1 / (1 + step / 8.));
    previous = inertia;
    update_prototypes(context, colors, labels, center_rule, prototypes);
  }
}

// Greedy k-means++ (Arthur and Vassilvitskii, "k-means++: The Advantages of Careful Seeding"): each
// prototype is the best of a few pixels, sampled by distance to the previous prototypes.
Prototypes seed_kmeans_plus_plus(Context& context, const WeightedColors& colors,
                                 const Distance& objective, std::size_t class_count,
                                 std::uint64_t seed) {
  Prototypes chosen{colors.channels(), {}}, candidate = chosen;
  candidate.add();
  std::vector<float> minima(colors.size, kInfinity), trial = minima, best = minima;
  std::vector<double> cumulative(colors.size);
  // Equal directions differ by rounding error, which must not create a class.
  double noise_floor = 0;
  for (std::size_t c = 0; c < colors.channels() && objective.is_scale_free(); ++c) {
    for (std::size_t u = 0; u < colors.size; ++u) {
      noise_floor += 1e-12 * colors.weight(u) * colors.planes[c][u] * colors.planes[c][u];
    }
  }
  SeedSequence seeds(seed);
  while (chosen.size() < class_count) {
    double total = 0;
    for (std::size_t u = 0; u < colors.size; ++u) {
      cumulative[u] = total += colors.weight(u) * (chosen.size() ? minima[u] : 1);
    }
    if (!(total > (chosen.size() ? noise_floor : 0))) break;
    float* const next = chosen.add();
    double best_sum = kInfinity;
    for (int attempt = 0; attempt < 2 + int(std::log(double(class_count))); ++attempt) {
      context.poll();
      const auto drawn =
          std::ranges::upper_bound(cumulative, total * draw_uniform(seeds.next(), 0));
      colors.copy(std::min(std::size_t(drawn - cumulative.begin()), colors.size - 1), candidate[0]);
      PrototypeDistances distances(objective, candidate);
      for (std::size_t first = 0; first < colors.size; first += kBlockSize) {
        distances.load(colors, first, std::min(kBlockSize, colors.size - first));
        distances.compare_with(0, &trial[first]);
      }
      double sum = 0;
      for (std::size_t u = 0; u < colors.size; ++u) {
        trial[u] = std::min(trial[u], minima[u]);
        sum += colors.weight(u) * trial[u];
      }
      if (sum >= best_sum) continue;
      best_sum = sum;
      best.swap(trial);
      std::copy_n(candidate[0], colors.channels(), next);
    }
    minima.swap(best);
  }
  return chosen;
}

// A uniform sample misses rare colors, such as a small bright spot, that need a class. Half of the
// pixels are therefore sampled by distance to the `coarse` prototypes, and all are weighted by the
// inverse of their probability (after Bachem, Lucic and Krause, "Scalable k-Means Clustering via
// Lightweight Coresets").
ColorSubset sample_coreset(Context& context, const WeightedColors& colors,
                           const Distance& objective, const Prototypes& coarse, std::size_t count,
                           std::uint64_t seed) {
  const Chunks chunks = make_class_chunks(colors, coarse.size());
  Buffer<float> minima(colors.size);
  const auto totals = context.map_chunks(chunks, [&](Chunk chunk) {
    PrototypeDistances distances(objective, coarse);
    Node labels[kBlockSize];
    for (std::size_t first = chunk.begin; first < chunk.end; first += kBlockSize) {
      distances.load(colors, first, std::min(kBlockSize, chunk.end - first));
      distances.find_nearest(labels, &minima[first]);
    }
    std::pair<double, double> sums;
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
      sums.first += colors.weight(u);
      sums.second += colors.weight(u) * minima[u];
    }
    return sums;
  });
  double weight = 0, inertia = 0;
  for (const auto& sums : totals) weight += sums.first, inertia += sums.second;
  const double uniform_scale = double(count) / 2 / weight,
               importance_scale = inertia > 0 ? double(count) / 2 / inertia : 0;
  const auto compute_probability = [&](std::size_t u) {
    return std::min(1., colors.weight(u) * (uniform_scale + importance_scale * minima[u]));
  };
  std::vector<Node> nodes;
  for (const auto& drawn : context.map_chunks(chunks, [&](Chunk chunk) {
         std::vector<Node> selected;
         for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
           if (draw_uniform(seed, u) < compute_probability(u)) selected.push_back(Node(u));
         }
         return selected;
       })) {
    nodes.insert(nodes.end(), drawn.begin(), drawn.end());
  }
  ColorSubset sample(colors, nodes);
  const std::span<float> weights = sample.weights();
  for (std::size_t i = 0; i < nodes.size(); ++i) weights[i] /= float(compute_probability(nodes[i]));
  return sample;
}

}  // namespace

Prototypes initialize_prototypes(Context& context, const WeightedColors& colors,
                                 std::span<const bool> mask, const Distance& distance,
                                 std::size_t class_count, CenterRule center_rule,
                                 std::uint64_t seed) {
  const Distance objective = make_objective(distance);
  const std::size_t count = std::clamp(kSamplePerClass * class_count, kMinSample, kMaxSample);
  SeedSequence seeds(seed);
  const ColorSubset uniform(colors,
                            sample_nodes(context, colors.size, mask, count / 8, seeds.next()));
  const Prototypes coarse =
      seed_kmeans_plus_plus(context, uniform.colors(), objective, class_count, seeds.next());
  if (!coarse.size()) return coarse;
  const ColorSubset sample =
      sample_coreset(context, colors, objective, coarse, count, seeds.next());

  std::vector<Prototypes> fits(kStartCount);
  std::vector<double> inertias(kStartCount);
  const std::uint64_t base_seed = seeds.next();
  context.for_each_job(kStartCount, [&](std::size_t start, Context& job_context) {
    std::vector<Node> labels(sample.colors().size);
    fits[start] = seed_kmeans_plus_plus(job_context, sample.colors(), objective, class_count,
                                        draw_bits(base_seed, start));
    inertias[start] = run_lloyd(job_context, sample.colors(), objective, center_rule,
                                kSampleTolerance, fits[start], labels.data());
  });
  return fits[std::size_t(std::ranges::min_element(inertias) - inertias.begin())];
}

void fit_prototypes(Context& context, const WeightedColors& colors, const Distance& distance,
                    CenterRule center_rule, Prototypes& prototypes, Node* labels) {
  run_lloyd(context, colors, make_objective(distance), center_rule, kTolerance, prototypes, labels);
}

}  // namespace sna::color
