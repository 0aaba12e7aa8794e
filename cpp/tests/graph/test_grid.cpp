#include <doctest/doctest.h>

#include "sna/graph/grid.hpp"
#include "tests/support.hpp"

namespace sna::tests {
namespace {

constexpr std::array<double, 3> kUnitSpacing{1, 1, 1};
// Axes of length 1 have no steps. With a length of 2, different steps have the same offset.
constexpr Lattice::Extent kExtents[] = {{1, 1, 1}, {1, 1, 5}, {1, 5, 1}, {4, 1, 3},
                                        {1, 4, 5}, {2, 2, 2}, {3, 4, 5}};

// The edge's value, negated on the backward arc.
struct SignedValue {
  float value;

  static SignedValue from_step(const Lattice::Step&, float value, bool forward) {
    return {forward ? value : -value};
  }
  operator float() const { return value; }
};

// Compares the coordinates of two pixels.
bool is_neighbor(const Lattice::Extent& extent, int connectivity, Node u, Node v) {
  int axis_count = 0;
  for (int axis = 2; axis >= 0; u /= Node(extent[axis]), v /= Node(extent[axis]), --axis) {
    const int distance = std::abs(int(u % extent[axis]) - int(v % extent[axis]));
    if (distance > 1) return false;
    axis_count += distance;
  }
  return 0 < axis_count && axis_count <= connectivity;
}

// Returns a grid in which the value of edge (u, v) is 100 u + v, written `grain` nodes at a time.
Grid<SignedValue> make_grid(const Lattice& lattice, Node grain) {
  Grid<SignedValue> grid(lattice);
  for (std::size_t k = 0; k < lattice.steps().size(); ++k) {
    const Lattice::Step step = lattice.steps()[k];
    std::fill_n(grid.values(k), grid.size(), grid.kMissing);
    for (Node first = 0; first < grid.size(); first += grain) {
      const Node last = std::min(first + grain, grid.size());
      lattice.for_each_run(step, first, last, [&](std::size_t begin, std::size_t end) {
        REQUIRE((first <= begin && begin < end && end <= last));
        for (std::size_t u = begin; u < end; ++u) grid.values(k)[u] = 100 * u + u + step.offset;
      });
    }
  }
  return grid;
}

TEST_CASE("the arcs of a grid connect exactly the neighboring pixels") {
  for (const auto& extent : kExtents) {
    for (const int connectivity : {1, 2, 3}) {
      INFO("extent ", extent[0], "x", extent[1], "x", extent[2], ", connectivity ", connectivity);
      const Lattice lattice(extent, kUnitSpacing, connectivity);
      Edges expected;
      for (Node u = 0; u < lattice.size(); ++u) {
        for (Node v = 0; v < lattice.size(); ++v) {
          if (!is_neighbor(extent, connectivity, u, v)) continue;
          expected.push_back({u, v, u < v ? float(100 * u + v) : -float(100 * v + u)});
        }
      }
      for (const Node grain : {1, 7, 1000}) {
        const auto grid = make_grid(lattice, grain);
        CHECK(list_sorted_arcs(grid) == expected);
        CHECK(grid.n_arcs() >= expected.size());
      }
    }
  }
}

TEST_CASE("NaN removes both arcs of an edge") {
  auto grid = make_grid(Lattice({1, 1, 3}, kUnitSpacing, 1), 3);
  grid.values(0)[0] = grid.kMissing;
  CHECK(list_arcs(grid) == Edges{{1, 2, 102}, {2, 1, -102}});
}

TEST_CASE("boundary length is inversely proportional to step length") {
  // The steps have lengths 4 (x), 3 (y) and 5 (diagonal). The z spacing of an image is ignored.
  const Lattice lattice({1, 8, 8}, {0.1, 3, 4}, 2);
  REQUIRE(lattice.steps().size() == 4);
  for (const auto& step : lattice.steps()) {
    const double step_length = step.delta[1] == 0 ? 4 : step.delta[2] == 0 ? 3 : 5;
    CHECK(step.boundary_length == doctest::Approx(3 / step_length));
  }
}

TEST_CASE("the mean dissimilarity of a boundary is weighted by length") {
  Boundary boundary = Boundary::from_step({{0, 0, 1}, 1, 1.0f}, 2, true);
  boundary += Boundary::from_step({{0, 1, 0}, 8, 0.5f}, 8, false);
  CHECK(boundary.length == 1.5f);
  CHECK(boundary.mean() == 4);
}

TEST_CASE("Lattice rejects invalid extents and spacings") {
  CHECK(Lattice({1, 1 << 15, 1 << 15}, kUnitSpacing, 1).size() == kMaxNodes);
  CHECK_THROWS_AS(Lattice({1, 1, kMaxNodes + 1}, kUnitSpacing, 1), std::length_error);
  CHECK_THROWS_AS(Lattice({1 << 22, 1 << 22, 1 << 22}, kUnitSpacing, 1), std::length_error);
  CHECK_THROWS_AS(Lattice({1, 0, 4}, kUnitSpacing, 1), std::length_error);
  for (const double spacing : {0.0, 1e13, std::nan("")}) {
    CHECK_THROWS_AS(Lattice({1, 4, 4}, {1, 1, spacing}, 1), std::invalid_argument);
  }
}

}  // namespace
}  // namespace sna::tests
