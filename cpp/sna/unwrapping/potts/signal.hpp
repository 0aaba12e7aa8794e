// The input of the Potts method: a phase and a coherence at each valid pixel.
#pragma once

#include <numbers>

#include "sna/unwrapping/angles.hpp"
#include "sna/unwrapping/interferogram.hpp"

namespace sna::unwrapping::potts {

inline constexpr float kPi = std::numbers::pi_v<float>;

struct ObservedPhase {
  Lattice lattice;
  Buffer<bool> valid;
  Buffer<float> phase;      // In [-pi, pi].
  Buffer<float> coherence;  // In [0, 1]. 0 if invalid; reduced by a weight below the mean.
  float nlooks = 0;

  float edge_coherence(Node u, Node v) const { return std::min(coherence[u], coherence[v]); }
};

// Estimates the coherence and nlooks if they are absent, without the default method's filter.
ObservedPhase read_observed_phase(Context& context, const Interferogram& igram);

// Returns a grid with value(u, v) on each edge between two valid pixels.
template <class Value>
Grid<Boundary> make_edge_grid(Context& context, const ObservedPhase& observed, Value value) {
  const Lattice& lattice = observed.lattice;
  Grid<Boundary> grid(lattice);
  context.for_each_chunk({grid.size()}, [&](Chunk chunk) {
    for (std::size_t k = 0; k < lattice.steps().size(); ++k) {
      const Lattice::Step& step = lattice.steps()[k];
      float* const values = grid.values(k);
      std::fill(values + chunk.begin, values + chunk.end, grid.kMissing);
      lattice.for_each_run(step, chunk.begin, chunk.end, [&](std::size_t begin, std::size_t end) {
        for (Node u = Node(begin), v = u + step.offset; u < end; ++u, ++v) {
          if (observed.valid[u] & observed.valid[v]) values[u] = value(u, v);
        }
      });
    }
  });
  return grid;
}

}  // namespace sna::unwrapping::potts
