// Levels, boundary strengths and measurements of a stored hierarchy.
#include "bindings/tables.hpp"
#include "sna/hierarchy/levels.hpp"
#include "sna/hierarchy/region_properties.hpp"

namespace sna::bindings {
namespace {

using hierarchy::Label;

std::span<const Label> view_merges(const Array<Label>& merges) {
  require(merges.ndim() == 2 && merges.shape(1) == 2, "merges must have two columns");
  return view_array(merges);
}

auto compute_merge_links(const Array<Label>& merges, std::size_t n_regions, unsigned threads) {
  check_node_count(n_regions);
  const auto pairs = view_merges(merges);
  return to_table<Label>(run_without_gil(threads, py::none(), [&](Context& context) {
    return hierarchy::link_to_lowest(context, pairs, n_regions);
  }));
}

auto compute_label_map(const Array<Label>& links, std::size_t n_merges) {
  const auto rows = view_records<hierarchy::ParentLink>(links);
  require(!rows.empty(), "links is empty");
  return to_numpy(run_without_gil(
      1, py::none(), [&](Context&) { return hierarchy::compute_label_map(rows, n_merges); }));
}

auto apply_label_map(const Array<Label>& base, const Array<Label>& lookup, unsigned threads) {
  require(lookup.size() > 0, "lookup is empty");
  auto labels = run_without_gil(threads, py::none(), [&](Context& context) {
    return hierarchy::apply_label_map(context, view_array(base), view_array(lookup));
  });
  return to_numpy(std::move(labels), get_shape(base));
}

auto compute_saliency(const Array<Label>& base, const Array<Label>& merges, std::size_t n_regions,
                      const Array<double>& heights, unsigned threads) {
  check_node_count(n_regions);
  const auto extent = make_lattice(base, Axes::zyx).extent();
  const auto pairs = view_merges(merges);
  require(heights.size() == merges.shape(0) + 1, "heights must be one longer than merges");
  auto strengths = run_without_gil(threads, py::none(), [&](Context& context) {
    const auto links = hierarchy::link_to_largest(context, pairs, n_regions);
    return hierarchy::compute_saliency(context, view_array(base), extent, links,
                                       view_array(heights));
  });
  return to_numpy(std::move(strengths), get_shape(base));
}

template <class Value>
auto compute_region_sums(const Array<Label>& labels, std::size_t n_regions,
                         const py::array_t<Value, py::array::c_style>& values, unsigned threads) {
  check_node_count(n_regions);
  require(values.ndim() == 2 && values.shape(0) == labels.size() && labels.size() > 0,
          "values must have one row for each label");
  check_aligned(values);
  const py::ssize_t channels = values.shape(1);
  require(channels < py::ssize_t(1) << 28, "values must have fewer than 2**28 columns");
  auto sums = run_without_gil(threads, py::none(), [&](Context& context) {
    return hierarchy::compute_region_sums(context, view_array(labels), n_regions, values.data(),
                                          channels);
  });
  return to_numpy(std::move(sums), Shape{py::ssize_t(n_regions), channels});
}

py::array compute_region_geometry(const Array<Label>& labels, std::size_t n_regions,
                                  unsigned threads) {
  check_node_count(n_regions);
  const auto extent = make_lattice(labels, Axes::zyx).extent();
  return to_numpy(run_without_gil(threads, py::none(), [&](Context& context) {
    return hierarchy::compute_region_geometry(context, view_array(labels), extent, n_regions);
  }));
}

template <class... Value>
void register_region_sums(py::module_& module) {
  (module.def("compute_region_sums", &compute_region_sums<Value>, "labels"_a, "n_regions"_a,
              "values"_a.noconvert(), "threads"_a, "Sum the rows of `values` for each label."),
   ...);
}

}  // namespace

void register_hierarchy(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(hierarchy::Geometry, size, position_sum, begin, end);
  module.def("compute_merge_links", &compute_merge_links, "merges"_a, "n_regions"_a, "threads"_a,
             "Return, for each base label, the lower label that it joins and the merge's number.");
  module.def("compute_label_map", &compute_label_map, "links"_a, "n_merges"_a);
  module.def("apply_label_map", &apply_label_map, "base"_a, "lookup"_a, "threads"_a);
  module.def("compute_saliency", &compute_saliency, "base"_a, "merges"_a, "n_regions"_a,
             "heights"_a, "threads"_a,
             "`heights` has an entry for no merge, then one for each merge.");
  module.def("compute_region_geometry", &compute_region_geometry, "labels"_a, "n_regions"_a,
             "threads"_a);
  register_region_sums<std::uint8_t, std::uint16_t, float, double>(module);
}

}  // namespace sna::bindings
