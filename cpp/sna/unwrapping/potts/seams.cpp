#include "sna/unwrapping/potts/seams.hpp"

namespace sna::unwrapping::potts {
namespace {

// Sums the offsets along `links`, a forest in which each node is first in at most one link.
Buffer<GroupOffset> compute_group_offsets(Context& context, const Csr<BestBoundary>& graph,
                                          const Partition& partition, const LinkBatches& links) {
  Buffer<GroupOffset> offsets(graph.size());
  Buffer<Node> parent(context, graph.size(), kNoNode);
  context.for_each({graph.size()}, [&](std::size_t u) { offsets[u] = {partition.group[u], 0}; });
  context.for_each({links.size(), 1}, [&](std::size_t batch) {
    for (const NodePair& link : links[batch]) {
      parent[link.first] = link.second;
      graph.for_each_arc(link.first, [&](Node v, const BestBoundary& edge) {
        if (v == link.second) offsets[link.first].cycles = -edge.jump;
      });
    }
  });
  std::vector<Node> path;
  for (Node start = 0; start < graph.size(); ++start, context.tick()) {
    for (Node u = start; parent[u] != kNoNode; u = parent[u]) path.push_back(u);
    for (; !path.empty(); path.pop_back()) {
      offsets[path.back()].cycles += offsets[std::exchange(parent[path.back()], kNoNode)].cycles;
    }
  }
  return offsets;
}

}  // namespace

Csr<BestBoundary> to_best_boundaries(Context& context, const Csr<BoundarySums>& sums) {
  const Partition singletons = make_singletons(context, sums.size());
  const auto convert = [](Node, Node, const BoundarySums& sum) {
    const auto jump = Cycles(std::llround(sum.jumps / sum.coherence));
    return BestBoundary{sum.boundary, float(sum.coherence), jump};
  };
  return contract(context, sums, singletons, Members(context, singletons), convert);
}

Csr<BestBoundary> SpanningTreePolicy::merge_above(Context& context, Csr<BestBoundary> graph,
                                                  double threshold) {
  threshold_ = threshold;
  auto pyramid = aggregate(context, graph, *this, Keep::top);
  return std::move(pyramid.graphs.empty() ? graph : pyramid.graphs.back());
}

Buffer<GroupOffset> SpanningTreePolicy::compute_offsets(Context& context, Node size) const {
  Buffer<GroupOffset> result(size);
  context.for_each({size}, [&](std::size_t u) {
    GroupOffset total{Node(u), 0};
    for (const auto& round : rounds_) {
      total = {round[total.group].group, total.cycles + round[total.group].cycles};
    }
    result[u] = total;
  });
  return result;
}

std::optional<Partition> SpanningTreePolicy::select_merges(Context& context,
                                                           const Csr<BestBoundary>& graph) {
  if (builder_ && builder_->tree().levels.size() == rounds_.size()) {
    const double cut = sum_edges(context, graph, [&](Node, Node, const BestBoundary& edge) {
      return sna::potts::Attraction{scale_.beta}(edge.boundary);
    });
    builder_->add_level(scale_.beta + double(rounds_.size()), scale_.total_dissimilarity + cut,
                        graph.size());
  }
  if (graph.size() == 0) return {};
  const auto strength = [&](Node, Node, const BestBoundary& edge) {
    return edge.coherence > threshold_ ? edge.coherence : 0.f;
  };
  const auto candidates = find_strongest_edges(context, graph, strength, AnyEdge{});
  LinkBatches links;
  const auto for_each_link = [&](Node u, auto connect) { connect(candidates[u].partner); };
  Partition partition =
      group_linked_nodes(context, graph.size(), for_each_link, NeverInactive{}, &links);
  if (partition.n_groups == graph.size()) return {};
  rounds_.push_back(compute_group_offsets(context, graph, partition, links));
  if (builder_) {
    builder_->add_merges(context, links,
                         [&](NodePair link) { return candidates[link.first].strength; });
  }
  return partition;
}

}  // namespace sna::unwrapping::potts
