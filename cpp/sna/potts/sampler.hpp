// The Gibbs sampler with annealing, and ICM as its limit at temperature 0: Algorithms 1 and 2 of
// Wesolkowski, "Stochastic Nested Aggregation for Images and Random Fields". Its chapter 9 proposes
// the Metropolis-Hastings updates.
#pragma once

#include <vector>

#include "sna/core/random.hpp"
#include "sna/potts/label_weights.hpp"
#include "sna/potts/sampling.hpp"

namespace sna::potts {

// Uniform on [0, count), from 32 random bits.
inline Node draw_index(Node bits, Node count) { return Node(std::uint64_t{bits} * count >> 32); }

template <class Graph>
class Sampler {
 public:
  // With `n_labels` 0 there is no limit: a node chooses a neighbor's label or one new label.
  Sampler(Context& context, const Graph& graph, Node n_labels,
          SamplerRule update = SamplerRule::gibbs)
      : context_(context),
        graph_(graph),
        n_labels_(n_labels),
        metropolis_(update == SamplerRule::metropolis),
        chunks_(make_coarse_chunks(graph.size())),
        is_distant_(context, graph.size(), false) {
    if (chunks_.count() <= 2) return;
    if constexpr (HasLattice<Graph>) {
      const auto is_local = [&](const auto& step) { return step.offset <= chunks_.grain; };
      if (std::ranges::all_of(graph.lattice().steps(), is_local)) return;
    }
    serial_nodes_ = context.collect_chunks(chunks_, [&](Chunk chunk) {
      std::vector<Node> nodes;
      for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
        context.tick(chunk, u);
        bool is_distant = false;
        graph.for_each_arc(u, [&](Node v, const auto&) {
          is_distant |= (v + chunks_.grain < chunk.begin) | (v >= chunk.end + chunks_.grain);
        });
        if ((is_distant_[u] = is_distant)) nodes.push_back(u);
      }
      return nodes;
    });
  }

  // Draws each node's label once, given its neighbors' labels. Returns the number of changes; at
  // temperature 0, only of those that lowered the energy.
  //
  // The order is fixed: even chunks, which are not adjacent, then odd chunks, then nodes with a
  // neighbor beyond the adjacent chunks. This generalizes the thesis's coding scheme to any graph.
  std::size_t sweep(Attraction attraction, float temperature, std::uint64_t seed, Node* labels) {
    const bool use_table = temperature == 0 && n_labels_ - 1 < kTableSize;
    const auto resample = [&](LabelWeights& weights, Node u) {
      std::uint64_t bits = draw_bits(seed, u);
      if (temperature == 0) {
        if (!n_labels_ && !can_improve(graph_, attraction, labels, u)) return false;
      } else if (n_labels_ && !metropolis_) {
        const Node label = sample_by_rejection(attraction, temperature, bits, labels, u);
        if (label != kNoNode) return std::exchange(labels[u], label) != label;
        bits = draw_bits(bits, kMaxAttempts);
      }
      weights.gather(graph_, attraction, labels, u);
      const Node label = draw_label(weights, labels[u], temperature, bits);
      return std::exchange(labels[u], label) != label;
    };
    const auto visit = [&](LabelWeights& weights, Node u) -> Node {
      const Node improved =
          use_table ? update_icm(attraction, draw_bits(seed, u), labels, u) : kNoNode;
      return improved == kNoNode ? resample(weights, u) : improved;
    };
    std::atomic<std::size_t> change_count{0};
    for (std::size_t parity = 0; parity < 2; ++parity) {
      const std::size_t n_jobs = (chunks_.count() + 1 - parity) / 2;
      context_.for_each_job(n_jobs, [&](std::size_t job, Context& job_context) {
        const std::size_t begin = (2 * job + parity) * chunks_.grain;
        const std::size_t end = std::min(begin + chunks_.grain, chunks_.size);
        LabelWeights weights;
        std::size_t count = 0;
        for (Node u = Node(begin); u < end; ++u, job_context.tick()) {
          if (!is_distant_[u]) count += visit(weights, u);
        }
        change_count += count;
      });
    }
    LabelWeights weights;
    std::size_t count = change_count;
    for (const Node u : serial_nodes_) {
      context_.tick();
      count += visit(weights, u);
    }
    return count;
  }

 private:
  static constexpr Node kTableSize = 16;
  static constexpr std::uint64_t kMaxAttempts = 3;

  // ICM with a table indexed by label, which needs no search. Returns whether the energy decreased,
  // or kNoNode if the neighbors use every label. An isolated node redraws a free label, as at any
  // temperature above 0, so that a neighbor that cannot take its old label can merge with it.
  Node update_icm(Attraction attraction, std::uint64_t bits, Node* labels, Node u) const {
    float weights[kTableSize] = {}, magnitude = 0;
    Node free_mask = (1u << n_labels_) - 1;
    graph_.for_each_arc(u, [&](Node v, const auto& data) {
      const Node label = labels[v] % kTableSize;
      weights[label] += attraction(data);
      magnitude += std::abs(attraction(data));
      free_mask &= ~(1u << label);
    });
    if (!free_mask) return kNoNode;
    // Positive floats are ordered like their bits. The label replaces the lowest bits.
    std::int32_t best = 0;
    graph_.for_each_arc(u, [&](Node v, const auto&) {
      const Node label = labels[v] % kTableSize, weight_bits = std::bit_cast<Node>(weights[label]);
      best = std::max(best, std::int32_t(weight_bits / kTableSize * kTableSize + label));
    });
    const Node old_label = labels[u] % kTableSize, strongest = Node(best) % kTableSize;
    const bool is_attracted = Node(best) >= kTableSize;
    const float max_weight =
        std::bit_cast<float>(select_if(is_attracted, std::bit_cast<Node>(weights[strongest]), 0));
    const bool improves = max_weight - weights[old_label] > kRelativeTolerance * magnitude;
    // The first free label at or after a random one, cyclically.
    const Node start = draw_index(Node(bits), n_labels_), upper_mask = free_mask >> start << start;
    const Node free_label = std::countr_zero(select_if(upper_mask != 0, upper_mask, free_mask));
    labels[u] = select_if(improves | (free_mask >> old_label & 1),
                          select_if(is_attracted & improves, strongest, free_label), old_label);
    return improves;
  }

