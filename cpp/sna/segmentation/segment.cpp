#include "sna/segmentation/segment.hpp"

#include "sna/potts/base.hpp"
#include "sna/potts/min_size.hpp"
#include "sna/potts/recorded.hpp"
#include "sna/segmentation/edge_model.hpp"
#include "sna/segmentation/minimize.hpp"
#include "sna/segmentation/models/segmenter.hpp"

namespace sna::segmentation {
namespace {

static_assert(MergesNodeData<models::ModelAdapter<potts::HierarchyPolicy>>);

// Returns the connected components of `inputs.regions`, or single pixels if it is empty.
Partition find_input_superpixels(Context& context, const SegmentInputs& inputs,
                                 const Grid<Boundary>& grid) {
  const auto is_same = [&](Node u, Node v) {
    return !inputs.regions.empty() && inputs.regions[u] == inputs.regions[v];
  };
  return find_connected_components(context, grid, is_same, OutsideMask{inputs.mask});
}

// Beta multiplies a boundary's length, so a per-edge beta is a weight on that length.
struct ScaleByBetaMap {
  std::span<const float> beta_map;

  Boundary operator()(Node u, Node v, Boundary edge) const {
    if (!beta_map.empty()) edge.length *= std::max((beta_map[u] + beta_map[v]) / 2, 1e-12f);
    return edge;
  }
};

// Lists the pixels of each of the tree's finest regions.
Members list_base_members(Context& context, const hierarchy::Tree& tree, Node n_regions) {
  Partition base{Buffer<Node>(tree.base.size()), n_regions, n_regions};
  context.for_each({base.size(), 1 << 16},
                   [&](std::size_t u) { base.group[u] = std::min(tree.base[u] - 1, n_regions); });
  return {context, base};
}

// Builds a tree from its finest regions. If `model` is not null, it selects the upper merges.
struct TreeAssembler {
  Context& context;
  const SegmentOptions& options;
  potts::EnergyScale scale;
  models::RegionModel* model;
  hierarchy::TreeBuilder builder{};

  // Makes `solution` a level, after splitting it into components and merging those below min_size.
  void build_through_solution(const Csr<Boundary>& base, const Buffer<Node>& sizes,
                              const potts::Solution& solution) {
    Partition regions = find_connected_components(context, base, SameLabel{solution.labels.data()});
    if (options.min_size > 1) {
      const Members members(context, regions);
      potts::MinSizePolicy policy(compute_group_sizes(context, members, sizes), options.min_size);
      const auto merged = potts::minimize_energy(context, contract(context, base, regions, members),
                                                 {}, policy, false);
      regions.group = potts::project_labels(context, merged, regions).labels;
    }
    if (model) model->measure(context, list_base_members(context, builder.tree(), base.size()));
    build_upper_levels(base, {builder, scale, std::move(regions.group), solution.site_visits});
  }

  // The published algorithm: each level of the aggregation is a level of the tree.
  void record_levels(const Grid<Boundary>& grid, OutsideMask is_masked) {
    potts::RecordingPolicy recorder(make_sampling_policy(), builder, scale, is_masked);
    build_upper_levels(aggregate(context, grid, recorder, Keep::top).graphs.back(),
                       {builder, scale});
  }
  void record_levels(const Csr<Boundary>& base) {
    potts::RecordingPolicy recorder(make_sampling_policy(), builder, scale, {});
    models::ModelAdapter policy{recorder, model};
    const auto top = aggregate(context, base, policy, Keep::top);
    build_upper_levels(top.graphs.empty() ? base : top.graphs.back(), {builder, scale});
  }

  potts::StagedPolicy make_sampling_policy() const {
    return {options.betas, make_sampling_options(options), options.seed, !model};
  }

  void build_upper_levels(const Csr<Boundary>& graph, potts::HierarchyPolicy hierarchy_policy) {
    context.begin_stage(1);
    models::ModelAdapter policy{hierarchy_policy, model};
    aggregate(context, graph, policy, Keep::top);
  }
};

}  // namespace

Segmentation segment(Context& context, const SegmentInputs& inputs, SegmentOptions options) {
  context.begin_stage(0.1);
  const Grid<Boundary> grid = compute_edge_data(context, inputs);
  options.betas = models::make_beta_schedule(context, inputs, grid, options);
  const potts::EnergyScale scale{options.betas.back(), potts::sum_dissimilarity(context, grid)};
  const bool is_published = options.optimizer != Optimizer::dominant && options.nested &&
                            !options.refine && options.min_size <= 1;
  const bool is_pooled = options.model == Model::pooled;
  const bool has_maps = !inputs.regions.empty() || !inputs.beta_map.empty();
  std::optional<models::RegionSegmenter> segmenter;
  if (options.model != Model::edge) segmenter.emplace(context, inputs, grid, options);
  TreeAssembler assembler{context, options, scale, segmenter ? &segmenter->model() : nullptr};
  hierarchy::TreeBuilder& builder = assembler.builder;
  const auto contract_base = [&](const Partition& superpixels, const Members& members) {
    builder.coarsen_base(context, superpixels);
    return contract(context, grid, superpixels, members, ScaleByBetaMap{inputs.beta_map});
  };
  context.begin_stage(0.65);
  if (is_published && (segmenter || has_maps)) {
    std::size_t visits = 0;
    const Partition superpixels = segmenter ? segmenter->find_superpixels(visits)
                                            : find_input_superpixels(context, inputs, grid);
    const Members members(context, superpixels);
    if (segmenter) segmenter->model().measure(context, members);
    assembler.record_levels(contract_base(superpixels, members));
    builder.tree().levels.front().site_visits += std::int64_t(visits);
  } else if (is_published) {
    assembler.record_levels(grid, OutsideMask{inputs.mask});
  } else if (is_pooled || has_maps) {
    potts::Solution solution = segmenter ? segmenter->solve() : potts::Solution{};
    const Partition superpixels = is_pooled ? segmenter->split_superpixels(solution)
                                            : find_input_superpixels(context, inputs, grid);
    if (segmenter) context.begin_stage(0.85);
    const Members members(context, superpixels);
    const Csr<Boundary> base = contract_base(superpixels, members);
    if (segmenter) {
      solution.labels = sample_groups(context, members, [&](Node u) { return solution.labels[u]; });
    } else {
      solution = run_optimizer(context, base, options);
    }
    assembler.build_through_solution(base, compute_group_sizes(context, members), solution);
  } else {
    potts::Solution solution =
        segmenter ? segmenter->solve() : run_optimizer(context, grid, options);
    context.begin_stage(0.85);
    potts::BasePolicy policy(builder, solution.labels, OutsideMask{inputs.mask});
    const auto base = aggregate(context, grid, policy, Keep::top);
    assembler.build_through_solution(base.graphs.back(), policy.sizes(), solution);
  }
  return {std::move(builder.tree()), scale.beta};
}

hierarchy::Tree segment_graph(Context& context, const Csr<Boundary>& graph,
                              const Buffer<Node>& sizes, double internal_dissimilarity,
                              const SegmentOptions& options) {
  const double total = internal_dissimilarity + potts::sum_dissimilarity(context, graph);
  TreeAssembler assembler{context, options, {options.betas.back(), total}, nullptr};
  assembler.builder.coarsen_base(context, make_singletons(context, graph.size()));
  context.begin_stage(0.65);
  assembler.build_through_solution(graph, sizes, run_optimizer(context, graph, options));
  return std::move(assembler.builder.tree());
}

}  // namespace sna::segmentation
