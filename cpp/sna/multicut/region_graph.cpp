#include "sna/multicut/region_graph.hpp"

#include <unordered_map>
#include <unordered_set>

#include "sna/graph/contract.hpp"

namespace sna::multicut {

RegionGraph build_region_graph(Context& context, const Lattice& lattice,
                               std::span<const Node> labels, std::span<const float> values,
                               std::optional<Node> background) {
  const Chunks chunks{labels.size(), 1 << 16};
  const auto is_run_start = [&](Chunk chunk, std::size_t p) {
    return p == chunk.begin || labels[p] != labels[p - 1];
  };
  std::unordered_map<Node, Node> nodes;
  std::vector<Node> node_labels;
  for (const Node label : context.collect_chunks(chunks, [&](Chunk chunk) {
         std::unordered_set<Node> seen;
         std::vector<Node> found;
         for (std::size_t p = chunk.begin; p < chunk.end; ++p) {
           if (is_run_start(chunk, p) && seen.insert(labels[p]).second) found.push_back(labels[p]);
         }
         return found;
       })) {
    context.tick();
    if (label == background || !nodes.try_emplace(label, Node(node_labels.size())).second) continue;
    node_labels.push_back(label);
  }
  const Node count = Node(node_labels.size());
  if (background) nodes[*background] = count;
  Partition partition{Buffer<Node>(labels.size()), count, count};

  Grid<Boundary> grid(lattice);
  context.for_each_chunk(chunks, [&](Chunk chunk) {
    for (std::size_t p = chunk.begin; p < chunk.end; ++p) {
      partition.group[p] = is_run_start(chunk, p) ? nodes.at(labels[p]) : partition.group[p - 1];
    }
    for (std::size_t k = 0; k < lattice.steps().size(); ++k) {
      const Lattice::Step& step = lattice.steps()[k];
      float* const edges = grid.values(k);
      std::fill(edges + chunk.begin, edges + chunk.end, grid.kMissing);
      lattice.for_each_run(step, chunk.begin, chunk.end, [&](std::size_t begin, std::size_t end) {
        for (std::size_t p = begin, q = p + step.offset; p < end; ++p, ++q) {
          if (labels[p] != labels[q]) edges[p] = values.empty() ? 0 : (values[p] + values[q]) / 2;
        }
      });
    }
  });
  const Members members(context, partition);
  Csr<Boundary> graph = contract(context, grid, partition, members);
  return {std::move(graph), std::move(partition.group), std::move(node_labels),
          compute_group_sizes(context, members)};
}

}  // namespace sna::multicut
