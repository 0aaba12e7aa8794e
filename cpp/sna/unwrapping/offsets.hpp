// Nested aggregation of integer cycle offsets. Nodes merge at the best offset of their boundary,
// and local search revises the offsets from coarse to fine.
#pragma once

#include <optional>
#include <vector>

#include "sna/graph/aggregate.hpp"
#include "sna/graph/dominant.hpp"
#include "sna/graph/local_search.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping {

// Positive even for a tie, so that every connected component contracts to one node.
struct Margin {
  static constexpr float kMinimum = 1e-6f;
  float operator()(Node, Node, const Votes& votes) const { return votes.margin() + kMinimum; }
};

// The base of merge policies that track offsets. Each node selects one partner to merge with.
class OffsetPolicy {
 public:
  // get_partner(u) is a neighbor, or u itself. Nodes for which is_inactive(u) holds have no edges.
  template <class Graph, class GetPartner, class IsInactive>
  Partition merge_with_partners(Context& context, const Graph& graph, GetPartner get_partner,
                                IsInactive is_inactive) {
    Buffer<Node> partners(graph.size());
    Buffer<Cycles> shifts(graph.size());
    context.for_each(make_row_chunks(graph), [&](std::size_t node) {
      const Node u = Node(node), chosen = get_partner(u);
      Node shift = 0;
      graph.for_each_arc(u, [&](Node v, const Votes& votes) {
        shift = select_if(v == chosen, -votes.best_offset(), shift);
      });
      partners[u] = chosen;
      shifts[u] = Cycles(shift);
    });
    return merge_with_partners(context, std::move(partners), std::move(shifts), is_inactive);
  }

  // shifts[u] is the cycles of u minus those of partners[u].
  template <class IsInactive>
  Partition merge_with_partners(Context& context, Buffer<Node> partners, Buffer<Cycles> shifts,
                                IsInactive is_inactive) {
    partners_ = std::move(partners);
    shifts_.push_back(std::move(shifts));
    return group_linked_nodes(
        context, Node(partners_.size()), [&](Node u, auto connect) { connect(partners_[u]); },
        is_inactive);
  }

  // Converts each node's offset from its partner to its offset within its group.
  void merge_node_data(Context& context, const Partition& partition, const Members& members);

  Votes transform_edge(Node u, Node v, const Votes& votes) const {
    return votes.shifted(shifts_.back()[u] - shifts_.back()[v]);
  }

  const Cycles* shifts() const { return shifts_.back().data(); }

  // Returns the cycles of the last level's nodes from those of their groups, and pops that level.
  Buffer<Cycles> project(Context& context, const Buffer<Cycles>& coarse,
                         const Partition& partition);

 private:
  Buffer<Node> partners_;
  std::vector<Buffer<Cycles>> shifts_;
};
static_assert(MergesNodeData<OffsetPolicy> && TransformsEdges<OffsetPolicy, Votes>);

// Merges along nearly dominant edges by margin, until each connected component is one node.
class MarginPolicy : public OffsetPolicy {
 public:
  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    if (graph.n_arcs() == 0) return {};
    // If the last level merged few nodes, no node defers, which at least halves the graph.
    const bool is_stalled = graph.size() > 0.85 * std::exchange(last_size_, graph.size());
    const auto candidates = find_strongest_edges(context, graph, Margin{}, AnyEdge{}, kDominance);
    const auto get_partner = [&](Node u) {
      return is_stalled ? candidates[u].partner : select_dominant_partner(candidates.data(), u);
    };
    const auto is_inactive = [&](Node u) { return candidates[u].strength < 0; };
    return merge_with_partners(context, graph, get_partner, is_inactive);
  }

 private:
  static constexpr DominanceRule kDominance{.contested_slack = kOctave / 2,
                                            .uncontested_slack = kOctave / 2,
                                            .decisive_ratio = 1,
                                            .noise_bits = 18};
  Node last_size_ = kNoNode;
};

// Returns the cycles of u that maximize its gain, with those of its neighbors fixed.
template <class Graph>
Cycles find_best_cycles(const Graph& graph, const Cycles* cycles, Node u) {
  const Cycles current = cycles[u];
  float current_gain = 0, alternative_gain = 0;
  graph.for_each_arc(u, [&](Node v, const Votes& votes) {
    const Cycles offset = cycles[v] - current;
    current_gain += votes.gain(offset);
    alternative_gain += votes.alternative_gain(offset);
  });
  if (current_gain >= alternative_gain) return current;
  Votes moves;
  graph.for_each_arc(
      u, [&](Node v, const Votes& votes) { moves += votes.shifted(current - cycles[v]); });
  return moves.votes[0].gain > 1.00001f * current_gain ? current - moves.best_offset() : current;
}

// Runs local search with single-node moves.
template <class Graph>
void refine_offsets(Context& context, const Graph& graph, Cycles* cycles) {
  struct MovePolicy {
    const Graph& graph;
    Cycles* cycles;
    Cycles best = 0;

    bool find_move(Node u) {
      // Most nodes have the best offset on every edge, and testing that is much cheaper.
      Cycles mismatch = 0;
      graph.for_each_arc(u, [&](Node v, const Votes& votes) {
        mismatch |= cycles[v] - cycles[u] - votes.best_offset();
      });
      return mismatch && (best = find_best_cycles(graph, cycles, u)) != cycles[u];
    }
    void apply_move(Node u) { cycles[u] = best; }
    bool affects_neighbor(Node, Node, const Votes&) const { return true; }
  };
  run_local_search(context, graph, MovePolicy{graph, cycles});
}

}  // namespace sna::unwrapping
