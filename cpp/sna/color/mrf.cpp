// The prototype Markov random field. The sampler of potts/ visits only the labels of a node's
// neighbors, since all others have equal cost there. Here every class has a different unary cost.
#include <bit>
#include <cmath>
#include <numbers>

#include "sna/color/classes.hpp"
#include "sna/core/random.hpp"

namespace sna::color {
namespace {

constexpr std::size_t kBlockSize = PrototypeDistances::kBlockSize;
// Temperatures are in units of beta; the Potts model's critical temperature is about 1. Tuned on
// rendered glossy objects and color bands.
constexpr float kBetaPerUnaryCost = 6, kInitialTemperature = 1, kFinalTemperature = 0.5f;
// A class whose energy exceeds the minimum by this multiple of the temperature is never sampled.
constexpr float kMaxExcessEnergy = 14;
constexpr int kMaxIcmSweeps = 30;
// A sampled prototype is one of kCandidateCount pixels of its class, scored on kSampleSize pixels.
constexpr std::size_t kCandidateCount = 8, kSampleSize = 1 << 14;

// Returns an upper bound on -log(uniform), from the exponent bits alone.
float bound_negative_log(float uniform) {
  return std::numbers::ln2_v<float> * float(127 - (std::bit_cast<std::int32_t>(uniform) >> 23));
}

class MarkovField {
 public:
  MarkovField(Context& context, const Lattice& lattice, const WeightedColors& colors,
              const Distance& distance, Classes& classes)
      : context_(context),
        lattice_(lattice),
        colors_(colors),
        distance_(distance),
        classes_(classes) {}

  // Runs one Gibbs sweep and returns the number of changed labels. Rows follow a checkerboard
  // schedule in (z, y), so that concurrently updated rows are never adjacent.
  std::size_t run_sweep(float beta, float temperature, std::uint64_t seed) {
    const std::size_t height = lattice_.extent()[1], width = lattice_.extent()[2];
    const PrototypeDistances base_distances(distance_, classes_.prototypes);
    const Chunks rows{colors_.size / width,
                      1 + make_class_chunks(colors_, class_count()).grain / width};
    const float log_alternatives = std::log(float(std::max<std::size_t>(class_count(), 2) - 1));
    std::size_t changed_count = 0;
    for (std::size_t parity = 0; parity < 2; ++parity) {
      changed_count += context_.sum_chunks(rows, [&](Chunk chunk) {
        PrototypeDistances distances = base_distances;
        std::vector<float> costs(class_count() * kBlockSize), energies(class_count());
        std::size_t count = 0, pass_count = 0;
        for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
          if ((row / height + row % height) % 2 != parity) continue;
          for (std::size_t x = 0; x < width; x += kBlockSize) {
            const std::size_t first = row * width + x, n = std::min(kBlockSize, width - x);
            distances.load(colors_, first, n);
            for (std::size_t k = 0; k < class_count(); ++k) {
              context_.tick(chunk, pass_count++);
              distances.compare_with(k, &costs[k * kBlockSize]);
            }
            const auto neighbors = find_row_neighbors(row, beta);
            float margins[kBlockSize];
            compute_margins(first, n, costs.data(), neighbors, margins);
            for (std::size_t i = 0; i < n; ++i) {
              const Node* const label = &classes_.labels[first + i];
              const int equal_count =
                  (x + i > 0 && label[-1] == *label) + (x + i + 1 < width && label[1] == *label);
              const float margin = margins[i] + float(2 * equal_count - 2) * neighbors.row_strength;
              // A label changes if `uniform` is below the total probability of the other classes.
              // The margin bounds that probability, so most pixels are skipped.
              const float uniform = draw_uniform(seed, first + i);
              if (margin > temperature * (log_alternatives + bound_negative_log(uniform))) continue;
              count += sample_label(first + i, x + i, &costs[i], neighbors, energies, temperature,
                                    uniform);
            }
          }
        }
        return count;
      });
    }
    return changed_count;
  }

