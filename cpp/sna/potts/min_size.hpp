// The merge policy that merges each region below `min_size` across its least dissimilar boundary.
#pragma once

#include <optional>

#include "sna/potts/hierarchy_policy.hpp"

namespace sna::potts {

class MinSizePolicy {
 public:
  MinSizePolicy(Buffer<Node> sizes, Node min_size)
      : sizes_(std::move(sizes)), min_size_(min_size) {}

  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    const auto candidates = find_strongest_edges(context, graph, InverseDissimilarity{}, AnyEdge{});
    // The smallest regions merge first, so that none links a larger region across a strong edge.
    for (;; limit_ = std::min<std::size_t>(4 * limit_, min_size_)) {
      const Node limit = Node(std::min<std::size_t>(limit_, min_size_));
      Partition partition = group_linked_nodes(context, graph.size(), [&](Node u, auto connect) {
        if (sizes_[u] < limit) connect(candidates[u].partner);
      });
      if (partition.n_groups < graph.size()) {
        limit_ = 4 * std::size_t{limit};
        return partition;
      }
      if (limit == min_size_) return {};
    }
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    sizes_ = compute_group_sizes(context, members, sizes_);
  }

 private:
  Buffer<Node> sizes_;
  Node min_size_;
  std::size_t limit_ = 4;
};
static_assert(MergesNodeData<MinSizePolicy>);

}  // namespace sna::potts
