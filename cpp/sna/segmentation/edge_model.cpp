#include "sna/segmentation/edge_model.hpp"

#include "sna/core/random.hpp"

namespace sna::segmentation {
namespace {

// Most edges lie inside regions, so their mean difference measures noise and texture. A boundary
// must be this many times stronger. Set by visual inspection of photographs and micrographs.
constexpr double kBetaFactor = 1.5;
constexpr std::size_t kSampleSize = 1 << 15;

}  // namespace

Grid<Boundary> compute_edge_data(Context& context, const SegmentInputs& inputs) {
  if (!inputs.boundaries.empty()) return compute_edge_data(context, inputs, inputs.distance, {});
  const color::EmbeddedImage colors(context, inputs.pixels, inputs.distance);
  return compute_edge_data(context, inputs, inputs.distance, colors.planes());
}

Grid<Boundary> compute_edge_data(Context& context, const SegmentInputs& inputs,
                                 const color::Distance& distance, Planes<const float> colors) {
  Grid<Boundary> grid(inputs.lattice);
  const auto& steps = inputs.lattice.steps();
  context.for_each_chunk({grid.size()}, [&](Chunk chunk) {
    for (std::size_t k = 0; k < steps.size(); ++k) {
      float* const phi = grid.values(k);
      const Node offset = steps[k].offset;
      std::fill(phi + chunk.begin, phi + chunk.end, grid.kMissing);
      inputs.lattice.for_each_run(
          steps[k], chunk.begin, chunk.end, [&](std::size_t begin, std::size_t end) {
            if (inputs.boundaries.empty()) {
              const auto source = colors.offset_by(begin);
              distance.compare(source, source.offset_by(offset), end - begin, phi + begin);
            } else {
              for (std::size_t u = begin; u < end; ++u) {
                phi[u] = std::max({0.f, inputs.boundaries[u], inputs.boundaries[u + offset]});
              }
            }
            for (std::size_t u = begin; u < end; ++u)
              phi[u] = std::min(potts::kMaxDissimilarity, phi[u]);
            if (inputs.mask.empty()) return;
            for (std::size_t u = begin; u < end; ++u) {
              phi[u] = (inputs.mask[u] & inputs.mask[u + offset]) ? phi[u] : grid.kMissing;
            }
          });
    }
  });
  return grid;
}

float estimate_edge_beta(Context& context, const SegmentInputs& inputs,
                         const Grid<Boundary>& grid) {
  if (!inputs.boundaries.empty()) return 0.5f;
  double sum = 0, count = 0;
  // Use all pixels if the sample has no difference, as in a nearly constant or masked image.
  for (const std::size_t stride : {grid.size() / kSampleSize + 1, std::size_t{1}}) {
    for (std::size_t first = 0; first + stride <= grid.size(); first += stride) {
      context.tick();
      const Node u = Node(stride > 1 ? first + draw_bits(0, first) % stride : first);
      grid.for_each_arc(u, [&](Node, const Boundary& edge) {
        sum += edge.length * (inputs.distance.is_squared() ? std::sqrt(edge.mean()) : edge.mean());
        count += edge.length;
      });
    }
    if (sum > 0) {
      const double threshold = kBetaFactor * sum / count;
      return float(inputs.distance.is_squared() ? threshold * threshold : threshold);
    }
  }
  return 1;
}

}  // namespace sna::segmentation
