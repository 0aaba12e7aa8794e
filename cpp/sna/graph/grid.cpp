#include "sna/graph/grid.hpp"

namespace sna {

Lattice::Lattice(Extent extent, std::array<double, 3> spacing, int connectivity) : extent_(extent) {
  const double node_count = double(extent[0]) * double(extent[1]) * double(extent[2]);
  if (node_count < 1 || node_count > kMaxNodes)
    throw std::length_error("grid must have 1 to 2**30 pixels");

  // Edges along a step cross a surface at a rate proportional to the step's length, so the boundary
  // length of each is inversely proportional to it. For a face step, it is the face's area.
  std::vector<double> lengths;
  for (int code = 14; code < 27; ++code) {  // In base 3, the steps that follow (0, 0, 0).
    const std::array<int, 3> delta{code / 9 - 1, code / 3 % 3 - 1, code % 3 - 1};
    int axis_count = 0;
    bool fits = true;
    std::ptrdiff_t offset = 0;
    for (int axis = 0; axis < 3; ++axis) {
      axis_count += delta[axis] != 0;
      fits &= delta[axis] == 0 || extent[axis] > 1;
      offset = offset * std::ptrdiff_t(extent[axis]) + delta[axis];
    }
    if (!fits || axis_count > connectivity) continue;
    steps_.push_back({delta, Node(offset), 1});
    lengths.push_back(
        std::hypot(delta[0] * spacing[0], delta[1] * spacing[1], delta[2] * spacing[2]));
  }
  for (std::size_t k = 0; k < steps_.size(); ++k) {
    const double ratio = *std::min_element(lengths.begin(), lengths.end()) / lengths[k];
    if (!(ratio >= 1e-12)) throw std::invalid_argument("spacings differ by more than 1e12 times");
    steps_[k].boundary_length = float(ratio);
  }
}

}  // namespace sna
