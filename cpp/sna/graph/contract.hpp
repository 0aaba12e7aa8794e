// Graph contraction: each group becomes a node, and the edge data between two groups is summed.
#pragma once

#include <atomic>
#include <bit>
#include <vector>

#include "sna/graph/concepts.hpp"

namespace sna {

// The nodes of each active group, as linked lists whose order is independent of the thread count.
class Members {
 public:
  Members(Context& context, const Partition& partition);

  Node n_groups() const { return Node(first_.size()); }
  Node first(Node group) const { return first_[group]; }

  template <class Visit>
  void for_each(Node group, Visit&& visit) const {
    for (Node u = first_[group]; u != kNoNode; u = next_[u]) visit(u);
  }

  // Calls visit(group, u) for the members of groups [begin, end), in one flat loop.
  template <class Visit>
  void for_each_in_range(Node begin, Node end, Visit&& visit) const {
    const Node *const first = first_.data(), *const next = next_.data();
    for (Node group = begin, u = first[begin]; group < end;) {
      visit(group, u);
      const bool is_last = next[u] == kNoNode;
      u = select_if(is_last, first[std::min(group + 1, end - 1)], next[u]);
      group += is_last;
    }
  }

 private:
  Buffer<Node> first_, next_;
};

// Returns the sum of value(u) over the members of each active group.
template <class Value>
auto sum_groups(Context& context, const Members& members, Value value) {
  Buffer<decltype(value(Node{}))> sums(members.n_groups());
  context.for_each_chunk({sums.size()}, [&](Chunk chunk) {
    std::size_t iteration = 0;  // One group may contain the entire graph.
    std::fill(sums.data() + chunk.begin, sums.data() + chunk.end, decltype(value(Node{})){});
    members.for_each_in_range(Node(chunk.begin), Node(chunk.end), [&](Node group, Node u) {
      context.tick(chunk, iteration++);
      sums[group] += value(u);
    });
  });
  return sums;
}

// Returns the sum of `sizes` over each active group, or its member count if `sizes` is empty.
inline Buffer<Node> compute_group_sizes(Context& context, const Members& members,
                                        const Buffer<Node>& sizes = {}) {
  return sum_groups(context, members, [&](Node u) { return sizes.empty() ? 1 : sizes[u]; });
}

// Returns value(u) of one member of each active group.
template <class Value>
auto sample_groups(Context& context, const Members& members, Value value) {
  Buffer<decltype(value(Node{}))> values(members.n_groups());
  context.for_each({values.size(), 1 << 15},
                   [&](std::size_t group) { values[group] = value(members.first(Node(group))); });
  return values;
}

namespace detail {

// A flat list of the arcs of many nodes. A loop over each node's few arcs would mispredict its
// exit, so kWidth arcs are always written, and the next node overwrites the excess.
struct ArcBatch {
  static constexpr std::uint32_t kWidth = 8, kCapacity = 512;
  std::uint32_t arcs[kCapacity + kWidth];
  Node rows[kCapacity + kWidth], nodes[kCapacity + kWidth];
  std::size_t size = 0;

  // flush() must empty the batch.
  template <class Flush>
  void add(Node row, Node u, std::uint32_t begin, std::uint32_t end, Flush flush) {
    do {
      const std::size_t first = size;
      for (std::uint32_t k = 0; k < kWidth; ++k) arcs[first + k] = begin + k;
      std::fill_n(rows + first, kWidth, row);
      std::fill_n(nodes + first, kWidth, u);
      const std::uint32_t count = std::min(end - begin, kWidth);
      begin += count;
      if ((size = first + count) >= kCapacity) flush();
    } while (begin < end);
  }
};

// A worker's scratch memory for summing a chunk of coarse rows. Whether an arc is internal, new or
// a duplicate is unpredictable, so neither pass branches on it. One group may contain most of the
// graph, so every loop polls for cancellation.
template <class E>
class alignas(64) RowAccumulator {
 public:
  using Arc = typename Csr<E>::Arc;
  using Row = typename Csr<E>::Row;

  // Lists the arcs that leave each group in `chunk` for another active one.
  template <class Graph, class Transform>
  void gather_arcs(Context& context, const Graph& graph, const Partition& partition,
                   const Members& members, Chunk chunk, Transform transform) {
    const Node* const group = partition.group.data();
    const Node n_active = partition.n_active;
    OutgoingArc *out = outgoing_.data(), *limit = out + outgoing_.size();
    const auto reserve = [&](std::size_t extra_count) {
      if (std::size_t(limit - out) >= extra_count) [[likely]]
        return;
      const std::size_t count = out - outgoing_.data();
      grow_buffers(context, chunk, count, 2 * (count + extra_count) + 1024);
      out = outgoing_.data() + count;
      limit = outgoing_.data() + outgoing_.size();
    };
    const auto add = [&](Node row, Node u, Node v, const auto& data) {
      const Node to = group[v];
      *out = {row, to, transform(u, v, data)};
      out += (to != row) & (to < n_active);
    };
    if constexpr (std::is_same_v<Graph, Csr<typename Graph::EdgeData>>) {
      ArcBatch batch;
      const auto flush = [&, arcs = graph.arcs.data()] {
        reserve(batch.size);
        for (std::size_t i = 0, n = std::exchange(batch.size, 0); i < n; ++i) {
          const auto& arc = arcs[batch.arcs[i]];
          add(batch.rows[i], batch.nodes[i], arc.to, arc.data);
        }
      };
      std::size_t iteration = 0;
      members.for_each_in_range(Node(chunk.begin), Node(chunk.end), [&](Node row, Node u) {
        context.tick(chunk, iteration++);
        batch.add(row, u, graph.rows[u].begin, graph.rows[u].end, flush);
      });
      flush();
    } else {
      std::size_t iteration = 0;
      members.for_each_in_range(Node(chunk.begin), Node(chunk.end), [&](Node row, Node u) {
        context.tick(chunk, iteration++);
        reserve(graph.degree(u));
        graph.for_each_arc(u, [&](Node v, const auto& data) { add(row, u, v, data); });
      });
    }
    n_outgoing_ = out - outgoing_.data();
  }

