// Single optimizers on an edge list for tests.
#include "bindings/tables.hpp"
#include "sna/potts/hcf.hpp"
#include "sna/potts/sampler.hpp"

namespace sna::bindings {
namespace {

using namespace potts;

Csr<float> build_validated_graph(Context& context, const Array<Node>& edges,
                                 const Array<float>& costs, Node n_nodes) {
  for (const float cost : view_array(costs))
    require(std::abs(cost) <= 1e20f, "costs must be within +/-1e20");
  return build_from_edge_list(context, n_nodes, validate_endpoints(edges, costs.size(), n_nodes),
                              [&](std::size_t e) { return costs.data()[e]; });
}

// Returns the labels of Highest Confidence First on one level, for tests of its update order.
auto compute_hcf_labels(const Array<Node>& edges, const Array<float>& costs, Node n_nodes,
                        Node n_labels) {
  require(n_labels != 1, "n_labels must be 0 or at least 2");
  return to_numpy(run_without_gil(1, py::none(), [&](Context& context) {
    const auto graph = build_validated_graph(context, edges, costs, n_nodes);
    Buffer<Node> labels(context, n_nodes, kUncommitted);
    HighestConfidenceFirst(context, graph, {}, n_labels, labels.data()).run();
    return labels;
  }));
}

// Returns the labels after each sweep at `temperature`, for tests of the sampler's distribution.
auto sample_gibbs_chain(const Array<Node>& edges, const Array<float>& costs, Node n_nodes,
                        Node n_labels, float temperature, Node n_sweeps, std::uint64_t seed,
                        bool metropolis) {
  require(n_labels > 0 && temperature >= 0, "n_labels must be > 0 and temperature >= 0");
  check_node_count(std::size_t{n_sweeps} * n_nodes);
  auto chain = run_without_gil(1, py::none(), [&](Context& context) {
    const auto graph = build_validated_graph(context, edges, costs, n_nodes);
    Sampler sampler(context, graph, n_labels,
                    metropolis ? SamplerRule::metropolis : SamplerRule::gibbs);
    std::vector<Node> labels(n_nodes), states;
    SeedSequence seeds(seed);
    for (Node sweep = 0; sweep < n_sweeps; ++sweep) {
      context.tick();
      sampler.sweep({}, temperature, seeds.next(), labels.data());
      states.insert(states.end(), labels.begin(), labels.end());
    }
    return states;
  });
  return to_numpy(std::move(chain), Shape{n_sweeps, n_nodes});
}

}  // namespace

void register_potts(py::module_& module) {
  module.def("sample_gibbs_chain", sample_gibbs_chain, "edges"_a, "costs"_a, py::kw_only(),
             "n_nodes"_a, "n_labels"_a, "temperature"_a, "n_sweeps"_a, "seed"_a,
             "metropolis"_a = false);
  module.def("compute_hcf_labels", compute_hcf_labels, "edges"_a, "costs"_a, py::kw_only(),
             "n_nodes"_a, "n_labels"_a);
}

}  // namespace sna::bindings
