#include "sna/unwrapping/potts/gaps.hpp"

#include "sna/graph/edge_list.hpp"

namespace sna::unwrapping::potts {
namespace {

constexpr std::ptrdiff_t kGradientLength = 12;  // In pixels, on each side of a gap.

// A line segment across a gap between two areas.
struct Crossing {
  Node from, to;
  double weight, jump;
};

// Appends the crossings on the line of `length` pixels that starts at `phase` and `areas`.
void find_crossings(const double* phase, const Node* areas, std::ptrdiff_t length,
                    std::ptrdiff_t stride, std::vector<Crossing>& crossings) {
  const auto find_run_end = [&](std::ptrdiff_t border, std::ptrdiff_t direction) {
    std::ptrdiff_t i = border;
    while (std::abs(i - border) < kGradientLength && i + direction >= 0 && i + direction < length &&
           areas[(i + direction) * stride] != kNoNode) {
      i += direction;
    }
    return i;
  };
  for (std::ptrdiff_t before = -1, after = 0; after < length; ++after) {
    if (areas[after * stride] == kNoNode) continue;
    if (before >= 0 && areas[before * stride] != areas[after * stride]) {
      const std::ptrdiff_t first = find_run_end(before, -1), last = find_run_end(after, 1);
      const double measured_length = double(before - first + last - after);
      const double gap_length = double(after - before);
      const double gap_difference = phase[after * stride] - phase[before * stride];
      const double phase_change = phase[last * stride] - phase[first * stride] - gap_difference;
      // The gradient error decreases with `measured_length`, and is multiplied by `gap_length`.
      crossings.push_back(
          {areas[before * stride], areas[after * stride],
           std::pow((measured_length + 0.1) / (measured_length + gap_length), 2) / gap_length,
           phase_change / std::max(measured_length, 1.) * gap_length - gap_difference});
    }
    before = after;
  }
}

}  // namespace

Buffer<GroupOffset> bridge_gaps(Context& context, const Lattice& lattice, const double* phase,
                                const Node* areas, Node n_areas) {
  std::vector<Crossing> crossings;
  std::size_t stride = lattice.size();
  for (const std::size_t length : lattice.extent()) {
    stride /= length;
    if (length < 3 || n_areas < 2) continue;
    const auto batches =
        context.map_chunks({lattice.size() / length, 8192 / length + 1}, [&](Chunk chunk) {
          std::vector<Crossing> batch;
          for (std::size_t line = chunk.begin; line < chunk.end; ++line) {
            const std::size_t start = line / stride * stride * length + line % stride;
            find_crossings(phase + start, areas + start, length, stride, batch);
          }
          return batch;
        });
    for (const auto& batch : batches) crossings.insert(crossings.end(), batch.begin(), batch.end());
  }

  std::vector<Node> endpoints;
  for (const Crossing& crossing : crossings) {
    endpoints.insert(endpoints.end(), {crossing.from, crossing.to});
  }
  const auto graph = build_from_edge_list(context, n_areas, endpoints, [&](std::size_t i) {
    return BoundarySums{{}, crossings[i].weight, crossings[i].weight * crossings[i].jump};
  });
  SpanningTreePolicy policy;
  policy.merge_above(context, to_best_boundaries(context, graph), 0);
  return policy.compute_offsets(context, n_areas);
}

}  // namespace sna::unwrapping::potts
