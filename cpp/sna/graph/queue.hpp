// Greedy edge contraction from a priority queue, strongest edge first. Each merge is slower than a
// near-dominant one, but needs no graph rebuild, which suits small or slowly shrinking graphs.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "sna/graph/components.hpp"

namespace sna {

template <class E>
class MergeQueue {
 public:
  // Omits nodes with no edge of positive strength, since summing edges cannot give them one.
  template <class Graph, class Strength>
  MergeQueue(Context& context, const Graph& graph, Strength strength)
      : context_(context),
        first_arcs_(context, graph.size(), kNoNode),
        degrees_(context, graph.size(), 0) {
    check_arc_count(graph.n_arcs());
    Buffer<bool> is_active(context, graph.size(), false);
    context.for_each(make_row_chunks(graph), [&](std::size_t u) {
      graph.for_each_arc(Node(u), [&](Node, const E& data) { is_active[u] |= strength(data) > 0; });
    });
    edges_.reserve(graph.n_arcs() / 2);
    for (Node u = 0; u < graph.size(); ++u) {
      context.tick();
      if (!is_active[u]) continue;
      graph.for_each_arc(u, [&](Node v, const E& data) {
        if (v < u || !is_active[v]) return;
        const Node arc = 2 * Node(edges_.size());
        edges_.push_back({{u, v}, {}, data, 0});
        attach_arc(arc, u);
        attach_arc(arc + 1, v);
      });
    }
    rebuild_slots();
  }

  // Merges while strength(data) is positive on an edge that is not lifted. Returns the merges in
  // order.
  template <class Strength>
  std::vector<NodePair> merge_all(Strength strength) {
    EdgeScorer<Strength> scorer{strength};
    return merge_with_scorer(scorer);
  }

  // Like `merge_all`, with node data. scorer.compute_strength(u, v, data) scores an edge, and
  // scorer.merge_nodes(survivor, absorbed, data) returns whether to rescore all edges of
  // `survivor`. Otherwise a weakened edge is detected when it is popped.
  template <class Scorer>
  std::vector<NodePair> merge_with_scorer(Scorer& scorer) {
    const auto score_edge = [&](Node id) {
      return scorer.compute_strength(edges_[id].endpoints[0], edges_[id].endpoints[1],
                                     edges_[id].data);
    };
    std::vector<Entry> heap;
    heap.reserve(edges_.size());  // Reallocating a large heap would delay cancellation.
    const auto push_edge = [&](Node id) {
      edges_[id].strength = score_edge(id);
      if (!(edges_[id].strength > 0)) return;
      heap.push_back(make_entry(id));
      std::push_heap(heap.begin(), heap.end());
    };
    for (Node id = 0; id < edges_.size(); ++id, context_.tick()) push_edge(id);

    std::vector<NodePair> merges;
    merges.reserve(std::min(first_arcs_.size(), edges_.size()));
    while (!heap.empty()) {
      context_.tick();
      std::pop_heap(heap.begin(), heap.end());
      const Entry top = heap.back();
      heap.pop_back();
      const Node id = Node(top);
      if (edges_[id].endpoints[0] == kNoNode || make_entry(id) != top) continue;
      auto [survivor, absorbed] = edges_[id].endpoints;
      if (degrees_[survivor] < degrees_[absorbed]) std::swap(survivor, absorbed);
      if constexpr (MergesNodePairs<Scorer, E>) {
        if (score_edge(id) < edges_[id].strength) {
          push_edge(id);
          continue;
        }
        const bool rescore_all = scorer.merge_nodes(survivor, absorbed, edges_[id].data);
        // An edge that has only weakened keeps its heap entry.
        const auto push_if_stronger = [&](Node other) {
          if (score_edge(other) > edges_[other].strength) push_edge(other);
        };
        const auto on_changed = [&](Node other) {
          if (!rescore_all) push_if_stronger(other);
        };
        edges_[id].endpoints[0] = kNoNode;
        move_edges(survivor, absorbed, on_changed, on_changed);
        if (rescore_all) for_each_edge(survivor, push_if_stronger);
      } else {
        edges_[id].endpoints[0] = kNoNode;
        move_edges(survivor, absorbed, push_edge, [](Node) {});
      }
      merges.emplace_back(survivor, absorbed);
    }
    return merges;
  }