  // Accepts a uniform label with its Gibbs probability over an upper bound, so the result has the
  // Gibbs distribution. Returns kNoNode on failure, which is rare at a high `temperature`.
  Node sample_by_rejection(Attraction attraction, float temperature, std::uint64_t bits,
                           const Node* labels, Node u) const {
    for (std::uint64_t attempt = 1;; bits = draw_bits(bits, attempt++)) {
      const Node label = draw_index(Node(bits), n_labels_);
      float weight = 0, bound = 0;
      graph_.for_each_arc(u, [&](Node v, const auto& data) {
        const auto value = std::bit_cast<std::int32_t>(attraction(data));
        weight += std::bit_cast<float>(value & -std::int32_t(labels[v] == label));
        bound += std::bit_cast<float>(value & ~(value >> 31));
      });
      const float exponent = (weight - bound) / temperature, uniform = float(bits >> 40) * 0x1p-24f;
      if (uniform < 1 + exponent || uniform < std::exp(exponent)) return label;
      if (attempt == kMaxAttempts || bound > 2 * temperature) return kNoNode;
    }
  }

  Node draw_label(const LabelWeights& weights, Node old_label, float temperature,
                  std::uint64_t bits) const {
    const auto entries = weights.entries();
    // The labels that no neighbor has all have the same energy.
    const float n_unused = n_labels_ ? float(n_labels_ - entries.size()) : 1;
    if (temperature == 0) {
      const Node best = weights.find_best_label(old_label, n_unused > 0);
      return best == kNoNode ? draw_unused_label(weights, Node(bits)) : best;
    }
    if (metropolis_) return draw_metropolis(weights, old_label, n_unused, temperature, bits);
    // Exponents are relative to the largest weight, so that none overflows.
    float max_weight = n_unused > 0 ? 0 : entries[0].weight;
    for (const auto& entry : entries) max_weight = std::max(max_weight, entry.weight);
    const auto boltzmann = [&](float w) { return std::exp((w - max_weight) / temperature); };
    // Weighted reservoir sampling: each entry replaces the selection with its fraction of the
    // running total, and the rescaled remainder of `uniform` is uniform again.
    float total = n_unused > 0 ? n_unused * boltzmann(0) : 0;
    double uniform = double(bits >> 11) * 0x1p-53;
    Node chosen = kNoNode;
    for (const auto& entry : entries) {
      const float probability = boltzmann(entry.weight);
      if (probability < 1e-30f) continue;  // As the first entry, it would scale `uniform` to 0.
      const float lower = std::exchange(total, total + probability);
      uniform *= total;
      const bool is_selected = uniform >= lower;
      chosen = is_selected ? entry.label : chosen;
      uniform = (is_selected ? uniform - lower : uniform) /
                std::max(is_selected ? total - lower : lower, 1e-37f);
    }
    return chosen == kNoNode ? draw_unused_label(weights, Node(draw_bits(bits, 0))) : chosen;
  }

  // Proposes each adjacent label, and the set of unused labels, with equal probability. The
  // Hastings ratio corrects for the `n_unused` labels in that set.
  Node draw_metropolis(const LabelWeights& weights, Node old_label, float n_unused,
                       float temperature, std::uint64_t bits) const {
    const auto entries = weights.entries();
    const Node choice = draw_index(Node(bits), Node(entries.size()) + (n_unused > 0));
    const bool is_new = choice == entries.size();
    const auto current = std::ranges::find(entries, old_label, &LabelWeight::label);
    const bool is_isolated = current == entries.end();
    const float gain = (is_new ? 0 : entries[choice].weight) - (is_isolated ? 0 : current->weight);
    const float ratio =
        std::exp(gain / temperature) * (is_new ? n_unused : 1) / (is_isolated ? n_unused : 1);
    if (float(bits >> 40) * 0x1p-24f >= ratio) return old_label;
    return is_new ? draw_unused_label(weights, Node(draw_bits(bits, 0))) : entries[choice].label;
  }

  // Uniform over the labels that no neighbor has.
  Node draw_unused_label(const LabelWeights& weights, Node bits) const {
    // Only adjacent labels are compared, so a random label is equivalent to a new one.
    if (!n_labels_) return std::min(bits, kNoNode - 1);
    for (std::uint64_t attempt = 0;; ++attempt) {
      const Node label = draw_index(Node(draw_bits(bits, attempt)), n_labels_);
      if (!weights.contains(label)) return label;
    }
  }

  Context& context_;
  const Graph& graph_;
  Node n_labels_;
  bool metropolis_;
  Chunks chunks_;
  Buffer<bool> is_distant_;
  std::vector<Node> serial_nodes_;
};

inline Buffer<Node> make_singleton_labels(Context& context, Node size) {
  Buffer<Node> labels(size);
  context.for_each({size, 1 << 17}, [&](std::size_t u) { labels[u] = Node(u); });
  return labels;
}

}  // namespace sna::potts