  double compute_boundary_length() const {
    const Node* const labels = classes_.labels.data();
    return context_.sum_chunks({colors_.size, 1 << 16}, [&](Chunk chunk) {
      double total = 0;
      for (const auto& step : lattice_.steps()) {
        lattice_.for_each_run(step, chunk.begin, chunk.end, [&](auto begin, auto end) {
          std::size_t cut = 0;
          for (std::size_t u = begin; u < end; ++u) {
            const Node a = labels[u], b = labels[u + step.offset];
            cut += (a != b) & (a != 0) & (b != 0);
          }
          total += double(cut) * step.boundary_length;
        });
      }
      return total;
    });
  }

  // Section 7.2.3: each prototype is sampled from pixels of its class, by Gibbs probability. The
  // current prototype is also a candidate, unless `is_first`, when it is not yet a pixel.
  void sample_prototypes(std::span<const Node> sample, double valid_count, float temperature,
                         std::uint64_t seed, bool is_first) {
    std::vector<std::vector<Node>> members(class_count());
    for (const Node u : sample) {
      if (const Node label = classes_.labels[u]) members[label - 1].push_back(u);
    }
    context_.for_each_job(class_count(), [&](std::size_t k, Context& job_context) {
      if (members[k].empty()) return;
      const ColorSubset subset(colors_, members[k]);
      SeedSequence seeds(draw_bits(seed, k));
      float* const prototype = classes_.prototypes[k];
      Prototypes candidate{colors_.channels(), {prototype, prototype + colors_.channels()}};
      std::vector<Node> labels(members[k].size());
      double min_energy = std::numeric_limits<double>::infinity();
      for (std::size_t attempt = is_first; attempt <= kCandidateCount; ++attempt) {
        if (attempt) subset.colors().copy(seeds.next() % labels.size(), candidate[0]);
        // Gumbel-max trick: the minimum of the perturbed energies is a Gibbs sample.
        const double energy =
            classify_pixels(job_context, subset.colors(), distance_, candidate, labels.data()) *
                valid_count / double(sample.size()) +
            temperature * std::log(-std::log(draw_uniform(seeds.next(), 0) + 0x1p-25));
        if (energy >= min_energy) continue;
        min_energy = energy;
        std::copy_n(candidate[0], colors_.channels(), prototype);
      }
    });
  }

 private:
  // The neighbors in adjacent rows. `row_strength` is the pairwise cost within the row.
  struct RowNeighbors {
    std::array<std::ptrdiff_t, 4> offsets;
    std::array<float, 4> strengths;
    std::size_t count = 0;
    float row_strength = 0;
  };

  std::size_t class_count() const { return classes_.prototypes.size(); }

  RowNeighbors find_row_neighbors(std::size_t row, float beta) const {
    const auto& extent = lattice_.extent();
    RowNeighbors neighbors;
    for (const auto& step : lattice_.steps()) {
      const float strength = beta * step.boundary_length;
      if (step.delta[2]) {
        neighbors.row_strength = strength;
        continue;
      }
      const std::size_t axis = step.delta[0] ? 0 : 1,
                        coordinate = axis ? row % extent[1] : row / extent[1];
      for (const int sign : {-1, 1}) {
        if (coordinate + std::size_t(sign) >= extent[axis]) continue;
        neighbors.offsets[neighbors.count] = sign * std::ptrdiff_t(step.offset);
        neighbors.strengths[neighbors.count++] = strength;
      }
    }
    return neighbors;
  }

  // Computes a lower bound on the energy increase of any label change, excluding in-row neighbors.
  SNA_VECTORIZED void compute_margins(std::size_t first, std::size_t count, const float* costs,
                                      const RowNeighbors& neighbors,
                                      float* __restrict margins) const {
    const Node* const labels = &classes_.labels[first];
    float current_costs[kBlockSize] = {};
    std::fill_n(margins, count, 1e30f);
    for (Node k = 0; k < class_count(); ++k) {
      for (std::size_t i = 0; i < count; ++i) {
        const float cost = costs[k * kBlockSize + i];
        current_costs[i] += labels[i] == k + 1 ? cost : 0;
        margins[i] = std::min(margins[i], labels[i] == k + 1 ? 1e30f : cost);
      }
    }
    for (std::size_t i = 0; i < count; ++i) margins[i] -= current_costs[i];
    const std::span<const float> weights = colors_.weights;
    for (std::size_t i = 0; i < count && !weights.empty(); ++i) margins[i] *= weights[first + i];
    for (std::size_t side = 0; side < neighbors.count; ++side) {
      const Node* const neighbor_labels = labels + neighbors.offsets[side];
      const float strength = neighbors.strengths[side];
      for (std::size_t i = 0; i < count; ++i) {
        margins[i] += neighbor_labels[i] == labels[i] ? strength : -strength;
      }
    }
  }

