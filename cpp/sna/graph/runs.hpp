// The runs of equal labels along the rows of an image, as a graph. Wide regions have far fewer runs
// than pixels, so their connected components and boundaries are faster to compute on it.
#pragma once

#include "sna/graph/grid.hpp"

namespace sna {

// The edge data is the boundary length between two runs. Parallel edges may occur.
class RunGraph {
 public:
  using EdgeData = float;

  RunGraph(Context& context, const Lattice& lattice, const Node* labels)
      : lattice_(lattice), pixel_runs_(lattice.size()), starts_(std::size_t{lattice.size()} + 1) {
    const Node width = Node(lattice.extent()[2]);
    Node *const run = pixel_runs_.data(), *const starts = starts_.data();
    for (Node first = 0; first < lattice.size(); first += width, context.tick()) {
      Node last = size_;
      starts[run[first] = last] = first;
      for (Node u = first + 1; u < first + width; ++u) {
        starts[last + 1] = u;
        run[u] = last += labels[u] != labels[u - 1];
      }
      starts[size_ = last + 1] = first + width;
    }
  }

  Node size() const { return size_; }
  Node start(Node run) const { return starts_[run]; }
  Node run_at(std::size_t pixel) const { return pixel_runs_[pixel]; }
  std::size_t degree(Node u) const {
    return 2 * lattice_.steps().size() * (start(u + 1) - start(u));
  }
  // Along each step, rows of m and n runs have at most m + n adjacent pairs.
  std::size_t n_arcs() const { return 4 * lattice_.steps().size() * size_; }

  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    const Node height = Node(lattice_.extent()[1]), width = Node(lattice_.extent()[2]);
    const Node row = start(u) / width, z = row / height, y = row % height;
    const int left = int(start(u) - row * width), right = int(start(u + 1) - row * width);
    for (const Lattice::Step& step : lattice_.steps()) {
      for (const int sign : {-1, 1}) {
        const Node to_z = z + sign * step.delta[0], to_y = y + sign * step.delta[1];
        if (to_z >= lattice_.extent()[0] || to_y >= height) continue;
        const Node first = (to_z * height + to_y) * width;
        const int shift = sign * step.delta[2];
        const Node end = first + std::min(right + shift, int(width));
        Node pixel = first + std::max(left + shift, 0);
        for (Node v = pixel < end ? run_at(pixel) : 0; pixel < end; ++v) {
          const Node stop = std::min(start(v + 1), end);
          if (v != u) visit(v, float(stop - pixel) * step.boundary_length);
          pixel = stop;
        }
      }
    }
  }

 private:
  const Lattice& lattice_;
  Buffer<Node> pixel_runs_, starts_;
  Node size_ = 0;
};

}  // namespace sna
