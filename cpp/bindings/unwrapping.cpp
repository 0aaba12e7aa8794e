#include <pybind11/complex.h>

#include "bindings/tree.hpp"
#include "sna/unwrapping/block.hpp"
#include "sna/unwrapping/potts/unwrap.hpp"

namespace sna::bindings {
namespace {

using namespace unwrapping;

using Map = std::optional<Array<float>>;
using Mask = std::optional<Array<bool>>;
using PottsOptions = unwrapping::potts::Options;

// With a beta of 0, the energy of a level is the cost of its boundaries alone.
constexpr double kDefaultBeta = 0;

struct UnwrappedArrays {
  Array<float> phase, confidence;
  Array<Node> components;
  TreeArrays tree;
  double nlooks;
};

struct VoteEdge {
  std::array<Node, 2> nodes;
  std::array<Votes::Vote, Votes::kCapacity> votes;
};

// block.hpp documents the fields of these two.
struct BlockArrays {
  Array<float> phase, confidence;
  Array<Node> base, anchors;
  Array<MagnitudeSum> magnitude;
  Array<VoteEdge> adjacency, bridges;
  Array<LineEndpoint> line_endpoints;
  bool is_residue_free;
};

struct BlockGraphArrays {
  Array<Cycles> cycles;
  Array<Node> components;
  TreeArrays tree;
};

// Converts `igram` in place to float32 or complex64. The arrays must outlive the result.
Interferogram view_interferogram(py::array& igram, const Map& coherence,
                                 std::optional<double> nlooks, const Map& weights,
                                 const Mask& mask) {
  const Lattice lattice = make_lattice(igram, Axes::zyx);
  require(nlooks.value_or(1) >= 1, "nlooks must be at least 1");
  const bool is_complex = igram.dtype().kind() == 'c';
  igram = is_complex ? py::array(Array<std::complex<float>>(igram)) : Array<float>(igram);
  return {.extent = lattice.extent(),
          .values = static_cast<const float*>(igram.data()),
          .is_complex = is_complex,
          .coherence = view_array(coherence, lattice.size(), "coherence"),
          .weights = view_array(weights, lattice.size(), "weights"),
          .mask = view_array(mask, lattice.size(), "mask"),
          .nlooks = nlooks};
}

PottsOptions make_potts_options(std::vector<float> betas,
                                std::optional<std::pair<float, float>> coherence_cost) {
  require(!betas.empty(), "betas must not be empty");
  for (const float beta : betas) require(beta >= 0 && beta <= 1e6f, "beta must be in [0, 1e6]");
  if (!coherence_cost) return {{}, std::move(betas)};
  const auto [exponent, phase_weight] = *coherence_cost;
  require(exponent > 0 && phase_weight >= 0 && phase_weight <= 1e6f,
          "coherence_exponent must be positive, and phase_weight in [0, 1e6]");
  return {{{exponent, phase_weight}}, std::move(betas)};
}

UnwrappedArrays run_unwrap(py::array igram, const Map& coherence, std::optional<double> nlooks,
                           const Map& weights, const Mask& mask,
                           const std::optional<PottsOptions>& potts, unsigned threads,
                           const py::object& progress) {
  const Interferogram input = view_interferogram(igram, coherence, nlooks, weights, mask);
  Unwrapped result = run_without_gil(threads, progress, [&](Context& context) {
    return potts ? unwrapping::potts::unwrap(context, input, *potts) : unwrap(context, input);
  });
  const Shape shape = get_shape(igram);
  const double beta = potts ? potts->betas.back() : kDefaultBeta;
  return {.phase = to_numpy(std::move(result.phase), shape),
          .confidence = to_numpy(std::move(result.confidence), shape),
          .components = to_numpy(std::move(result.components), shape),
          .tree = to_tree_arrays(std::move(result.tree), shape, beta),
          .nlooks = result.nlooks};
}

PhaseStatistics run_estimate_statistics(py::array igram, const Map& coherence, const Map& weights,
                                        const Mask& mask, unsigned threads) {
  const Interferogram input = view_interferogram(igram, coherence, {}, weights, mask);
  return run_without_gil(threads, py::none(), [&](Context& context) {
    return estimate_phase_statistics(context, input);
  });
}

Array<VoteEdge> to_records(const VoteEdgeList& edges) {
  std::vector<VoteEdge> records(edges.votes.size());
  for (std::size_t e = 0; e < records.size(); ++e) {
    records[e] = {{edges.endpoints[e].first, edges.endpoints[e].second}, edges.votes[e].votes};
  }
  return to_numpy(std::move(records));
}

BlockArrays run_unwrap_block(py::array igram, const Map& coherence, double nlooks,
                             const Map& weights, float weight_threshold, const Mask& mask,
                             const Array<bool>& core_mask, Node n_regions) {
  Interferogram input = view_interferogram(igram, coherence, nlooks, weights, mask);
  require(weight_threshold > 0, "weight_threshold must be positive");
  input.weight_threshold = weight_threshold;
  const auto core = view_array(core_mask);
  require(core.size() == input.size(), "core_mask must have the size of igram");
  UnwrappedBlock block = run_without_gil(1, py::none(), [&](Context& context) {
    return unwrap_block(context, input, core, n_regions);
  });
  const Shape shape = get_shape(igram);
  return {.phase = to_numpy(std::move(block.unwrapped.phase), shape),
          .confidence = to_numpy(std::move(block.unwrapped.confidence), shape),
          .base = to_numpy(std::move(block.base), shape),
          .anchors = to_numpy(std::move(block.anchors)),
          .magnitude = to_numpy(std::move(block.magnitude)),
          .adjacency = to_records(block.adjacency),
          .bridges = to_records(block.bridges),
          .line_endpoints = to_numpy(std::move(block.line_endpoints)),
          .is_residue_free = block.is_residue_free};
}

Array<VoteEdge> make_bridge_edges(const Array<Node>& nodes, const Array<GapEndpoint>& endpoints,
                                  const Array<float>& lengths, const Array<float>& phase_drops,
                                  int ndim) {
  require(nodes.size() == 2 * lengths.size() && endpoints.size() == nodes.size() &&
              phase_drops.size() == lengths.size(),
          "each gap must have two nodes, two endpoints, one length and one phase drop");
  std::vector<VoteEdge> edges(lengths.size());
  for (std::size_t e = 0; e < edges.size(); ++e) {
    const GapEndpoint start = endpoints.data()[2 * e], end = endpoints.data()[2 * e + 1];
    const float length = lengths.data()[e], phase_drop = phase_drops.data()[e];
    require(start.length >= 0 && end.length >= 0 && length >= 1, "a length is out of range");
    require(std::isfinite(start.phase_change + start.length + start.magnitude + end.phase_change +
                          end.length + end.magnitude + length + phase_drop),
            "the values of a gap must be finite");
    Votes::Vote vote = estimate_gap_offset(start, end, length, phase_drop);
    vote.gain *= float(std::pow(kLineStride, ndim - 1));  // The number of lines per sampled line.
    edges[e] = {{nodes.data()[2 * e], nodes.data()[2 * e + 1]}, {vote}};
  }
  return to_numpy(std::move(edges));
}

Csr<Votes> build_vote_graph(Context& context, std::span<const VoteEdge> edges, Node size) {
  std::vector<Node> endpoints;
  endpoints.reserve(2 * edges.size());
  for (const auto& [nodes, votes] : edges) {
    const auto is_in_range = [](Votes::Vote vote) {
      return -1e8 < vote.offset && vote.offset < 1e8 && vote.gain >= 0 && vote.gain < 1e9f;
    };
    if (std::ranges::max(nodes) >= size || !std::ranges::all_of(votes, is_in_range)) {
      throw std::invalid_argument("a node, offset or gain of an edge is out of range");
    }
    endpoints.insert(endpoints.end(), nodes.begin(), nodes.end());
  }
  return build_from_edge_list(context, size, endpoints,
                              [&](std::size_t e) { return Votes{edges[e].votes}; });
}

BlockGraphArrays run_solve_block_graph(const Array<VoteEdge>& adjacency,
                                       const Array<VoteEdge>& bridges,
                                       const Array<MagnitudeSum>& magnitude, bool is_residue_free,
                                       unsigned threads, const py::object& progress) {
  const auto sums = view_array(magnitude);
  const auto adjacency_edges = view_array(adjacency), bridge_edges = view_array(bridges);
  check_node_count(sums.size());
  require(std::ranges::all_of(sums, [](MagnitudeSum m) { return m.sum >= 0 && m.sum < 2e9f; }),
          "each sum of magnitude must be in [0, 2e9)");
  BlockGraphSolution result = run_without_gil(threads, progress, [&](Context& context) {
    return solve_block_graph(context, build_vote_graph(context, adjacency_edges, Node(sums.size())),
                             build_vote_graph(context, bridge_edges, Node(sums.size())), sums,
                             is_residue_free);
  });
  return {.cycles = to_numpy(std::move(result.cycles)),
          .components = to_numpy(std::move(result.component_labels)),
          .tree = to_tree_arrays(std::move(result.tree), {magnitude.size()}, kDefaultBeta)};
}

}  // namespace

void register_unwrapping(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Votes::Vote, offset, gain);
  PYBIND11_NUMPY_DTYPE(VoteEdge, nodes, votes);
  PYBIND11_NUMPY_DTYPE(MagnitudeSum, sum, pixel_count);
  PYBIND11_NUMPY_DTYPE(GapEndpoint, phase_change, length, magnitude);
  PYBIND11_NUMPY_DTYPE(LineEndpoint, step, pixel, gap);
  py::class_<PottsOptions>(module, "PottsUnwrapOptions")
      .def(py::init(&make_potts_options), "betas"_a, "coherence_cost"_a);
  py::class_<UnwrappedArrays>(module, "UnwrappedArrays")
      .def_readonly("phase", &UnwrappedArrays::phase)
      .def_readonly("confidence", &UnwrappedArrays::confidence)
      .def_readonly("components", &UnwrappedArrays::components)
      .def_readonly("tree", &UnwrappedArrays::tree)
      .def_readonly("nlooks", &UnwrappedArrays::nlooks);
  py::class_<PhaseStatistics>(module, "PhaseStatistics")
      .def_readonly("nlooks", &PhaseStatistics::nlooks)
      .def_readonly("weight_threshold", &PhaseStatistics::weight_threshold);
  py::class_<BlockArrays>(module, "UnwrappedBlock")
      .def_readonly("phase", &BlockArrays::phase)
      .def_readonly("confidence", &BlockArrays::confidence)
      .def_readonly("base", &BlockArrays::base)
      .def_readonly("anchors", &BlockArrays::anchors)
      .def_readonly("magnitude", &BlockArrays::magnitude)
      .def_readonly("adjacency", &BlockArrays::adjacency)
      .def_readonly("bridges", &BlockArrays::bridges)
      .def_readonly("line_endpoints", &BlockArrays::line_endpoints)
      .def_readonly("is_residue_free", &BlockArrays::is_residue_free);
  py::class_<BlockGraphArrays>(module, "BlockGraphSolution")
      .def_readonly("cycles", &BlockGraphArrays::cycles)
      .def_readonly("components", &BlockGraphArrays::components)
      .def_readonly("tree", &BlockGraphArrays::tree);

