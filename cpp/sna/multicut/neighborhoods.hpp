// Pairs of nodes within a graph distance, as candidates for lifted edges.
#pragma once

#include "sna/graph/edge_list.hpp"

namespace sna::multicut {

// Returns the sorted pairs (u, v), u < v, of selected nodes at most `max_distance` edges apart.
inline std::vector<NodePair> find_nearby_pairs(Context& context, std::span<const Node> endpoints,
                                               std::span<const bool> is_selected,
                                               Node max_distance) {
  const Node size = Node(is_selected.size());
  const auto graph =
      build_from_edge_list(context, size, endpoints, [](std::size_t) { return 0.0f; });
  std::vector<std::vector<Node>> worker_sources(context.thread_count());
  return context.collect_chunks({size, 64}, [&](Chunk chunk) {
    std::vector<Node>&sources = worker_sources[chunk.worker],
    queue;  // The last search of each node.
    sources.resize(size, kNoNode);
    std::vector<NodePair> pairs;
    for (Node source = Node(chunk.begin); source < chunk.end; ++source) {
      if (!is_selected[source]) continue;
      queue.assign(1, sources[source] = source);
      for (std::size_t head = 0, distance = 0; distance < max_distance && head < queue.size();
           ++distance) {
        for (const std::size_t end = queue.size(); head < end; context.tick(chunk, head++)) {
          graph.for_each_arc(queue[head], [&](Node v, float) {
            if (std::exchange(sources[v], source) != source) queue.push_back(v);
          });
        }
      }
      std::erase_if(queue, [&](Node v) { return v <= source || !is_selected[v]; });
      std::ranges::sort(queue);
      for (const Node v : queue) pairs.emplace_back(source, v);
    }
    return pairs;
  });
}

}  // namespace sna::multicut
