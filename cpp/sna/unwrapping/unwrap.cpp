#include "sna/unwrapping/unwrap.hpp"

#include <numeric>

#include "sna/unwrapping/bridges.hpp"
#include "sna/unwrapping/correlated_noise.hpp"
#include "sna/unwrapping/graph_cuts.hpp"
#include "sna/unwrapping/offsets.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// A larger input is oriented twice, so that its copy is not held at the peak of memory use.
constexpr std::size_t kMaxRetainedPixels = 1 << 21;

// Tracks the offsets of the first contraction, and sums the magnitude of each resulting cell.
struct CellPolicy : OffsetPolicy {
  void merge_node_data(Context& context, const Partition& partition, const Members& members) {
    OffsetPolicy::merge_node_data(context, partition, members);
    magnitude = sum_groups(context, members, [&](Node u) {
      return MagnitudeSum{decode_unorm8(filtered.magnitude[u]), 1};
    });
  }

  const FilteredPhase& filtered;
  Buffer<MagnitudeSum> magnitude;
};
static_assert(MergesNodeData<CellPolicy>);

// The first merges stay inside small cells, which limits the effect of a wrong one. A pixel merges
// with a preceding neighbor if the margin of their edge is close to its best margin. This selects
// the partners of `count` pixels from `first`, which are in one row.
constexpr Node kRunLength = 256;
SNA_VECTORIZED void select_pixel_partners(const PhaseGrid& grid, Node first, Node count,
                                          Node* __restrict partners, Cycles* __restrict shifts) {
  const Lattice::Extent& extent = grid.lattice().extent();
  const Node cell_mask = (1 << (tuning::kCellBits - (extent[0] > 1))) - 1;
  const Node row = first / Node(extent[2]), height = Node(extent[1]);
  const Node position[] = {row / height, row % height, first % Node(extent[2])};
  float best_margins[kRunLength], partner_margins[kRunLength];
  for (Node i = 0; i < count; ++i)
    best_margins[i] = partner_margins[i] = 0, partners[i] = 0, shifts[i] = 0;
  const auto get_margin = [](float packed) {
    const auto bits = std::bit_cast<std::uint32_t>(packed);
    const float margin = PixelVotes::get_gain(bits) - PixelVotes::get_second_gain(bits);
    return packed == packed ? margin + Margin::kMinimum : 0.f;
  };
  for (std::size_t k = 0; k < grid.lattice().steps().size(); ++k) {
    const Lattice::Step step = grid.lattice().steps()[k];
    const float *const forward = grid.values(k) + first, *const backward = forward - step.offset;
    const Node start = position[step.delta[1] + 2 * step.delta[2]], increment = step.delta[2];
    for (std::size_t i = 0; i < count; ++i) {
      const float margin = get_margin(backward[i]);
      const float cell_margin = (start + Node(i) * increment) & cell_mask ? margin : 0.f;
      const bool is_better = cell_margin > partner_margins[i];
      const Cycles offset = PixelVotes::get_offset(std::bit_cast<std::uint32_t>(backward[i]));
      partners[i] = select_if(is_better, step.offset, partners[i]);
      shifts[i] = Cycles(select_if(is_better, offset, shifts[i]));
      partner_margins[i] = std::max(float{partner_margins[i]}, cell_margin);
      best_margins[i] = std::max(float{best_margins[i]}, std::max(margin, get_margin(forward[i])));
    }
  }
  // So far, `partners` holds the distance to each partner.
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_merged = partner_margins[i] + tuning::kMarginTolerance >=
                           tuning::kMinMarginFraction * best_margins[i];
    partners[i] = first + Node(i) - partners[i] * is_merged;
    shifts[i] *= is_merged;
  }
}

Partition merge_within_cells(Context& context, const PhaseGrid& grid, const FilteredPhase& filtered,
                             OffsetPolicy& policy) {
  const Node width = Node(grid.lattice().extent()[2]);
  Buffer<Node> partners(grid.size());
  Buffer<Cycles> shifts(grid.size());
  context.for_each_chunk({grid.size()}, [&](Chunk chunk) {
    for (Node u = Node(chunk.begin), count; u < chunk.end; u += count) {
      count = std::min({kRunLength, width - u % width, Node(chunk.end) - u});
      select_pixel_partners(grid, u, count, &partners[u], &shifts[u]);
    }
  });
  return policy.merge_with_partners(context, std::move(partners), std::move(shifts),
                                    [&](Node u) { return filtered.magnitude[u] == 0; });
}

