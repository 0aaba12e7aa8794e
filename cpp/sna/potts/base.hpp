// The merge policy that builds a hierarchy's finest regions from pixels. Refinement moves pixels
// across the solver's merges, so the base is rebuilt inside the regions of the result.
#pragma once

#include <optional>

#include "sna/potts/hierarchy_policy.hpp"

namespace sna::potts {

class BasePolicy {
 public:
  // `labels` holds the result. It is contracted in place to one label for each base region.
  BasePolicy(hierarchy::TreeBuilder& builder, Buffer<Node>& labels, OutsideMask is_masked)
      : builder_(builder), labels_(labels), is_masked_(is_masked) {}

  // Merges every node with its most similar neighbor of the same label.
  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    const bool is_first = !builder_.has_base();
    if (!is_first && graph.size() <= kMaxRegions) return {};
    const auto candidates =
        find_strongest_edges(context, graph, InverseDissimilarity{}, SameLabel{labels_.data()});
    Partition partition = group_linked_nodes(
        context, graph.size(), [&](Node u, auto connect) { connect(candidates[u].partner); },
        std::exchange(is_masked_, {}));
    if (!is_first && partition.n_groups > 0.75 * graph.size()) return {};
    builder_.coarsen_base(context, partition);
    return partition;
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    labels_ = sample_groups(context, members, [&](Node u) { return labels_[u]; });
    sizes_ = compute_group_sizes(context, members, sizes_);
  }

  // The pixel count of each base region.
  const Buffer<Node>& sizes() const { return sizes_; }

 private:
  static constexpr Node kMaxRegions = 1 << 20;  // A finer base adds much cost and little detail.

  hierarchy::TreeBuilder& builder_;
  Buffer<Node>& labels_;
  Buffer<Node> sizes_;
  OutsideMask is_masked_;
};
static_assert(MergesNodeData<BasePolicy>);

}  // namespace sna::potts
