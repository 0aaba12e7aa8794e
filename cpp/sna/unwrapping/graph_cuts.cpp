#include "sna/unwrapping/graph_cuts.hpp"

#include <cmath>
#include <map>

#include "sna/unwrapping/maxflow.hpp"
#include "sna/unwrapping/tuning.hpp"

namespace sna::unwrapping {
namespace {

constexpr int kMaxCuts = 12;

// Scales gains to integer capacities. No gain exceeds the pixel count, so sums fit in 63 bits.
constexpr double kCapacityScale = 0x1p28;

// Maps each jump size that would give some edge its best offset to the total possible gain.
std::map<Cycles, double> find_candidate_jumps(const VoteEdgeList& edges, const Cycles* cycles) {
  std::map<Cycles, double> candidates;
  for (std::size_t e = 0; e < edges.endpoints.size(); ++e) {
    const Cycles offset = cycles[edges.endpoints[e].second] - cycles[edges.endpoints[e].first];
    const Votes& votes = edges.votes[e];
    if (votes.best_offset() == offset) continue;
    candidates[std::abs(votes.best_offset() - offset)] += votes.votes[0].gain - votes.gain(offset);
  }
  return candidates;
}

// Adds `jump` to the best set of nodes. Returns the gain.
double apply_best_jump(Context& context, const VoteEdgeList& edges, MaxFlow& flow, Node size,
                       Cycles jump, Cycles* cycles) {
  for (Node u = 0; u < size; ++u) flow.terminal(u) = 0;
  // The loss of edge e if only its first node jumps, and if only its second does.
  const auto compute_losses = [&](std::size_t e) {
    const Cycles offset = cycles[edges.endpoints[e].second] - cycles[edges.endpoints[e].first];
    const Votes& votes = edges.votes[e];
    const double current_gain = votes.gain(offset);
    return std::pair{current_gain - votes.gain(offset - jump),
                     current_gain - votes.gain(offset + jump)};
  };
  for (std::size_t e = 0; e < edges.endpoints.size(); ++e, context.tick()) {
    const auto [first_loss, second_loss] = compute_losses(e);
    auto first = MaxFlow::Capacity(first_loss * kCapacityScale);
    auto second = MaxFlow::Capacity(second_loss * kCapacityScale);
    // Submodularity requires first + second >= 0. Overestimating the larger loss keeps moves safe.
    if (first + second < 0) (first < second ? second : first) = -std::min(first, second);
    const auto unary =
        std::max<MaxFlow::Capacity>(-first, 0) - std::max<MaxFlow::Capacity>(-second, 0);
    flow.terminal(edges.endpoints[e].first) += unary;
    flow.terminal(edges.endpoints[e].second) -= unary;
    flow.set_edge(e, first + unary, second - unary);
  }
  if (!flow.run(context)) return 0;
  double gain = 0;
  for (std::size_t e = 0; e < edges.endpoints.size(); ++e) {
    const bool first = flow.is_on_source_side(edges.endpoints[e].first);
    if (first == flow.is_on_source_side(edges.endpoints[e].second)) continue;
    gain -= first ? compute_losses(e).first : compute_losses(e).second;
  }
  if (gain <= 0) return 0;
  for (Node u = 0; u < size; ++u) cycles[u] += jump * flow.is_on_source_side(u);
  return gain;
}

}  // namespace

void refine_by_graph_cuts(Context& context, const VoteEdgeList& edges, Node size, Cycles* cycles) {
  MaxFlow flow(size, edges.endpoints,
               std::size_t(tuning::kCutBudget * double(edges.endpoints.size())));
  std::vector<Cycles> failed_jumps;
  for (int cut = 0; cut < kMaxCuts && !flow.is_budget_exhausted(); ++cut) {
    auto candidates = find_candidate_jumps(edges, cycles);
    for (const Cycles jump : failed_jumps) candidates.erase(jump);
    if (candidates.empty()) return;
    const Cycles jump =
        std::ranges::max_element(candidates, {}, [](auto entry) { return entry.second; })->first;
    if (apply_best_jump(context, edges, flow, size, jump, cycles) == 0)
      failed_jumps.push_back(jump);
  }
}

}  // namespace sna::unwrapping