 private:
  template <class Strength>
  struct EdgeScorer {
    Strength strength;
    float compute_strength(Node, Node, const E& data) const {
      return is_adjacency(data) ? strength(data) : 0;
    }
  };

  // Arc 2e + s is edge e at endpoint s. A removed edge has endpoints[0] == kNoNode.
  struct Edge {
    Node endpoints[2], next[2];
    E data;
    float strength;
  };
  using Entry = std::uint64_t;  // The strength's bits above the edge index.

  Entry make_entry(Node id) const {
    return Entry{std::bit_cast<std::uint32_t>(edges_[id].strength)} << 32 | id;
  }

  void attach_arc(Node arc, Node u) {
    edges_[arc / 2].endpoints[arc % 2] = u;
    edges_[arc / 2].next[arc % 2] = std::exchange(first_arcs_[u], arc);
    ++degrees_[u];
  }

  // Also unlinks removed edges from the list of u.
  template <class Visit>
  void for_each_edge(Node u, Visit visit) {
    for (Node* link = &first_arcs_[u]; *link != kNoNode; context_.tick()) {
      const Node id = *link / 2;
      Node& next = edges_[id].next[*link % 2];
      if (edges_[id].endpoints[0] == kNoNode) {
        *link = next;
      } else {
        visit(id);
        link = &next;
      }
    }
  }

  // `absorbed` is the endpoint of lower degree, so that no edge moves more than log n times.
  template <class OnSummed, class OnMoved>
  void move_edges(Node survivor, Node absorbed, OnSummed on_summed, OnMoved on_moved) {
    for (Node arc = first_arcs_[absorbed], next; arc != kNoNode; arc = next) {
      context_.tick();
      Edge& edge = edges_[arc / 2];
      next = edge.next[arc % 2];
      if (edge.endpoints[0] == kNoNode) continue;
      if (2 * used_slot_count_ > slots_.size()) rebuild_slots();
      Node& parallel_edge = find_slot(survivor, edge.endpoints[1 - arc % 2]);
      if (parallel_edge == kNoNode) {
        parallel_edge = arc / 2;
        ++used_slot_count_;
        attach_arc(arc, survivor);
        on_moved(arc / 2);
      } else {
        edges_[parallel_edge].data += edge.data;
        edge.endpoints[0] = kNoNode;
        on_summed(parallel_edge);
      }
    }
  }

  // Returns the hash slot of the edge between `a` and `b`. Slots of moved edges are stale, and
  // match no key, until the table is rebuilt.
  Node& find_slot(Node a, Node b) {
    const std::uint64_t key = std::uint64_t{std::min(a, b)} << 32 | std::max(a, b);
    for (std::size_t i = key * 0x9E3779B97F4A7C15 >> shift_;; ++i) {
      Node& id = slots_[i & (slots_.size() - 1)];
      if (id == kNoNode) return id;
      const auto [u, v] = edges_[id].endpoints;
      if (((u == a) & (v == b)) | ((u == b) & (v == a))) return id;
    }
  }

  void rebuild_slots() {
    slots_ = Buffer<Node>(context_, std::bit_ceil(3 * edges_.size() + 4), kNoNode);
    shift_ = 64 - std::countr_zero(slots_.size());
    used_slot_count_ = 0;
    for (Node id = 0; id < edges_.size(); ++id, context_.tick()) {
      if (edges_[id].endpoints[0] == kNoNode) continue;
      find_slot(edges_[id].endpoints[0], edges_[id].endpoints[1]) = id;
      ++used_slot_count_;
    }
  }

  Context& context_;
  std::vector<Edge> edges_;
  Buffer<Node> first_arcs_, degrees_, slots_;
  std::size_t used_slot_count_ = 0;
  int shift_ = 0;
};

// Returns the partition after `merges`. The second node of a merge occurs in no later merge.
inline Partition apply_merges(Context& context, Node size, const std::vector<NodePair>& merges) {
  Buffer<Node> parent(context, size, kNoNode);
  context.for_each({merges.size(), 1 << 16},
                   [&](std::size_t i) { parent[merges[i].second] = merges[i].first; });
  return group_linked_nodes(context, size, [&](Node u, auto connect) {
    if (parent[u] != kNoNode) connect(parent[u]);
  });
}

}  // namespace sna
