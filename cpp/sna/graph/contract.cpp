#include "sna/graph/contract.hpp"

namespace sna {

Members::Members(Context& context, const Partition& partition)
    : first_(partition.n_active), next_(partition.size()) {
  const Node* const group = partition.group.data();
  const Node n_active = partition.n_active;
  const Chunks chunks = make_coarse_chunks(partition.size());

  // A chunk owns the groups whose first node it contains: [group_ends[index - 1],
  // group_ends[index]).
  auto group_ends = context.map_chunks(chunks, [&](Chunk chunk) {
    Node end = 0;
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
      end = std::max(end, (group[u] + 1) & -Node(group[u] < n_active));
    }
    return end;
  });
  for (std::size_t index = 1; index < group_ends.size(); ++index) {
    group_ends[index] = std::max(group_ends[index], group_ends[index - 1]);
  }

  // Members of groups owned by earlier chunks are chained into runs, and spliced in serially.
  struct Run {
    Node first, last;
  };
  const auto runs_by_chunk = context.map_chunks(chunks, [&](Chunk chunk) {
    const Node first_owned = chunk.index ? group_ends[chunk.index - 1] : 0;
    std::fill(first_.data() + first_owned, first_.data() + group_ends[chunk.index], kNoNode);
    std::vector<Run> runs;
    Node discarded = kNoNode;
    for (Node u = Node(chunk.end); u-- > chunk.begin;) {
      if (group[u] >= first_owned) {
        next_[u] = std::exchange(*(group[u] < n_active ? first_.data() + group[u] : &discarded), u);
      } else if (!runs.empty() && group[runs.back().first] == group[u]) {
        next_[u] = std::exchange(runs.back().first, u);
      } else {
        runs.push_back({u, u});
      }
    }
    return runs;
  });
  for (const auto& runs : runs_by_chunk) {
    context.poll();
    for (const Run run : runs) next_[run.last] = std::exchange(first_[group[run.first]], run.first);
  }
}

}  // namespace sna
