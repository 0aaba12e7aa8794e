// Near-dominant merges. Each node merges along its strongest edge, and defers if the other endpoint
// has a much stronger one. Many nodes merge at once, in nearly the order of a priority queue.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "sna/graph/components.hpp"

namespace sna {

// The bits of a positive float, as an integer, approximate a scaled logarithm. Strengths are
// compared in that form, in which ratios are differences and noise is additive.
using LogStrength = std::int32_t;
inline constexpr LogStrength kOctave = 1 << 23;

struct MergeCandidate {
  Node partner;          // The node itself if no edge is eligible.
  LogStrength strength;  // 0 if no edge is eligible; negative if none can become eligible.
  LogStrength max_partner_strength;  // Above it, the node defers its merge.
};

// Tolerances for near-dominance. Tuned for the lowest cut cost at a fixed number of arc visits, on
// pixel graphs of photographs and on connectomics graphs.
struct DominanceRule {
  LogStrength contested_slack = kOctave / 10;  // For a node with a repulsive edge.
  LogStrength uncontested_slack = kOctave;
  // An edge with this ratio to the summed magnitude of the node's other edges is never deferred. At
  // 1, some optimal partition contracts it.
  float decisive_ratio = 0.6f;
  // Random noise of up to 2^noise_bits / kOctave octaves is added to strengths, equally at both
  // endpoints. Without noise, ties all resolve in one direction and merge long chains.
  int noise_bits = 0;
  std::uint64_t seed = 0;
};

// Returns each node's edge of the highest positive strength(u, v, data) with is_allowed(u, v).
// A lifted edge is not eligible, but can become so by contraction.
template <class Graph, class Strength, class IsAllowed>
Buffer<MergeCandidate> find_strongest_edges(Context& context, const Graph& graph, Strength strength,
                                            IsAllowed is_allowed, DominanceRule dominance = {}) {
  Buffer<MergeCandidate> candidates(graph.size());
  context.for_each_chunk(make_row_chunks(graph), [&](Chunk chunk) {
    const DominanceRule rule = dominance;
    const std::uint32_t salt = std::uint32_t(rule.seed), shift = 32 - rule.noise_bits;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      std::int64_t best = u;
      LogStrength max_bits = 0, sign_bits = 0;
      float total = 0;
      graph.for_each_arc(u, [&](Node v, const auto& data) {
        const float value = strength(u, v, data);
        const auto bits = std::bit_cast<LogStrength>(value);
        const std::uint32_t hash = (u + salt) * 0x9E3779B1u * (v + salt);
        const auto noise = std::uint32_t(std::uint64_t{hash} >> shift);
        const bool is_eligible = (bits > 0) & is_allowed(u, v) & is_adjacency(data);
        const std::uint32_t key = (bits + noise) & -std::uint32_t(is_eligible);
        best = std::max(best, std::int64_t(std::uint64_t{key} << 32 | v));
        max_bits = std::max(max_bits, bits);
        sign_bits |= bits;
        total += std::abs(value);
      });
      const Node key = Node(best >> 32), partner = select_if(key > 0, Node(best), u);
      const float best_strength = std::bit_cast<float>(key);
      const Node limit =
          select_if(best_strength >= rule.decisive_ratio * (total - best_strength), kNoNode / 2,
                    key + select_if(sign_bits < 0, rule.contested_slack, rule.uncontested_slack));
      candidates[u] = {partner, LogStrength(key) - (max_bits == 0), LogStrength(limit)};
    }
  });
  return candidates;
}

struct AnyEdge {
  bool operator()(Node, Node) const { return true; }
};

// Returns the partner of u, or u itself if it defers its merge.
inline Node select_dominant_partner(const MergeCandidate* candidates, Node u) {
  const MergeCandidate best = candidates[u];
  return select_if(candidates[best.partner].strength <= best.max_partner_strength, best.partner, u);
}

}  // namespace sna
