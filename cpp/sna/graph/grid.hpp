// Images and volumes as implicit graphs, whose neighbors are computed from the node index.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "sna/graph/concepts.hpp"

namespace sna {

// The geometry of a (z, y, x) array in C order. An image is a volume of one plane.
class Lattice {
 public:
  using Extent = std::array<std::size_t, 3>;

  // The offset to a neighbor with a higher index.
  struct Step {
    std::array<int, 3> delta;
    Node offset;
    float boundary_length;  // Between the two pixels; an area in a volume. At most 1.
  };

  // A step may move along up to `connectivity` axes.
  Lattice(Extent extent, std::array<double, 3> spacing, int connectivity);

  const Extent& extent() const { return extent_; }
  const std::vector<Step>& steps() const { return steps_; }
  Node size() const { return Node(extent_[0] * extent_[1] * extent_[2]); }

  // Calls visit(begin, end) for each run of nodes in [first, last) that has a neighbor at `step`.
  template <class Visit>
  void for_each_run(const Step& step, std::size_t first, std::size_t last, Visit&& visit) const {
    const auto [depth, height, width] = extent_;
    for (std::size_t row = first / width; row * width < last; ++row) {
      // A negative coordinate wraps around to a large unsigned value.
      if (row / height + step.delta[0] >= depth || row % height + step.delta[1] >= height) continue;
      const std::size_t begin = std::max(first, row * width + (step.delta[2] < 0));
      const std::size_t end = std::min(last, (row + 1) * width - (step.delta[2] > 0));
      if (begin < end) visit(begin, end);
    }
  }

 private:
  Extent extent_;
  std::vector<Step> steps_;
};

// The edge data between two regions. Both fields are summed under contraction (5.12 and 5.13 of
// Wesolkowski's thesis), so a labeling has the same energy at every level.
struct Boundary {
  float dissimilarity = 0;  // Phi, integrated along the boundary.
  float length = 0;

  static Boundary from_step(const Lattice::Step& step, float phi, bool /*forward*/) {
    return {phi * step.boundary_length, step.boundary_length};
  }
  Boundary& operator+=(const Boundary& other) {
    dissimilarity += other.dissimilarity;
    length += other.length;
    return *this;
  }
  // The beta above which the two regions attract.
  float mean() const { return dissimilarity / length; }
};

// A lattice with one value on each edge. NaN marks a missing edge, at the image border or at a
// masked pixel. Edge data is computed on demand by `E::from_step(step, value, forward)`.
template <class E>
class Grid {
 public:
  using EdgeData = E;
  static constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

  // The values are uninitialized: the caller must write all of them.
  explicit Grid(Lattice lattice) : lattice_(std::move(lattice)) {
    // Each plane begins with padding, so that backward steps need no bounds check.
    for (const auto& step : lattice_.steps()) {
      planes_.push_back({step, Buffer<float>(std::size_t{step.offset} + size())});
      std::fill_n(planes_.back().values.data(), step.offset, kMissing);
    }
  }

  const Lattice& lattice() const { return lattice_; }
  Node size() const { return lattice_.size(); }
  std::size_t degree(Node) const { return 2 * planes_.size(); }
  std::size_t n_arcs() const { return degree(0) * size(); }

  // values(k)[u] belongs to the edge from u along step k.
  float* values(std::size_t k) { return planes_[k].values.data() + planes_[k].step.offset; }
  const float* values(std::size_t k) const { return const_cast<Grid*>(this)->values(k); }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    for (const Plane& plane : planes_) {
      const Lattice::Step step = plane.step;
      const float backward = plane.values[u], forward = plane.values[std::size_t{u} + step.offset];
      if (!std::isnan(backward)) visit(u - step.offset, E::from_step(step, backward, false));
      if (!std::isnan(forward)) visit(u + step.offset, E::from_step(step, forward, true));
    }
  }

 private:
  struct Plane {
    Lattice::Step step;
    Buffer<float> values;
  };

  Lattice lattice_;
  std::vector<Plane> planes_;
};
static_assert(HasLattice<Grid<float>>);

}  // namespace sna
