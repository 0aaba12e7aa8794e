// Local search: moves single nodes from a work list until no move improves the objective.
#pragma once

#include <vector>

#include "sna/graph/graph.hpp"

namespace sna {

struct EveryNode {
  bool operator()(Node) const { return true; }
};

// `mover` is copied for each chunk. find_move(u) returns whether u has an improving move,
// apply_move(u) applies it, and affects_neighbor(u, v, data) returns whether to reevaluate v.
// Starts from the nodes with is_candidate(u). Returns the number of site visits.
template <class Graph, class Mover, class IsCandidate = EveryNode>
std::size_t run_local_search(Context& context, const Graph& graph, Mover mover,
                             IsCandidate is_candidate = {}) {
  // The few movable nodes are found in parallel, and then moved serially.
  std::vector<Node> worklist = context.collect_chunks(make_row_chunks(graph), [&](Chunk chunk) {
    Mover local_mover = mover;
    std::vector<Node> nodes;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      if (is_candidate(u) && local_mover.find_move(u)) nodes.push_back(u);
    }
    return nodes;
  });

  std::vector<Node> next_worklist;
  std::vector<bool> is_queued(graph.size());
  for (const Node u : worklist) is_queued[u] = true;
  std::size_t site_visits = graph.size();
  // Rounds evaluate a high-degree node once for all the moves of its neighbors.
  constexpr int kMaxRounds = 64;
  for (int round = 0; round < kMaxRounds && !worklist.empty(); ++round) {
    for (const Node u : worklist) {
      context.tick();
      is_queued[u] = false;
      if (!mover.find_move(u)) continue;
      mover.apply_move(u);
      graph.for_each_arc(u, [&](Node v, const auto& data) {
        if (is_queued[v] || !mover.affects_neighbor(u, v, data)) return;
        is_queued[v] = true;
        next_worklist.push_back(v);
      });
    }
    site_visits += worklist.size();
    worklist = std::exchange(next_worklist, {});
  }
  return site_visits;
}

}  // namespace sna
