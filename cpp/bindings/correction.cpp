// Correction of a stored hierarchy under must-link and cannot-link constraints.
#include <variant>

#include "bindings/pixels.hpp"
#include "sna/correction/correct.hpp"
#include "sna/correction/matching.hpp"
#include "sna/hierarchy/region_properties.hpp"

namespace sna::bindings {
namespace {

using correction::Contradiction, correction::NoPath;

// See correction::CorrectedTree.
struct CorrectedTreeArrays {
  std::optional<Array<Node>> base;
  Node n_base;
  Array<Node> original_labels, sizes, merges, steps;
};

CorrectedTreeArrays to_arrays(correction::CorrectedTree tree, const Shape& shape) {
  const Shape merges_shape{py::ssize_t(tree.steps.size()), 2};
  CorrectedTreeArrays result{std::nullopt,
                             Node(tree.sizes.size() - 1),
                             to_numpy(std::move(tree.original_labels)),
                             to_numpy(std::move(tree.sizes)),
                             to_numpy(std::move(tree.merges), merges_shape),
                             to_numpy(std::move(tree.steps))};
  if (!tree.base.empty()) result.base = to_numpy(std::move(tree.base), shape);
  return result;
}

// Validates that `pairs` has two columns, each with values below its entry in `limits`.
std::span<const Node> validate_pairs(const std::string& name, const Array<Node>& pairs,
                                     std::array<std::size_t, 2> limits) {
  require(pairs.ndim() == 2 && pairs.shape(1) == 2, name + " must have two columns");
  const auto values = view_array(pairs);
  bool in_range = true;
  for (std::size_t i = 0; i < values.size(); ++i) in_range &= values[i] < limits[i % 2];
  require(in_range, name + " are out of range");
  return values;
}

// Returns a function for the squared distance between two pixels. It is not thread-safe.
auto make_pixel_distance(Pixels pixels) {
  return [pixels, pair = std::vector<float>(2 * pixels.channels)](Node u, Node v) mutable {
    const Planes<float> planes{pair.data(), 2, pixels.channels};
    pixels.read(u, 1, planes);
    pixels.read(v, 1, planes.offset_by(1));
    float sum = 0;
    for (std::size_t i = 0; i < pair.size(); i += 2) {
      sum += (pair[i] - pair[i + 1]) * (pair[i] - pair[i + 1]);
    }
    return sum;
  };
}

// Returns a problem without constraints.
correction::Problem make_problem(const Array<Node>& base, const Array<Node>& merges,
                                 const Array<double>& sums, std::size_t level_step,
                                 std::array<double, 3> spacing, int connectivity) {
  require(sums.ndim() == 2 && sums.shape(0) <= base.size(), "sums must have a row for each region");
  const Node n_base = Node(sums.shape(0));
  correction::Problem problem{.lattice = make_lattice(base, Axes::zyx, spacing, connectivity),
                              .base = view_array(base),
                              .merges = validate_pairs("merges", merges, {n_base + 1, n_base + 1}),
                              .n_base = n_base,
                              .level_step = level_step,
                              .sums = view_array(sums),
                              .channels = std::size_t(sums.shape(1)),
                              .must_links = {},
                              .cannot_links = {},
                              .n_sets = 0,
                              .pixel_distance = {}};
  require(level_step <= problem.merges.size() / 2, "level_step exceeds the number of merges");
  hierarchy::check_label(hierarchy::compute_region_range(problem.base).end, n_base);
  return problem;
}

CorrectedTreeArrays impose_labels(const Array<Node>& base, const Array<Node>& merges,
                                  const Array<double>& sums, std::size_t level_step,
                                  std::array<double, 3> spacing, int connectivity,
                                  const Array<Node>& labels, unsigned threads,
                                  const py::object& progress) {
  const auto problem = make_problem(base, merges, sums, level_step, spacing, connectivity);
  require(labels.size() == base.size(), "labels and base differ in size");
  const auto target = view_array(labels);
  auto tree = run_without_gil(threads, progress, [&](Context& context) {
    return correction::impose_labels(context, problem, target);
  });
  return to_arrays(std::move(tree), get_shape(base));
}

std::variant<CorrectedTreeArrays, Contradiction, NoPath, std::monostate> correct_tree(
    const Array<Node>& base, const Array<Node>& merges, const Array<double>& sums,
    std::size_t level_step, std::array<double, 3> spacing, int connectivity,
    const Array<Node>& must_links, const Array<Node>& cannot_links, Node n_sets, unsigned threads,
    const py::object& progress, const std::optional<py::array>& image, double data_range) {
  check_node_count(n_sets);
  auto problem = make_problem(base, merges, sums, level_step, spacing, connectivity);
  problem.must_links = validate_pairs("must_links", must_links, {problem.base.size(), n_sets});
  problem.cannot_links = validate_pairs("cannot_links", cannot_links, {n_sets, kNoNode});
  problem.n_sets = n_sets;
  if (image) {
    const Pixels pixels = make_pixels(*image, data_range);
    require(pixels.size == problem.base.size(), "image and base differ in size");
    problem.pixel_distance = make_pixel_distance(pixels);
  }
  try {
    auto tree = run_without_gil(threads, progress, [&](Context& context) {
      return correction::correct_tree(context, problem);
    });
    if (!tree) return std::monostate{};
    return to_arrays(std::move(*tree), get_shape(base));
  } catch (const Contradiction& failure) {
    return failure;
  } catch (const NoPath& failure) {
    return failure;
  }
}

Array<Node> match_labels(const Array<Node>& old_labels, const Array<Node>& regions,
                         const Array<Node>& sizes, Node n_regions) {
  require(old_labels.size() == regions.size() && sizes.size() == regions.size(),
          "old_labels, regions and sizes differ in size");
  require(n_regions <= regions.size(), "n_regions exceeds the number of fragments");
  return to_numpy(run_without_gil(1, py::none(), [&](Context& context) {
    return correction::match_labels(context, view_array(old_labels), view_array(regions),
                                    view_array(sizes), n_regions);
  }));
}

}  // namespace

void register_correction(py::module_& module) {
  py::class_<CorrectedTreeArrays>(module, "CorrectedTree")
      .def_readonly("base", &CorrectedTreeArrays::base)
      .def_readonly("n_base", &CorrectedTreeArrays::n_base)
      .def_readonly("original_labels", &CorrectedTreeArrays::original_labels)
      .def_readonly("sizes", &CorrectedTreeArrays::sizes)
      .def_readonly("merges", &CorrectedTreeArrays::merges)
      .def_readonly("steps", &CorrectedTreeArrays::steps);
  py::class_<Contradiction>(module, "Contradiction")
      .def_readonly("pixel", &Contradiction::pixel)
      .def_readonly("group", &Contradiction::group);
  py::class_<NoPath>(module, "NoPath")
      .def_readonly("source", &NoPath::source)
      .def_readonly("target", &NoPath::target);
  module.def("correct_tree", &correct_tree, "base"_a, "merges"_a, "sums"_a, py::kw_only(),
             "level_step"_a, "spacing"_a, "connectivity"_a, "must_links"_a, "cannot_links"_a,
             "n_sets"_a, "threads"_a, "progress"_a, "image"_a = py::none(), "data_range"_a = 1.0,
             "Solve a correction::Problem. Return None if that requires `image`.");
  module.def("match_labels", &match_labels, "old_labels"_a, "regions"_a, "sizes"_a, "n_regions"_a,
             "Return the old label that each region inherits by overlap, or 0.");
  module.def("impose_labels", &impose_labels, "base"_a, "merges"_a, "sums"_a, py::kw_only(),
             "level_step"_a, "spacing"_a, "connectivity"_a, "labels"_a, "threads"_a, "progress"_a,
             "Return the tree whose level at `level_step` is the partition `labels`.");
}

}  // namespace sna::bindings
