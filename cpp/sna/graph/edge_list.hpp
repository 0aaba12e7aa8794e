// Construction of a CSR graph from an edge list.
#pragma once

#include <vector>

#include "sna/graph/components.hpp"
#include "sna/graph/contract.hpp"

namespace sna {

// Edge e connects endpoints[2e] and endpoints[2e + 1], both below `size`. Self-loops are dropped
// and duplicate edges are summed. Directed edge_data(e) is that of the arc from the first endpoint.
template <class GetEdgeData>
auto build_from_edge_list(Context& context, Node size, std::span<const Node> endpoints,
                          GetEdgeData edge_data) {
  check_arc_count(endpoints.size());
  Csr<decltype(edge_data(std::size_t{}))> graph;
  graph.rows = decltype(graph.rows)(size);
  graph.arcs = decltype(graph.arcs)(endpoints.size());
  auto* const rows = graph.rows.data();
  auto* const arcs = graph.arcs.data();

  // Each job fills the rows of one node range in list order, so the ranges do not affect the
  // result. It skips the chunks of the list that contain none of its nodes.
  const Chunks chunks{endpoints.size() / 2, 1 << 12};
  const auto node_ranges = context.map_chunks(chunks, [&](Chunk chunk) {
    Node low = kNoNode, high = 0;
    for (std::size_t i = 2 * chunk.begin; i < 2 * chunk.end; ++i) {
      low = std::min(low, endpoints[i]);
      high = std::max(high, endpoints[i]);
    }
    return NodePair{low, high};
  });
  constexpr unsigned kMaxJobs = 8;  // Each needs memory for every node, and may read every edge.
  const std::size_t n_jobs = std::min<std::size_t>(std::min(context.thread_count(), kMaxJobs),
                                                   1 + endpoints.size() / 50'000);
  const auto first_node = [&](std::size_t job) { return Node(size * job / n_jobs); };
  const auto for_each_job_arc = [&](std::size_t job, Context& job_context, auto visit) {
    const Node begin = first_node(job), end = first_node(job + 1);
    job_context.for_each_chunk(chunks, [&, begin, end](Chunk chunk) {
      if (node_ranges[chunk.index].second < begin || node_ranges[chunk.index].first >= end) return;
      for (std::size_t e = chunk.begin; e < chunk.end; ++e) {
        const Node u = endpoints[2 * e], v = endpoints[2 * e + 1];
        if (u == v) continue;
        if (u - begin < end - begin) visit(u, v, e);
        if (v - begin < end - begin) visit(v, u, e);
      }
    });
  };

  std::vector<std::uint32_t> starts(n_jobs + 1);
  context.for_each_job(n_jobs, [&](std::size_t job, Context& job_context) {
    job_context.for_each({first_node(job + 1) - first_node(job), 1 << 16},
                         [begin = rows + first_node(job)](std::size_t i) { begin[i] = {0, 0}; });
    std::size_t count = 0;
    for_each_job_arc(job, job_context, [&](Node u, Node, std::size_t) { ++rows[u].end, ++count; });
    starts[job + 1] = std::uint32_t(count);
  });
  for (std::size_t job = 0; job < n_jobs; ++job) starts[job + 1] += starts[job];
  graph.arcs_used = starts.back();

  std::atomic<bool> has_duplicates{false};
  context.for_each_job(n_jobs, [&](std::size_t job, Context& job_context) {
    const Node begin = first_node(job), end = first_node(job + 1);
    std::uint32_t start = starts[job];
    job_context.for_each({end - begin, 1 << 16}, [&](std::size_t i) {
      start += std::exchange(rows[begin + i], {start, start}).end;
    });
    for_each_job_arc(job, job_context, [&](Node u, Node v, std::size_t e) {
      auto value = edge_data(e);
      if constexpr (DirectedEdgeData<decltype(value)>) {
        if (u != endpoints[2 * e]) value = value.reversed();
      }
      arcs[rows[u].end++] = {v, value};
    });
    Buffer<Node> sources(job_context, size, kNoNode);
    bool found = false;
    job_context.for_each({end - begin, make_row_chunks(graph).grain}, [&](std::size_t i) {
      const Node u = begin + Node(i);
      graph.for_each_arc(u,
                         [&](Node v, const auto&) { found |= std::exchange(sources[v], u) == u; });
    });
    if (found) has_duplicates = true;
  });
  if (has_duplicates) return contract(context, graph, make_singletons(context, size));
  return graph;
}

}  // namespace sna
