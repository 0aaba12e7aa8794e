#include "sna/unwrapping/bridges.hpp"

#include "sna/graph/edge_list.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

// The gradient beside a gap is measured over the length of the gap, clamped to this range.
constexpr std::size_t kMinGradientLength = 6, kMaxGradientLength = 64;
constexpr Unorm8 kGapThreshold = Unorm8(255 * tuning::kGapMagnitude);

struct Bridge {
  NodePair endpoints;
  Votes::Vote vote;
};

// The lines of pixels along one axis. Pixels with a magnitude below `threshold` are gaps.
struct Lines {
  const FilteredPhase& filtered;
  const PhaseGrid& grid;
  std::size_t axis;
  Unorm8 threshold;

  // Measures the phase change over up to `limit` edges, from u away from the gap.
  GapEndpoint measure_side(std::size_t u, bool forward,
                           std::size_t limit = kMaxGradientLength) const {
    const Lattice::Step& step = grid.lattice().steps()[axis];
    GapEndpoint endpoint{0, 0, decode_unorm8(filtered.magnitude[u])};
    for (; endpoint.length < float(limit); ++endpoint.length) {
      const std::ptrdiff_t from = std::ptrdiff_t(u) - (forward ? 0 : step.offset);
      const float packed = grid.values(axis)[from];
      if (std::isnan(packed)) break;
      u = forward ? u + step.offset : from;
      if (filtered.magnitude[u] < threshold) break;
      endpoint.phase_change += filtered.phase[from + step.offset] - filtered.phase[from] +
                               float(PixelVotes::from_step(step, packed, true).best_offset());
    }
    return endpoint;
  }

  Votes::Vote estimate_offset(std::size_t from, std::size_t to, std::size_t length) const {
    const std::size_t limit = std::clamp(length, kMinGradientLength, kMaxGradientLength);
    return estimate_gap_offset(measure_side(from, false, limit), measure_side(to, true, limit),
                               float(length), filtered.phase[from] - filtered.phase[to]);
  }

  // Calls visit(from, to, length) for each gap that ends in the chunk.
  template <class Visit>
  void for_each_gap(Chunk chunk, Visit visit) const {
    const Lattice& lattice = grid.lattice();
    const Lattice::Step& step = lattice.steps()[axis];
    const std::size_t stride = step.offset;
    const std::size_t extent = lattice.extent()[step.delta[1] + 2 * step.delta[2]];
    const Unorm8* const magnitude = filtered.magnitude.data();
    constexpr std::size_t kBatchSize = 32;
    for (std::size_t first = std::max(chunk.begin, stride); first < chunk.end;
         first += kBatchSize) {
      const std::size_t last = std::min(first + kBatchSize, chunk.end);
      const auto is_gap_end = [&](std::size_t u) -> Unorm8 {
        return (magnitude[u] >= threshold) & (magnitude[u - stride] < threshold);
      };
      Unorm8 has_gap_end = 0;
      for (std::size_t u = first; u < last; ++u) has_gap_end |= is_gap_end(u);
      for (std::size_t u = first; has_gap_end && u < last; ++u) {
        if (!is_gap_end(u)) continue;
        const std::size_t position = u / stride % extent;
        std::size_t length = 2;
        while (length <= position && magnitude[u - length * stride] < threshold) ++length;
        if (length <= position) visit(u - length * stride, u, length);
      }
    }
  }
};

}  // namespace

Votes::Vote estimate_gap_offset(GapEndpoint start, GapEndpoint end, float gap_length,
                                float phase_drop) {
  const float measured_length = start.length + end.length + 0.01f;
  const float change = gap_length * (start.phase_change + end.phase_change) / measured_length;
  const float offset = std::clamp(change + phase_drop, -1e6f, 1e6f);
  // Phase is modeled as a random walk, in the gap and where the gradient was measured.
  const float variance = gap_length * (1 + gap_length / measured_length);
  const float magnitude = std::min(start.magnitude, end.magnitude);
  const float margin = 1.001f - 2 * std::abs(wrap_cycles(offset));
  return {Cycles(round_nearest(offset)), tuning::kBridgeGain * magnitude * margin / variance};
}

std::vector<LineEndpoint> find_line_endpoints(const FilteredPhase& filtered, const PhaseGrid& grid,
                                              std::span<const bool> core_mask) {
  const Lattice::Extent& extent = grid.lattice().extent();
  std::vector<LineEndpoint> result;
  for (std::size_t axis = 0; axis < grid.lattice().steps().size(); ++axis) {
    const Lattice::Step& step = grid.lattice().steps()[axis];
    const Lines lines{filtered, grid, axis, kGapThreshold};
    Lattice::Extent counts;  // Of the sampled lines along each axis.
    for (int a = 0; a < 3; ++a) counts[a] = step.delta[a] ? 1 : (extent[a] - 1) / kLineStride + 1;
    for (std::size_t line = 0; line < counts[0] * counts[1] * counts[2]; ++line) {
      const std::size_t z = line / counts[2] / counts[1], y = line / counts[2] % counts[1];
      std::size_t first = ((z * extent[1] + y) * extent[2] + line % counts[2]) * kLineStride;
      std::size_t last = first + (extent[step.delta[1] + 2 * step.delta[2]] - 1) * step.offset;
      const auto is_endpoint = [&](std::size_t u) {
        return core_mask[u] && filtered.magnitude[u] >= kGapThreshold;
      };
      while (first < last && !is_endpoint(first)) first += step.offset;
      while (first < last && !is_endpoint(last)) last -= step.offset;
      if (!is_endpoint(first)) continue;
      result.push_back({Node(axis), Node(first), lines.measure_side(first, true)});
      result.push_back({Node(axis), Node(last), lines.measure_side(last, false)});
    }
  }
  return result;
}

Csr<Votes> bridge_gaps(Context& context, const FilteredPhase& filtered, const PhaseGrid& grid,
                       const Partition& groups, const Cycles* cycles) {
  const auto batches = context.map_chunks({grid.size(), 1 << 15}, [&](Chunk chunk) {
    std::vector<Bridge> bridges;
    for (std::size_t axis = 0; axis < grid.lattice().steps().size(); ++axis) {
      // Also bridge missing pixels between weak endpoints, or a noisy area would be disconnected.
      for (const Unorm8 threshold : {kGapThreshold, Unorm8{1}}) {
        const Lines lines{filtered, grid, axis, threshold};
        lines.for_each_gap(chunk, [&](std::size_t from, std::size_t to, std::size_t length) {
          const NodePair endpoints{groups.group[from], groups.group[to]};
          if (endpoints.first == endpoints.second) return;
          Votes::Vote vote = lines.estimate_offset(from, to, length);
          vote.offset += cycles[from] - cycles[to];
          if (!bridges.empty() && bridges.back().endpoints == endpoints &&
              bridges.back().vote.offset == vote.offset) {
            bridges.back().vote.gain += vote.gain;
          } else {
            bridges.push_back({endpoints, vote});
          }
        });
      }
    }
    return bridges;
  });
  std::vector<Node> endpoints;
  std::vector<Votes::Vote> votes;
  for (const auto& bridges : batches) {
    context.poll();
    for (const Bridge& bridge : bridges) {
      endpoints.insert(endpoints.end(), {bridge.endpoints.first, bridge.endpoints.second});
      votes.push_back(bridge.vote);
    }
  }
  return build_from_edge_list(context, groups.n_active, endpoints,
                              [&](std::size_t e) { return Votes{{votes[e]}}; });
}

}  // namespace sna::unwrapping
