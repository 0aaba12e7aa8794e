#include "bindings/tree.hpp"

namespace sna::bindings {

TreeArrays to_tree_arrays(hierarchy::Tree tree, const Shape& shape, double beta) {
  using hierarchy::Level;
  const Shape merges_shape{py::ssize_t(tree.merges.size() / 2), 2};
  return {.base = to_numpy(std::move(tree.base), shape),
          .merges = to_numpy(std::move(tree.merges), merges_shape),
          .n_regions = to_column(tree.levels, &Level::n_regions),
          .site_visits = to_column(tree.levels, &Level::site_visits),
          .heights = to_column(tree.levels, &Level::height),
          .energies = to_column(tree.levels, &Level::energy),
          .level = tree.level,
          .beta = beta};
}

void register_tree(py::module_& module) {
  py::class_<TreeArrays>(module, "Tree")
      .def_readonly("base", &TreeArrays::base)
      .def_readonly("merges", &TreeArrays::merges)
      .def_readonly("n_regions", &TreeArrays::n_regions)
      .def_readonly("site_visits", &TreeArrays::site_visits)
      .def_readonly("heights", &TreeArrays::heights)
      .def_readonly("energies", &TreeArrays::energies)
      .def_readonly("level", &TreeArrays::level)
      .def_readonly("beta", &TreeArrays::beta);
}

}  // namespace sna::bindings