  bool sample_label(std::size_t u, std::size_t x, const float* costs, const RowNeighbors& neighbors,
                    std::vector<float>& energies, float temperature, float uniform) {
    Node* const label = &classes_.labels[u];
    if (!*label) return false;
    const float weight = colors_.weight(u);
    for (std::size_t k = 0; k < energies.size(); ++k) energies[k] = weight * costs[k * kBlockSize];
    const auto subtract_pairwise = [&](std::ptrdiff_t offset, float strength) {
      if (label[offset]) energies[label[offset] - 1] -= strength;
    };
    for (std::size_t i = 0; i < neighbors.count; ++i) {
      subtract_pairwise(neighbors.offsets[i], neighbors.strengths[i]);
    }
    if (x > 0) subtract_pairwise(-1, neighbors.row_strength);
    if (x + 1 < lattice_.extent()[2]) subtract_pairwise(1, neighbors.row_strength);

    const std::size_t current = *label - 1;
    std::size_t best = current;
    for (std::size_t k = 0; k < energies.size(); ++k) {
      best = energies[k] < energies[best] ? k : best;
    }
    if (temperature > 0) {
      const float min_energy = energies[best];
      const auto compute_odds = [&](float energy) {
        const float excess = (energy - min_energy) / temperature;
        return excess < kMaxExcessEnergy ? std::exp(-excess) : 0;
      };
      const float stay_odds = compute_odds(energies[current]);
      float change_odds = 0;
      for (std::size_t k = 0; k < energies.size(); ++k) {
        energies[k] = change_odds += k == current ? 0 : compute_odds(energies[k]);
      }
      const auto drawn = std::ranges::upper_bound(energies, (change_odds + stay_odds) * uniform);
      best = drawn == energies.end() ? current : std::size_t(drawn - energies.begin());
    }
    return std::exchange(*label, Node(best + 1)) != best + 1;
  }

  Context& context_;
  const Lattice& lattice_;
  const WeightedColors& colors_;
  const Distance& distance_;
  Classes& classes_;
};

}  // namespace

void anneal_classes(Context& context, const MaskedImage& image, const WeightedColors& colors,
                    const Distance& distance, const ClusterOptions& options, Classes& classes) {
  const std::span<const bool> mask = image.mask;
  const double valid_count =
      double(mask.empty() ? colors.size : std::size_t(std::ranges::count(mask, true)));
  classes.beta = options.mrf->beta.value_or(
      float(kBetaPerUnaryCost * *classes.energy / std::max(valid_count, 1.)));
  MarkovField mrf(context, image.lattice, colors, distance, classes);
  SeedSequence seeds(options.seed);
  const auto sample = sample_nodes(context, colors.size, mask, kSampleSize, seeds.next());
  const std::size_t sweep_count = options.mrf->sweep_count;
  for (std::size_t sweep = 0; sweep < sweep_count; ++sweep) {
    const float fraction = float(sweep) / float(sweep_count);
    const float temperature = classes.beta * kInitialTemperature *
                              std::pow(kFinalTemperature / kInitialTemperature, fraction);
    context.report_progress(0.9 * fraction);
    // The first sweep ignores neighbors, so that pixels without a hue get random labels.
    mrf.run_sweep(sweep ? classes.beta : 0, temperature, seeds.next());
    if (options.update == PrototypeUpdate::mean) {
      update_prototypes(context, colors, classes.labels.data(), options.center_rule,
                        classes.prototypes);
    } else if (options.update == PrototypeUpdate::sample) {
      mrf.sample_prototypes(sample, valid_count, temperature, seeds.next(), sweep == 0);
    }
  }
  for (int sweep = 0; sweep < kMaxIcmSweeps; ++sweep) {
    if (mrf.run_sweep(classes.beta, 0, 0) == 0) break;
  }
  classes.energy =
      sum_assigned_distances(context, colors, distance, classes.prototypes, classes.labels.data()) +
      classes.beta * mrf.compute_boundary_length();
}

}  // namespace sna::color
