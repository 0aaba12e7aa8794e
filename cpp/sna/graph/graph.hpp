// Graphs and their partitions.
//
// A graph is any type with `EdgeData`, `size()`, `degree(u)`, `n_arcs()` and `for_each_arc(u,
// visit)`, which calls visit(v, data) for each neighbor v of u. Each edge is two arcs. `degree` and
// `n_arcs` may be upper bounds. EdgeData is summed with +=, from `EdgeData{}`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "sna/core/buffer.hpp"

namespace sna {

using Node = std::uint32_t;
using NodePair = std::pair<Node, Node>;
using LinkBatches = std::vector<std::vector<NodePair>>;  // One batch for each chunk.
inline constexpr Node kNoNode = std::numeric_limits<Node>::max();
inline constexpr std::size_t kMaxNodes = std::size_t{1} << 30;

// A branchless conditional, for a `condition` that the processor cannot predict.
inline Node select_if(bool condition, Node if_true, Node if_false) {
  return if_false ^ ((if_false ^ if_true) & -Node(condition));
}

inline void check_arc_count(std::size_t count) {
  if (count >= kNoNode) throw std::length_error("the graph has more than 2**31 edges");
}

// Compressed sparse rows. The rows may be stored in `arcs` in any order.
template <class E>
struct Csr {
  using EdgeData = E;
  struct Arc {
    Node to;
    E data;
  };
  struct Row {
    std::uint32_t begin, end;
  };

  Buffer<Row> rows;
  Buffer<Arc> arcs;
  std::size_t arcs_used = 0;

  Node size() const { return Node(rows.size()); }
  std::size_t n_arcs() const { return arcs_used; }
  std::size_t degree(Node u) const { return rows[u].end - rows[u].begin; }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    const Arc* const end = arcs.data() + rows[u].end;
    for (const Arc* arc = arcs.data() + rows[u].begin; arc != end; ++arc) {
      visit(arc->to, arc->data);
    }
  }
};

// The edges of two graphs on the same nodes. Both must outlive it.
template <class Graph>
struct GraphUnion {
  using EdgeData = typename Graph::EdgeData;
  const Graph &first, &second;

  Node size() const { return first.size(); }
  std::size_t n_arcs() const { return first.n_arcs() + second.n_arcs(); }
  std::size_t degree(Node u) const { return first.degree(u) + second.degree(u); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    first.for_each_arc(u, visit);
    second.for_each_arc(u, visit);
  }
};

// Splits the nodes of `graph` into chunks of about 8192 arcs.
template <class Graph>
Chunks make_row_chunks(const Graph& graph) {
  return {graph.size(), 1 + std::size_t{8192} * graph.size() / (graph.n_arcs() + graph.size() + 1)};
}

// Returns the sum of value(u, v, data) over the edges.
template <class Graph, class Value>
double sum_edges(Context& context, const Graph& graph, Value value) {
  const double arc_sum = context.sum_chunks(make_row_chunks(graph), [&](Chunk chunk) {
    double sum = 0;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      graph.for_each_arc(u, [&](Node v, const auto& data) { sum += value(u, v, data); });
    }
    return sum;
  });
  return arc_sum / 2;
}

// The group of each node. Groups from `n_active` on are inactive: they cannot merge further, so
// contraction omits them. Active and inactive groups are each numbered in order of first node.
struct Partition {
  Buffer<Node> group;
  Node n_active = 0, n_groups = 0;

  Node size() const { return Node(group.size()); }
};

}  // namespace sna