// Sets the magnitude of each cell that overlaps a marked patch to 0, which makes it unreliable.
void clear_magnitude(Context& context, const PatchGrid<std::uint8_t>& is_marked,
                     const Lattice& lattice, const Partition& cells,
                     Buffer<MagnitudeSum>& magnitude) {
  if (std::ranges::none_of(is_marked.values, std::identity{})) return;
  const std::size_t height = lattice.extent()[1], width = lattice.extent()[2];
  for (std::size_t row = 0; row < is_marked.depth * height; ++row) {
    const std::uint8_t* patch = &is_marked.at_pixel(row / height, row % height, 0);
    for (std::size_t left = 0; left < width; left += kPatchWidth, context.tick()) {
      if (!*patch++) continue;
      for (std::size_t x = left; x < std::min(left + kPatchWidth, width); ++x) {
        if (const Node cell = cells.group[row * width + x]; cell < cells.n_active)
          magnitude[cell].sum = 0;
      }
    }
  }
}

Buffer<Cycles> maximize_gain(Context& context, const GraphUnion<Csr<Votes>>& graph,
                             std::size_t max_cut_nodes) {
  MarginPolicy policy;
  auto pyramid = aggregate(context, graph, policy, Keep::all_levels);
  Buffer<Cycles> cycles;
  visit_top_level(graph, pyramid,
                  [&](const auto& top) { cycles = Buffer<Cycles>(context, top.size(), 0); });
  double next_cut_size = 0;
  descend_pyramid(graph, std::move(pyramid), [&](const auto& level, const Partition& partition) {
    cycles = policy.project(context, cycles, partition);
    refine_offsets(context, level, cycles.data());
    const Node size = level.size();
    if (size > max_cut_nodes || size < std::min<double>(next_cut_size, graph.size())) return;
    refine_by_graph_cuts(context, list_vote_edges(level), size, cycles.data());
    next_cut_size = tuning::kCutLevelRatio * size;
  });
  return cycles;
}

// Solves the connected components of `adjacency`, and then the bridges between them.
Buffer<Cycles> solve_components_first(Context& context, const Csr<Votes>& adjacency,
                                      const Csr<Votes>& bridges, std::size_t max_cut_nodes) {
  const auto solve_alone = [&](const Csr<Votes>& graph) {
    const Csr<Votes> no_edges{{context, graph.size(), {}}, {}};
    return maximize_gain(context, {graph, no_edges}, max_cut_nodes);
  };
  Buffer<Cycles> cycles = solve_alone(adjacency);
  if (bridges.n_arcs() == 0) return cycles;
  const Partition components =
      find_connected_components(context, adjacency, [](Node, Node) { return true; });
  const auto subtract_cycles = [&](Node u, Node v, const Votes& votes) {
    return votes.shifted(cycles[u] - cycles[v]);
  };
  const Buffer<Cycles> shifts = solve_alone(
      contract(context, bridges, components, Members(context, components), subtract_cycles));
  context.for_each({cycles.size()},
                   [&](std::size_t u) { cycles[u] += shifts[components.group[u]]; });
  return cycles;
}

// Returns `tree` and its `component_labels` to the caller's orientation and raster order.
void restore_orientation(Context& context, const Orientation& inverse, hierarchy::Tree& tree,
                         std::vector<Node>& component_labels) {
  tree.base = reorient(context, inverse, tree.base.data());
  // Each chunk lists its labels in raster order. A direct-mapped cache drops most repeats.
  const Chunks chunks{tree.base.size(), 1 << 16};
  const std::vector<Node> occurrences = context.collect_chunks(chunks, [&](Chunk chunk) {
    constexpr Node kCacheBits = 12;
    Node cache[1 << kCacheBits] = {};
    Buffer<Node> labels(chunk.end - chunk.begin);
    std::size_t count = 0;
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
      const Node label = labels[count] = tree.base[u];
      count += std::exchange(cache[label * 0x9E3779B1u >> (32 - kCacheBits)], label) != label;
    }
    return std::vector(labels.data(), labels.data() + count);
  });
  std::vector<Node> label_map(component_labels.size()), permuted(component_labels.size());
  for (Node count = 0; const Node label : occurrences) {
    if (label && !label_map[label]) label_map[label] = ++count;
  }
  context.for_each(chunks, [&](std::size_t u) { tree.base[u] = label_map[tree.base[u]]; });
  for (Node& label : tree.merges) label = label_map[label];
  for (Node label = 0; label < permuted.size(); ++label)
    permuted[label_map[label]] = component_labels[label];
  component_labels = std::move(permuted);
}

}  // namespace

