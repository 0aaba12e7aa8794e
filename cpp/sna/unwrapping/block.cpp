#include "sna/unwrapping/block.hpp"

#include <numeric>

#include "sna/graph/components.hpp"
#include "sna/hierarchy/levels.hpp"

namespace sna::unwrapping {
namespace {

constexpr Node kSmallRegionPixels = 256;

hierarchy::TreeBuilder make_singleton_builder(Context& context, Node size) {
  hierarchy::TreeBuilder builder;
  builder.coarsen_base(context, make_singletons(context, size));
  return builder;
}

// Merges cells in the order of their hierarchy. Halo cells remain inactive singletons.
Partition merge_reliable_cells(Context& context, const hierarchy::Tree& tree,
                               const Buffer<bool>& in_halo, Node n_regions) {
  const Node size = Node(in_halo.size());
  const auto n_merges = size - tree.levels[tree.level].n_regions - std::int64_t(n_regions);
  const auto links = hierarchy::link_to_lowest(context, tree.merges, size);
  return group_linked_nodes(
      context, size,
      [&](Node u, auto connect) {
        if (links[u + 1].step < n_merges) connect(links[u + 1].parent - 1);
      },
      [&](Node u) { return in_halo[u]; });
}

// Noise produces many small regions outside any component, which cannot affect other regions.
// Merges each into its neighbor of highest gain, unless it touches the halo and may extend beyond
// it. Returns which cells were absorbed.
Buffer<bool> absorb_small_regions(Context& context, const Cells& cells,
                                  const std::vector<Node>& components, Partition& regions) {
  const Members members(context, regions);
  std::vector<Node> targets(regions.n_groups);
  std::iota(targets.begin(), targets.end(), 0);
  context.for_each({regions.n_active}, [&](std::size_t region) {
    if (components[members.first(Node(region)) + 1]) return;
    Node pixel_count = 0, target = Node(region);
    float best_gain = -1;
    bool touches_halo = false;
    members.for_each(Node(region), [&](Node u) {
      pixel_count += cells.magnitude[u].pixel_count;
      cells.adjacency.for_each_arc(u, [&](Node v, const Votes& votes) {
        const float gain = votes.gain(cells.cycles[v] - cells.cycles[u]);
        const Node neighbor = regions.group[v];
        touches_halo |= neighbor >= regions.n_active;
        if (neighbor != region && gain > best_gain) best_gain = gain, target = neighbor;
      });
    });
    if (pixel_count <= kSmallRegionPixels && !touches_halo) targets[region] = target;
  });
  const Partition partition = group_linked_nodes(
      context, regions.n_groups, [&](Node u, auto connect) { connect(targets[u]); },
      [&](Node u) { return u >= regions.n_active; });
  Buffer<bool> is_absorbed(regions.size());
  for (Node u = 0; u < regions.size(); ++u) {
    is_absorbed[u] = targets[regions.group[u]] != regions.group[u];
    regions.group[u] = partition.group[regions.group[u]];
  }
  regions.n_active = partition.n_active, regions.n_groups = partition.n_groups;
  return is_absorbed;
}

std::vector<Node> find_anchor_pixels(Context& context, const Cells& cells) {
  std::vector<Node> pixels(cells.adjacency.size());
  std::vector<Unorm8> max_magnitude(pixels.size());
  for (Node u = 0; u < cells.pixel_partition.size(); ++u, context.tick()) {
    const Node cell = cells.pixel_partition.group[u];
    if (cell >= pixels.size() || cells.filtered.magnitude[u] <= max_magnitude[cell]) continue;
    max_magnitude[cell] = cells.filtered.magnitude[u];
    pixels[cell] = u;
  }
  return pixels;
}

}  // namespace

UnwrappedBlock unwrap_block(Context& context, Interferogram igram, std::span<const bool> core_mask,
                            Node n_regions) {
  UnwrappedBlock block;
  std::optional orientation = Orientation{igram.extent = squeeze_extent(igram.extent)};
  Buffer<bool> is_pixel_absorbed(core_mask.size());
  block.unwrapped = unwrap_pixels(context, igram, orientation, [&](const Cells& cells) {
    block.is_residue_free = cells.filtered.consistency.is_residue_free;
    const std::vector<Node> anchors = find_anchor_pixels(context, cells);
    Buffer<bool> in_halo(anchors.size());
    for (Node cell = 0; cell < anchors.size(); ++cell) {
      if ((in_halo[cell] = !core_mask[anchors[cell]])) block.anchors.push_back(anchors[cell]);
    }
    hierarchy::TreeBuilder builder = make_singleton_builder(context, cells.adjacency.size());
    const auto components = find_components(context, cells.adjacency, cells.cycles, cells.magnitude,
                                            block.is_residue_free, builder, in_halo);
    Partition regions = merge_reliable_cells(context, builder.tree(), in_halo, n_regions);
    const Buffer<bool> is_absorbed = absorb_small_regions(context, cells, components, regions);
    const Node n_core = regions.n_active;
    block.magnitude = sum_groups(context, Members(context, regions), [&](Node u) {
      return is_absorbed[u] ? MagnitudeSum{} : cells.magnitude[u];
    });
    block.base = Buffer<Node>(core_mask.size());
    context.for_each({core_mask.size(), 1 << 15}, [&](std::size_t u) {
      const Node cell = cells.pixel_partition.group[u];
      const bool in_core = cell < anchors.size() && !in_halo[cell];
      block.base[u] = in_core ? regions.group[cell] + 1 : 0;
      is_pixel_absorbed[u] = in_core && is_absorbed[cell];
    });

    regions.n_active = regions.n_groups;
    const Members members(context, regions);
    const auto list_core_edges = [&](const Csr<Votes>& graph) {
      const auto subtract_cycles = [&](Node u, Node v, const Votes& votes) {
        return votes.shifted(cells.cycles[u] - cells.cycles[v]);
      };
      VoteEdgeList edges =
          list_vote_edges(contract(context, graph, regions, members, subtract_cycles));
      const auto count =
          std::ranges::count_if(edges.endpoints, [&](NodePair e) { return e.first < n_core; });
      edges.endpoints.resize(count);  // Edges are sorted by their first node.
      edges.votes.resize(count);
      return edges;
    };
    block.adjacency = list_core_edges(cells.adjacency);
    block.bridges = list_core_edges(cells.bridges);
    block.line_endpoints = find_line_endpoints(cells.filtered, cells.grid, core_mask);
  });
  context.for_each({core_mask.size(), 1 << 15}, [&](std::size_t u) {
    block.unwrapped.confidence[u] *= is_pixel_absorbed[u] ? kUnlabeledConfidenceFactor : 1;
  });
  return block;
}

BlockGraphSolution solve_block_graph(Context& context, const Csr<Votes>& adjacency,
                                     const Csr<Votes>& bridges,
                                     std::span<const MagnitudeSum> magnitude,
                                     bool is_residue_free) {
  context.begin_stage(0.7);
  Buffer<Cycles> cycles =
      solve_offsets(context, adjacency, bridges, is_residue_free, adjacency.size());
  context.begin_stage(1);
  hierarchy::TreeBuilder builder = make_singleton_builder(context, adjacency.size());
  std::vector<Node> components =
      find_components(context, adjacency, cycles.data(), magnitude, is_residue_free, builder);
  return {std::move(cycles), std::move(components), std::move(builder.tree())};
}

}  // namespace sna::unwrapping
