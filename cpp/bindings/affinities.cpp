// Segmentation from affinities.
#include "bindings/tree.hpp"
#include "sna/multicut/affinities/segment.hpp"

namespace sna::bindings {
namespace {

// Returns the tree, the seed of each region of its result, and the min_size that was applied.
auto segment_affinities(const py::array& affinities, std::vector<multicut::Offset> offsets,
                        const std::optional<Array<bool>>& mask,
                        const std::optional<Array<Node>>& seeds, std::optional<Node> min_size,
                        std::array<double, 3> spacing, unsigned threads,
                        const py::object& progress) {
  require(affinities.ndim() == 4 && std::size_t(affinities.shape(0)) == offsets.size(),
          "affinities must have axes (offset, z, y, x)");
  const Shape shape(affinities.shape() + 1, affinities.shape() + 4);
  const Lattice lattice({std::size_t(shape[0]), std::size_t(shape[1]), std::size_t(shape[2])},
                        spacing, 1);
  for (const double size : spacing)
    require(size > 0 && size < 1e100, "spacing must be in (0, 1e100)");
  for (const multicut::Offset& offset : offsets) {
    require(offset != multicut::Offset{}, "an offset must not be 0");
    for (int axis = 0; axis < 3; ++axis) {
      require(std::abs(py::ssize_t{offset[axis]}) < shape[axis], "an offset exceeds the shape");
    }
  }
  multicut::AffinityInputs inputs{lattice.extent(),
                                  spacing,
                                  std::move(offsets),
                                  {},
                                  view_array(mask, lattice.size(), "mask"),
                                  view_array(seeds, lattice.size(), "seeds")};
  if (py::isinstance<Array<std::uint8_t>>(affinities)) {
    inputs.affinities = static_cast<const std::uint8_t*>(affinities.data());
  } else {
    require(py::isinstance<Array<float>>(affinities),
            "affinities must be C-contiguous uint8 or float32");
    check_aligned(affinities);
    inputs.affinities = static_cast<const float*>(affinities.data());
  }
  auto result = run_without_gil(threads, progress, [&](Context& context) {
    return multicut::segment_affinities(context, inputs, min_size);
  });
  return std::tuple(to_tree_arrays(std::move(result.tree), shape, 1 - multicut::kNeutralAffinity),
                    to_numpy(std::move(result.seeds)), result.min_size);
}

}  // namespace

void register_affinities(py::module_& module) {
  module.def("segment_affinities", segment_affinities, "affinities"_a, "offsets"_a, py::kw_only(),
             "mask"_a, "seeds"_a, "min_size"_a, "spacing"_a, "threads"_a, "progress"_a);
}

}  // namespace sna::bindings
