// Multicut, its constraints and lower bound, and the construction of its graphs.
#include "sna/multicut/multicut.hpp"

#include "bindings/tables.hpp"
#include "sna/multicut/constraints.hpp"
#include "sna/multicut/lower_bound.hpp"
#include "sna/multicut/neighborhoods.hpp"
#include "sna/multicut/region_graph.hpp"

namespace sna::bindings {
namespace {

multicut::Problem make_problem(const Array<Node>& edges, const Array<double>& costs, Node n_nodes,
                               std::size_t first_lifted) {
  require(first_lifted <= std::size_t(costs.size()), "first_lifted must be at most the edge count");
  return {n_nodes, validate_endpoints(edges, costs.size(), n_nodes), view_array(costs),
          first_lifted};
}

// Returns the labels and the energy.
auto solve_multicut(const Array<Node>& edges, const Array<double>& costs, Node n_nodes,
                    std::size_t first_lifted, bool thorough, std::uint64_t seed, unsigned threads,
                    const py::object& progress) {
  require(edges.size() == 2 * costs.size(), "edges must have two endpoints for each cost");
  // The solver validates the endpoints, on all threads.
  const multicut::Problem problem{n_nodes, view_array(edges), view_array(costs), first_lifted};
  auto result = run_without_gil(threads, progress, [&](Context& context) {
    return multicut::solve_multicut(context, problem, thorough, seed);
  });
  return std::pair(to_numpy(std::move(result.labels)), result.energy);
}

double compute_lower_bound(const Array<Node>& edges, const Array<double>& costs, Node n_nodes,
                           const py::object& progress) {
  const multicut::Problem problem = make_problem(edges, costs, n_nodes, costs.size());
  return run_without_gil(1, progress, [&](Context& context) {
    return multicut::compute_lower_bound(context, problem);
  });
}

// Returns each node's group, and the edges of a conflict.
auto group_must_links(const Array<Node>& edges, const Array<double>& costs, Node n_nodes,
                      std::size_t first_lifted, bool connect_lifted, const py::object& progress) {
  const multicut::Problem problem = make_problem(edges, costs, n_nodes, first_lifted);
  auto result = run_without_gil(1, progress, [&](Context& context) {
    return multicut::group_must_links(context, problem, connect_lifted);
  });
  return std::pair(to_numpy(std::move(result.groups.group)), result.conflict);
}

auto find_nearby_pairs(const Array<Node>& edges, const Array<bool>& is_selected, Node max_distance,
                       unsigned threads) {
  const auto endpoints = validate_endpoints(edges, edges.size() / 2, is_selected.size());
  const auto selected = view_array(is_selected);
  return to_table<Node>(run_without_gil(threads, py::none(), [&](Context& context) {
    return multicut::find_nearby_pairs(context, endpoints, selected, max_distance);
  }));
}

// Returns each pixel's node, each node's label and size, and each edge's endpoints and Boundary.
auto build_adjacency_graph(const Array<Node>& labels, const std::optional<Array<float>>& values,
                           std::optional<Node> background, std::array<double, 3> spacing,
                           unsigned threads) {
  const Lattice lattice = make_lattice(labels, Axes::zyx, spacing);
  const auto pixel_values = view_array(values, lattice.size(), "values");
  auto [graph, list] = run_without_gil(threads, py::none(), [&](Context& context) {
    auto result = multicut::build_region_graph(context, lattice, view_array(labels), pixel_values,
                                               background);
    EdgeList edges(context, result.graph);
    return std::pair(std::move(result), std::move(edges));
  });
  return std::tuple(to_numpy(std::move(graph.pixel_nodes), get_shape(lattice)),
                    to_numpy(std::move(graph.labels)), to_numpy(std::move(graph.sizes)),
                    to_table<Node>(std::move(list.endpoints)),
                    to_table<float>(std::move(list.edges)));
}

}  // namespace

void register_multicut(py::module_& module) {
  module.def("solve_multicut", solve_multicut, "edges"_a, "costs"_a, py::kw_only(), "n_nodes"_a,
             "first_lifted"_a = kNoNode, "thorough"_a, "seed"_a, "threads"_a, "progress"_a);
  module.def("compute_lower_bound", compute_lower_bound, "edges"_a, "costs"_a, py::kw_only(),
             "n_nodes"_a, "progress"_a);
  module.def("group_must_links", group_must_links, "edges"_a, "costs"_a, py::kw_only(), "n_nodes"_a,
             "first_lifted"_a, "connect_lifted"_a, "progress"_a);
  module.def("find_nearby_pairs", find_nearby_pairs, "edges"_a, "is_selected"_a, py::kw_only(),
             "max_distance"_a, "threads"_a);
  module.def("build_adjacency_graph", build_adjacency_graph, "labels"_a, "values"_a, py::kw_only(),
             "background"_a, "spacing"_a, "threads"_a);
}

}  // namespace sna::bindings