  // Assigns an index from 0 to each distinct arc, and sets each row's end. Returns the arc count.
  std::uint32_t assign_indices(Context& context, Node n_active, Chunk chunk, Row* rows) {
    const std::size_t slot_count = std::bit_ceil(std::min<std::size_t>(2 * n_outgoing_, n_active));
    if (slots_.size() < slot_count) {
      slots_ = Buffer<Slot>(slot_count);
      context.for_each_polled(chunk, slot_count,
                              [&](std::size_t i) { slots_[i] = {kNoNode, 0, 0}; });
    }
    std::fill(rows + chunk.begin, rows + chunk.end, Row{0, 0});
    Slot* const slots = slots_.data();
    const Node mask = Node(slots_.size() - 1);
    std::uint32_t end = 0;
    context.for_each_polled(chunk, n_outgoing_, [&](std::size_t i) {
      const Node row = outgoing_[i].row, to = outgoing_[i].to;
      Node slot = to & mask;
      while (select_if(slots[slot].row == row, slots[slot].to, to) != to) [[unlikely]] {
        slot = (slot + (to * 0x9E3779B1u >> 4 | 1)) & mask;
      }
      const bool is_new = slots[slot].row != row;
      const std::uint32_t index = select_if(is_new, end, slots[slot].index);
      slots[slot] = {row, to, index};
      arc_indices_[i] = index;
      rows[row].end = end += is_new;
    });
    return end;
  }

  void write_arcs(Context& context, Chunk chunk, Arc* arcs, std::uint32_t count) const {
    std::fill_n(arcs, count, Arc{});
    context.for_each_polled(chunk, n_outgoing_, [&](std::size_t i) {
      Arc& arc = arcs[arc_indices_[i]];
      arc.data += outgoing_[i].data;
      arc.to = outgoing_[i].to;
    });
  }

 private:
  struct OutgoingArc {
    Node row, to;
    E data;
  };
  // A slot in the hash table of one row's arcs. Slots of earlier rows count as empty, with no
  // reset.
  struct Slot {
    Node row, to;
    std::uint32_t index;
  };

  void grow_buffers(Context& context, Chunk chunk, std::size_t copy_count, std::size_t size) {
    const Buffer<OutgoingArc> old = std::exchange(outgoing_, Buffer<OutgoingArc>(size));
    context.for_each_polled(chunk, copy_count, [&](std::size_t i) { outgoing_[i] = old[i]; });
    arc_indices_ = Buffer<std::uint32_t>(size);
  }

  Buffer<OutgoingArc> outgoing_;
  std::size_t n_outgoing_ = 0;
  Buffer<std::uint32_t> arc_indices_;
  Buffer<Slot> slots_;
};

}  // namespace detail

struct IdentityTransform {
  template <class E>
  const E& operator()(Node, Node, const E& data) const {
    return data;
  }
};

// Returns the graph of the active groups. An arc adds transform(u, v, data) to its coarse arc.
template <class Graph, class Transform = IdentityTransform>
auto contract(Context& context, const Graph& graph, const Partition& partition,
              const Members& members, Transform transform = {}) {
  using E =
      std::decay_t<decltype(transform(0, 0, std::declval<const typename Graph::EdgeData&>()))>;
  const std::size_t size = partition.n_active;
  Csr<E> coarse;
  coarse.rows = decltype(coarse.rows)(size);
  coarse.arcs =
      decltype(coarse.arcs)(std::min({graph.n_arcs(), size * size, std::size_t{kNoNode}}));

  // A chunk covers about 8192 fine arcs, so that its scratch memory stays in the cache.
  const std::size_t grain = 1 + 8192 * size / (graph.n_arcs() + 1);
  std::atomic<std::size_t> arc_count{0};
  std::vector<detail::RowAccumulator<E>> scratch(context.thread_count());
  context.for_each_chunk({size, grain}, [&](Chunk chunk) {
    auto& accumulator = scratch[chunk.worker];
    accumulator.gather_arcs(context, graph, partition, members, chunk, transform);
    const std::uint32_t count =
        accumulator.assign_indices(context, Node(size), chunk, coarse.rows.data());
    const std::size_t first = arc_count.fetch_add(count);
    check_arc_count(first + count);
    accumulator.write_arcs(context, chunk, coarse.arcs.data() + first, count);
    std::uint32_t begin = std::uint32_t(first);
    for (std::size_t row = chunk.begin; row < chunk.end; ++row) {
      const std::uint32_t end = std::max(begin, std::uint32_t(first) + coarse.rows[row].end);
      coarse.rows[row] = {std::exchange(begin, end), end};
    }
  });
  coarse.arcs_used = arc_count;
  return coarse;
}

template <class Graph>
auto contract(Context& context, const Graph& graph, const Partition& partition) {
  return contract(context, graph, partition, Members(context, partition));
}

}  // namespace sna
