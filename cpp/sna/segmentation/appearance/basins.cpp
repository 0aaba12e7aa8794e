#include "sna/segmentation/appearance/basins.hpp"

#include "sna/graph/components.hpp"

namespace sna::segmentation::appearance {
namespace {

// Smaller slopes descend toward earlier pixels, so that a plateau is one basin, not thousands.
constexpr float kPlateauSlope = 0.005f;

constexpr std::size_t kChunkSize = 1 << 12;

SNA_VECTORIZED void find_descent_targets(const Lattice& lattice, const float* strength, Chunk chunk,
                                         Node* targets) {
  float slopes[kChunkSize];
  std::fill_n(slopes, kChunkSize, 2 * kPlateauSlope);
  for (Node u = Node(chunk.begin); u < chunk.end; ++u) targets[u] = u;
  for (const Lattice::Step step : lattice.steps()) {
    // The lowest neighbor gives better basins than the steepest, unless its step is much longer.
    const float weight = std::min(1.f, 2 * step.boundary_length);
    const auto update_targets = [&](std::size_t first, std::size_t count, std::size_t other,
                                    float bias) {
      float* __restrict const best = slopes + (first - chunk.begin);
      Node* __restrict const target = targets + first;
      for (std::size_t i = 0; i < count; ++i) {
        const float slope = (strength[other + i] - strength[first + i]) * weight + bias;
        target[i] = select_if(slope < best[i], Node(other) + Node(i), target[i]);
        best[i] = slope < best[i] ? slope : best[i];
      }
    };
    const auto step_back = [&](std::size_t u) { return u - std::min<std::size_t>(u, step.offset); };
    lattice.for_each_run(
        step, step_back(chunk.begin), step_back(chunk.end),
        [&](std::size_t u, std::size_t end) { update_targets(u + step.offset, end - u, u, 0); });
    lattice.for_each_run(step, chunk.begin, chunk.end, [&](std::size_t u, std::size_t end) {
      update_targets(u, end - u, u + step.offset, kPlateauSlope);
    });
  }
}

// Double precision, since a basin may cover the entire image.
struct Sums {
  double area = 0, boundary_strength = 0, values[kFeatures] = {};
};

}  // namespace

Partition find_basins(Context& context, const MaskedLattice& domain, const float* strength) {
  Buffer<Node> targets(domain.lattice.size());
  context.for_each_chunk({targets.size(), kChunkSize}, [&](Chunk chunk) {
    find_descent_targets(domain.lattice, strength, chunk, targets.data());
  });
  return group_linked_nodes(
      context, domain.lattice.size(), [&](Node u, auto connect) { connect(targets[u]); },
      OutsideMask{domain.mask});
}

Buffer<RegionFeatures> compute_region_features(Context& context, const Members& members,
                                               const PixelFeatures& planes) {
  const std::size_t size = planes.strength.size(), n_axes = planes.colors.size() / size;
  Buffer<RegionFeatures> features(members.n_groups());
  context.for_each_chunk({features.size(), 1024}, [&](Chunk chunk) {
    std::vector<Sums> sums(chunk.end - chunk.begin);
    std::size_t iteration = 0;
    members.for_each_in_range(Node(chunk.begin), Node(chunk.end), [&](Node group, Node u) {
      context.tick(chunk, iteration++);
      Sums& sum = sums[group - chunk.begin];
      sum.area += 1;
      sum.boundary_strength += planes.strength[u];
      for (std::size_t a = 0; a < n_axes; ++a) sum.values[a] += planes.colors[a * size + u];
      if (n_axes) sum.values[kTextureIndex] += planes.texture[u];
    });
    RegionFeatures* out = &features[chunk.begin];
    for (const Sums& sum : sums) {
      const double inverse_area = 1 / sum.area;
      *out = {float(sum.area), float(sum.boundary_strength * inverse_area), {}};
      for (std::size_t c = 0; c < kFeatures; ++c)
        out->mean[c] = float(sum.values[c] * inverse_area);
      ++out;
    }
  });
  return features;
}

Grid<Boundary> make_boundary_grid(Context& context, const Lattice& lattice, const float* strength) {
  Grid<Boundary> grid(lattice);
  context.for_each_chunk({lattice.size(), 1 << 14}, [&](Chunk chunk) {
    for (std::size_t k = 0; k < lattice.steps().size(); ++k) {
      const Lattice::Step step = lattice.steps()[k];
      float* __restrict const values = grid.values(k);
      std::fill(values + chunk.begin, values + chunk.end, Grid<Boundary>::kMissing);
      lattice.for_each_run(step, chunk.begin, chunk.end, [&](std::size_t begin, std::size_t end) {
        for (std::size_t u = begin; u < end; ++u)
          values[u] = (strength[u] + strength[u + step.offset]) / 2;
      });
    }
  });
  return grid;
}

}  // namespace sna::segmentation::appearance
