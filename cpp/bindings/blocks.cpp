// The region adjacency graph of one block, and the edge model on the graph of all blocks.
#include "bindings/pixels.hpp"
#include "bindings/tree.hpp"
#include "sna/graph/runs.hpp"
#include "sna/segmentation/edge_model.hpp"

namespace sna::bindings {
namespace {

using namespace segmentation;

struct EdgeArrays {
  Array<Node> endpoints;
  Array<float> edges;
};

struct RegionGraph : EdgeArrays {
  Array<Node> base, first_pixels;
  double dissimilarity;
};

EdgeArrays to_edge_arrays(EdgeList list) {
  return {to_table<Node>(std::move(list.endpoints)), to_table<float>(std::move(list.edges))};
}

RegionGraph build_region_graph(const Array<Node>& label_array, std::array<double, 3> spacing,
                               int connectivity, const std::optional<py::array>& image,
                               double data_range, const std::optional<DistanceOptions>& distance,
                               const std::optional<Array<float>>& boundaries, unsigned threads) {
  const Lattice lattice = make_lattice(label_array, Axes::zyx, spacing, connectivity);
  const auto labels = view_array(label_array);
  std::optional<SegmentInputs> inputs;
  Buffer<bool> mask(image ? labels.size() : 0);
  if (image) {
    const Pixels pixels = make_pixels(*image, data_range);
    require(distance && pixels.size == labels.size(),
            "image needs a distance and the size of labels");
    const auto map = view_array(boundaries, labels.size(), "boundaries");
    inputs = SegmentInputs{lattice, pixels, make_distance(*distance, pixels), mask, {}, map, {}};
  }
  Buffer<Node> base(labels.size());
  std::vector<Node> first_pixels;
  double dissimilarity = 0;
  EdgeList list = run_without_gil(threads, py::none(), [&](Context& context) {
    // get_pixel(node) is the first pixel of a node of `graph`. get_node(pixel) is a pixel's node.
    const auto contract_labels = [&](const auto& graph, auto get_pixel, auto get_node,
                                     auto transform) {
      const auto get_label = [&](Node u) { return labels[get_pixel(u)]; };
      const Partition regions = find_connected_components(
          context, graph, [&](Node u, Node v) { return get_label(u) == get_label(v); },
          [&](Node u) { return !get_label(u); });
      const Members members(context, regions);
      for (Node u = 0; u < regions.n_active; ++u)
        first_pixels.push_back(get_pixel(members.first(u)));
      context.for_each({labels.size(), 1 << 16}, [&](std::size_t u) {
        base[u] = select_if(labels[u], regions.group[get_node(u)] + 1, 0);
      });
      return EdgeList(context, contract(context, graph, regions, members, transform));
    };
    if (!inputs) {
      const RunGraph runs(context, lattice, labels.data());
      return contract_labels(
          runs, [&](Node u) { return runs.start(u); },
          [&](std::size_t u) { return runs.run_at(u); },
          [](Node, Node, float length) { return Boundary{0, length}; });
    }
    context.for_each({mask.size(), 1 << 16}, [&](std::size_t u) { mask[u] = labels[u]; });
    const Grid<Boundary> grid = compute_edge_data(context, *inputs);
    dissimilarity = potts::sum_dissimilarity(context, grid);
    return contract_labels(grid, std::identity{}, std::identity{}, IdentityTransform{});
  });
  return {to_edge_arrays(std::move(list)), to_numpy(std::move(base), get_shape(label_array)),
          to_numpy(std::move(first_pixels)), dissimilarity};
}

// Validates the arrays, and returns a function that builds their graph without the GIL.
auto make_graph_builder(const Array<Node>& endpoints, const Array<float>& edges, std::size_t size) {
  require(std::ranges::all_of(view_array(edges), [](float x) { return x >= 0 && x < 1e35f; }),
          "edges must be in [0, 1e35)");
  const auto rows = view_records<Boundary>(edges);
  return [=, pairs = validate_endpoints(endpoints, edges.shape(0), size)](Context& context) {
    return build_from_edge_list(context, Node(size), pairs, [&](std::size_t e) { return rows[e]; });
  };
}

EdgeArrays pool_edges(const Array<Node>& endpoints, const Array<float>& edges, std::size_t n_nodes,
                      unsigned threads) {
  const auto build_graph = make_graph_builder(endpoints, edges, n_nodes);
  return to_edge_arrays(run_without_gil(threads, py::none(), [&](Context& context) {
    return EdgeList(context, build_graph(context));
  }));
}

TreeArrays call_segment_graph(const Array<Node>& endpoints, const Array<float>& edges,
                              const Array<Node>& sizes, double internal_dissimilarity,
                              const SegmentOptions& options, unsigned threads,
                              const py::object& progress) {
  require(!options.betas.empty(), "options.betas must not be empty");
  const auto build_graph = make_graph_builder(endpoints, edges, sizes.size());
  auto tree = run_without_gil(threads, progress, [&, areas = view_array(sizes)](Context& context) {
    return segment_graph(context, build_graph(context), {context, areas}, internal_dissimilarity,
                         options);
  });
  return to_tree_arrays(std::move(tree), {sizes.size()}, options.betas.back());
}

}  // namespace

void register_blocks(py::module_& module) {
  py::class_<EdgeArrays>(module, "EdgeList")
      .def_readonly("endpoints", &EdgeArrays::endpoints)
      .def_readonly("edges", &EdgeArrays::edges, "Rows of summed dissimilarity and length.");
  py::class_<RegionGraph, EdgeArrays>(module, "RegionGraph")
      .def_readonly("base", &RegionGraph::base, "Each pixel's node plus 1, or 0.")
      .def_readonly("first_pixels", &RegionGraph::first_pixels, "A flat index for each node.")
      .def_readonly("dissimilarity", &RegionGraph::dissimilarity, "The sum over all pixel edges.");
  module.def("build_region_graph", build_region_graph, "labels"_a, py::kw_only(), "spacing"_a,
             "connectivity"_a, "image"_a = py::none(), "data_range"_a = 1,
             "distance"_a = py::none(), "boundaries"_a = py::none(), "threads"_a,
             "Return the graph of the connected components of the nonzero `labels`.");
  module.def("pool_edges", pool_edges, "endpoints"_a, "edges"_a, "n_nodes"_a, "threads"_a,
             "Sum parallel edges, and drop self-loops.");
  module.def("segment_graph", call_segment_graph, "endpoints"_a, "edges"_a, "sizes"_a,
             py::kw_only(), "internal_dissimilarity"_a, "options"_a, "threads"_a, "progress"_a);
}

}  // namespace sna::bindings