  module.attr("MIN_CONFIDENCE") = kMinConfidence;
  module.attr("UNLABELED_CONFIDENCE_FACTOR") = kUnlabeledConfidenceFactor;
  module.def("unwrap", run_unwrap, "igram"_a, py::kw_only(), "coherence"_a, "nlooks"_a, "weights"_a,
             "mask"_a, "potts"_a, "threads"_a, "progress"_a,
             "Unwrap (z, y, x) phase, by the default method if `potts` is None.");
  module.def("estimate_phase_statistics", run_estimate_statistics, "igram"_a, py::kw_only(),
             "coherence"_a, "weights"_a, "mask"_a, "threads"_a);
  module.def("unwrap_block", run_unwrap_block, "igram"_a, py::kw_only(), "coherence"_a, "nlooks"_a,
             "weights"_a, "weight_threshold"_a, "mask"_a, "core_mask"_a, "n_regions"_a);
  module.def("make_bridge_edges", make_bridge_edges, "nodes"_a, "endpoints"_a, "lengths"_a,
             "phase_drops"_a, "ndim"_a, "Return one edge across each gap between two blocks.");
  module.def("solve_block_graph", run_solve_block_graph, "adjacency"_a, "bridges"_a, "magnitude"_a,
             py::kw_only(), "is_residue_free"_a, "threads"_a, "progress"_a);
}

}  // namespace sna::bindings