Lattice::Extent squeeze_extent(Lattice::Extent extent) {
  std::ranges::stable_partition(extent, [](std::size_t length) { return length == 1; });
  return extent;
}

Buffer<Cycles> solve_offsets(Context& context, const Csr<Votes>& adjacency,
                             const Csr<Votes>& bridges, bool is_residue_free,
                             std::size_t max_cut_nodes) {
  Buffer<Cycles> cycles = is_residue_free
                              ? solve_components_first(context, adjacency, bridges, max_cut_nodes)
                              : maximize_gain(context, {adjacency, bridges}, max_cut_nodes);
  const double mean =
      std::accumulate(cycles.begin(), cycles.end(), 0.0) / std::max<Node>(adjacency.size(), 1);
  for (Cycles& value : cycles) value -= Cycles(std::lround(mean));
  return cycles;
}

UnwrappedPixels unwrap_pixels(Context& context, Interferogram& igram,
                              std::optional<Orientation>& orientation,
                              const std::function<void(const Cells&)>& inspect) {
  context.begin_stage(0.2);
  std::optional<OrientedInput> oriented(std::in_place, context, igram, orientation);
  orientation = oriented->orientation;
  const Lattice lattice(orientation->extent(), {1, 1, 1}, 1);
  const FilteredPhase filtered = filter_phase(context, igram, *oriented);
  if (igram.size() > kMaxRetainedPixels) oriented.reset();
  igram.nlooks = igram.nlooks.value_or(filtered.nlooks);

  Buffer<Cycles> cycles;
  {
    context.begin_stage(0.3);
    const PhaseGrid grid = compute_edge_votes(context, lattice, filtered);
    context.begin_stage(0.55);
    CellPolicy policy{{}, filtered, {}};
    const Partition partition = merge_within_cells(context, grid, filtered, policy);
    const Csr<Votes> cells = contract_with_policy(context, grid, partition, policy);

    context.begin_stage(0.75);
    const std::size_t max_cut_nodes =
        std::size_t(std::max(tuning::kMinCutNodeLimit, grid.size() / tuning::kPixelsPerCutNode));
    const Csr<Votes> bridges = bridge_gaps(context, filtered, grid, partition, policy.shifts());
    const Buffer<Cycles> coarse =
        solve_offsets(context, cells, bridges, filtered.consistency.is_residue_free, max_cut_nodes);
    context.begin_stage(0.85);
    cycles = policy.project(context, coarse, partition);
    refine_offsets(context, grid, cycles.data());
    clear_magnitude(context, find_correlated_noise(context, filtered, grid, cycles.data()), lattice,
                    partition, policy.magnitude);
    inspect({filtered, grid, partition, cells, bridges, policy.magnitude, coarse.data()});
  }

  context.begin_stage(1);
  if (!oriented) oriented.emplace(context, igram, orientation);
  return assign_pixel_cycles(context, *oriented, filtered, cycles.data());
}

Unwrapped unwrap(Context& context, Interferogram igram) {
  hierarchy::TreeBuilder builder;
  std::vector<Node> labels;
  std::optional<Orientation> orientation;
  igram.extent = squeeze_extent(igram.extent);
  UnwrappedPixels unwrapped = unwrap_pixels(context, igram, orientation, [&](const Cells& cells) {
    builder.coarsen_base(context, cells.pixel_partition);
    labels = find_components(context, cells.adjacency, cells.cycles, cells.magnitude,
                             cells.filtered.consistency.is_residue_free, builder);
  });
  if (const Orientation inverse = orientation->inverted(); !inverse.is_identity()) {
    unwrapped.phase = reorient(context, inverse, unwrapped.phase.data());
    unwrapped.confidence = reorient(context, inverse, unwrapped.confidence.data());
    restore_orientation(context, inverse, builder.tree(), labels);
  }
  Buffer<Node> components =
      label_pixel_components(context, builder.tree(), labels, unwrapped.confidence);
  return {std::move(unwrapped), std::move(components), std::move(builder.tree()), *igram.nlooks};
}

PhaseStatistics estimate_phase_statistics(Context& context, Interferogram igram) {
  igram.extent = squeeze_extent(igram.extent);
  return {filter_phase(context, igram, {context, igram, Orientation{igram.extent}}).nlooks,
          estimate_weight_threshold(context, igram)};
}

}  // namespace sna::unwrapping
