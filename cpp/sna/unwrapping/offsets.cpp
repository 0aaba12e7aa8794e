#include "sna/unwrapping/offsets.hpp"

namespace sna::unwrapping {

void OffsetPolicy::merge_node_data(Context& context, const Partition& partition,
                                   const Members& members) {
  Cycles* const shifts = shifts_.back().data();
  Node* const partners = partners_.data();
  // The partner links of a group contain one loop. A traversal marks nodes by clearing their
  // partners, and stops at a marked node: a finished one, or one on its path, which ends the loop.
  const std::size_t grain = 1 + std::size_t{16384} * partition.n_active / (partition.size() + 1);
  context.for_each_chunk({partition.n_active, grain}, [&](Chunk chunk) {
    std::vector<std::pair<Node, Cycles>> path;
    members.for_each_in_range(Node(chunk.begin), Node(chunk.end), [&](Node, Node u) {
      for (; partners[u] != kNoNode; u = std::exchange(partners[u], kNoNode)) {
        path.emplace_back(u, std::exchange(shifts[u], 0));
      }
      const Node end = u;
      for (Cycles shift = shifts[end]; !path.empty(); path.pop_back()) {
        const auto [node, step] = path.back();
        shifts[node] = shift = node == end ? 0 : shift + step;
      }
    });
  });
  partners_ = {};
}

Buffer<Cycles> OffsetPolicy::project(Context& context, const Buffer<Cycles>& coarse,
                                     const Partition& partition) {
  Buffer<Cycles> cycles = std::move(shifts_.back());
  shifts_.pop_back();
  context.for_each({partition.size(), 1 << 15}, [&](std::size_t u) {
    if (partition.group[u] < partition.n_active) cycles[u] += coarse[partition.group[u]];
  });
  return cycles;
}

}  // namespace sna::unwrapping
