// Connected components of the links that a merge policy selects.
#pragma once

#include <utility>
#include <vector>

#include "sna/graph/concepts.hpp"

namespace sna {

// Union-find over the caller's array. The root of a set is its lowest node, so parent[u] <= u.
struct UnionFind {
  Node* parent;

  Node find(Node u) const {
    for (Node next; (next = parent[parent[u]]) != parent[u]; u = next) parent[u] = next;
    return parent[u];
  }

  bool unite(Node u, Node v) const {
    const Node a = find(u), b = find(v);
    parent[std::max(a, b)] = std::min(a, b);
    return a != b;
  }
};

struct NeverInactive {
  bool operator()(Node) const { return false; }
};

// True for pixels outside `mask`. An empty mask excludes none.
struct OutsideMask {
  std::span<const bool> mask;
  bool operator()(Node u) const { return !mask.empty() && !mask[u]; }
};

// Numbers the sets of the forest `parent`, in which every node has a depth of at most 2.
template <class IsInactive>
Partition number_groups(Context& context, Chunks chunks, const Buffer<Node>& parent,
                        IsInactive is_inactive) {
  struct Counts {
    Node active = 0, inactive = 0;
  };
  auto starts = context.map_chunks(chunks, [&](Chunk chunk) {
    Counts count;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      const bool is_root = parent[u] == u, is_excluded = is_inactive(u);
      count.active += is_root & !is_excluded;
      count.inactive += is_root & is_excluded;
    }
    return count;
  });
  Counts total;
  for (Counts& count : starts) {
    count =
        std::exchange(total, Counts{total.active + count.active, total.inactive + count.inactive});
  }

  Partition partition{Buffer<Node>(parent.size()), total.active, total.active + total.inactive};
  Node* const group = partition.group.data();
  // Roots precede their members, so one pass labels every node whose root is in its chunk.
  const auto deferred_nodes = context.map_chunks(chunks, [&](Chunk chunk) {
    std::vector<Node> deferred;
    Node active = starts[chunk.index].active,
         inactive = total.active + starts[chunk.index].inactive;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      const Node root = parent[parent[u]];
      const bool is_excluded = is_inactive(u);
      group[u] = select_if(is_excluded, inactive, active);
      active += (root == u) & !is_excluded;
      inactive += (root == u) & is_excluded;
      if (root < chunk.begin) {
        deferred.push_back(u);
      } else {
        group[u] = group[root];
      }
    }
    return deferred;
  });
  context.for_each_chunk(chunks, [&](Chunk chunk) {
    for (const Node u : deferred_nodes[chunk.index]) group[u] = group[parent[parent[u]]];
  });
  return partition;
}

// Groups `size` nodes. for_each_link(u, connect) calls connect(v) for each v linked to u. A group
// is inactive if its first node is. `spanning` receives the links that united two sets.
template <class ForEachLink, class IsInactive = NeverInactive>
Partition group_linked_nodes(Context& context, Node size, ForEachLink for_each_link,
                             IsInactive is_inactive = {}, LinkBatches* spanning = nullptr) {
  const Chunks chunks = make_coarse_chunks(size);  // Links between chunks are processed serially.
  Buffer<Node> parent(size);
  const UnionFind sets{parent.data()};
  if (spanning) spanning->assign(chunks.count(), {});

  auto cross_chunk_links = context.map_chunks(chunks, [&](Chunk chunk) {
    std::vector<NodePair> deferred, tree_links;
    const Node begin = Node(chunk.begin), end = Node(chunk.end);
    for (Node u = begin; u < end; ++u) parent[u] = u;
    // Batching the links drops self-links without a branch.
    constexpr std::size_t kBatchSize = 512;
    Node sources[kBatchSize], targets[kBatchSize];
    const auto unite_batch = [&](std::size_t count) {
      for (std::size_t i = 0; i < count; ++i) {
        if (targets[i] - begin >= end - begin) {
          deferred.emplace_back(sources[i], targets[i]);
        } else if (sets.unite(sources[i], targets[i]) && spanning) {
          tree_links.emplace_back(sources[i], targets[i]);
        }
      }
    };
    std::size_t count = 0;
    for (Node u = begin; u < end; ++u) {
      context.tick(chunk, u);
      for_each_link(u, [&](Node v) {
        sources[count] = u;
        targets[count] = v;
        if ((count += v != u) == kBatchSize) unite_batch(std::exchange(count, 0));
      });
    }
    unite_batch(count);
    for (Node u = begin; u < end; ++u) parent[u] = parent[parent[u]];
    if (spanning) (*spanning)[chunk.index] = std::move(tree_links);
    return deferred;
  });

  // Only chunk roots are relinked. Pointing them at their final roots keeps the depth at 2.
  std::vector<Node> relinked;
  for (std::size_t index = 0; index < cross_chunk_links.size(); ++index) {
    for (const auto& [u, v] : cross_chunk_links[index]) {
      context.tick();
      const Node a = sets.find(parent[u]), b = sets.find(parent[v]);
      if (!sets.unite(a, b)) continue;
      relinked.push_back(std::max(a, b));
      if (spanning) (*spanning)[index].emplace_back(u, v);
    }
  }
  for (auto u = relinked.rbegin(); u != relinked.rend(); ++u) parent[*u] = parent[parent[*u]];
  return number_groups(context, chunks, parent, is_inactive);
}

// Returns the partition with one group for each node.
template <class IsInactive = NeverInactive>
Partition make_singletons(Context& context, Node size, IsInactive is_inactive = {}) {
  return group_linked_nodes(context, size, [](Node, auto) {}, is_inactive);
}

// Returns the connected components of the edges (u, v) for which is_same(u, v) holds. Lifted edges
// connect nothing.
template <class Graph, class IsSame, class IsInactive = NeverInactive>
Partition find_connected_components(Context& context, const Graph& graph, IsSame is_same,
                                    IsInactive is_inactive = {}, LinkBatches* spanning = nullptr) {
  const auto for_each_link = [&](Node u, auto connect) {
    graph.for_each_arc(u, [&](Node v, const auto& data) {
      connect(select_if((v < u) & is_same(u, v) & is_adjacency(data), v, u));
    });
  };
  return group_linked_nodes(context, graph.size(), for_each_link, is_inactive, spanning);
}

struct SameLabel {
  const Node* labels;
  bool operator()(Node u, Node v) const { return labels[u] == labels[v]; }
};

}  // namespace sna
