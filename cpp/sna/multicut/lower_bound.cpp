// No cut is below the sum of the negative costs. In a cycle with exactly one repulsive edge, every
// multicut also leaves that edge uncut or cuts an attractive one. So each unit of flow around such
// cycles, within the magnitudes of the costs, raises the bound by one. Short cycles are packed
// first.
#include "sna/multicut/lower_bound.hpp"

#include "sna/graph/components.hpp"

namespace sna::multicut {
namespace {

class CyclePacker {
 public:
  CyclePacker(Context& context, const Problem& problem)
      : context_(context),
        problem_(problem),
        nodes_(problem.size),
        capacities_(problem.costs.size()) {
    const auto for_each_attractive_arc = [&](auto visit) {
      for (Node e = 0; e < capacities_.size(); ++e, context.tick()) {
        const auto [u, v] = problem.get_edge(e);
        if (problem.costs[e] > 0 && u != v) visit(u, v, e), visit(v, u, e);
      }
    };
    for (Node e = 0; e < capacities_.size(); ++e) capacities_[e] = std::abs(problem.costs[e]);
    for_each_attractive_arc([&](Node u, Node, Node) { ++nodes_[u].end; });
    Node count = 0;
    for (NodeState& node : nodes_) {
      node.begin = count;
      count += std::exchange(node.end, count);
    }
    arcs_.resize(count);
    for_each_attractive_arc([&](Node u, Node v, Node e) { arcs_[nodes_[u].end++] = {v, e}; });
  }

  // Packs cycles of the repulsive `edge` with up to `max_length` attractive edges. Returns whether
  // a longer cycle may exist.
  bool pack_cycles(Node edge, Node max_length) {
    const auto [u, v] = problem_.get_edge(edge);
    while (capacities_[edge] > 0 && nodes_[u].component == nodes_[v].component) {
      path_.assign(1, edge);
      if (!find_path(u, v, max_length)) return true;
      double flow = INFINITY;
      for (const Node e : path_) flow = std::min(flow, capacities_[e]);
      if (flow == INFINITY) return false;
      for (const Node e : path_) capacities_[e] -= flow;
      total_flow_ += flow;
    }
    return false;
  }

  // Recomputes the components of the attractive edges that are not saturated.
  void update_components() {
    const Partition components =
        group_linked_nodes(context_, problem_.size, [&](Node u, auto connect) {
          for (Node i = nodes_[u].begin; i < nodes_[u].end; ++i) {
            connect(
                select_if((arcs_[i].to < u) & (capacities_[arcs_[i].edge] > 0), arcs_[i].to, u));
          }
        });
    for (Node u = 0; u < problem_.size; ++u) nodes_[u].component = components.group[u];
    component_count_ = components.n_groups;
  }

  double total_flow() const { return total_flow_; }
  std::size_t visit_count() const { return visit_count_; }

 private:
  struct Arc {
    Node to, edge;
  };
  struct NodeState {
    Node begin = 0, end = 0;  // Its attractive arcs. Saturated ones are removed when they are seen.
    Node component = 0;       // Nodes of different components have no path between them.
    Node parent_edge = kNoNode;
    std::uint64_t mark = 0;  // Twice the number of the search that reached it, plus its side.
  };

  void append_path(Node u) {
    for (Node e; (e = nodes_[u].parent_edge) != kNoNode;) {
      path_.push_back(e);
      u ^= problem_.get_edge(e).first ^ problem_.get_edge(e).second;
    }
  }

  // A bidirectional breadth-first search, which appends a shortest path to `path_`. A side that has
  // no more neighbors becomes a new component.
  bool find_path(Node source, Node target, Node max_length) {
    const std::uint64_t mark = 2 * ++search_count_;
    std::size_t heads[2] = {0, 0}, arc_counts[2] = {0, 0};
    const auto reach = [&](int side, Node u, Node edge) {
      nodes_[u].mark = mark + side;
      nodes_[u].parent_edge = edge;
      queues_[side].push_back(u);
      arc_counts[side] += nodes_[u].end - nodes_[u].begin;
    };
    for (const int side : {0, 1}) {
      queues_[side].clear();
      reach(side, side ? target : source, kNoNode);
    }
    for (Node length = 1; length <= max_length; ++length) {
      const int side = arc_counts[1] < arc_counts[0];
      std::vector<Node>& queue = queues_[side];
      visit_count_ += std::exchange(arc_counts[side], 0);
      for (const std::size_t end = queue.size(); heads[side] < end; context_.tick()) {
        const Node u = queue[heads[side]++];
        for (Node i = nodes_[u].begin; i < nodes_[u].end;) {
          const auto [v, edge] = arcs_[i];
          if (capacities_[edge] == 0) {
            arcs_[i] = arcs_[--nodes_[u].end];
            continue;
          }
          if (nodes_[v].mark == mark + 1 - side) {
            path_.push_back(edge);
            append_path(u);
            append_path(v);
            return true;
          }
          if (nodes_[v].mark < mark) reach(side, v, edge);
          ++i;
        }
      }
      if (heads[side] < queue.size()) continue;
      ++component_count_;
      for (const Node u : queue) nodes_[u].component = component_count_;
      break;
    }
    return false;
  }

  Context& context_;
  const Problem& problem_;
  std::vector<NodeState> nodes_;
  std::vector<Arc> arcs_;
  std::vector<double> capacities_;
  std::vector<Node> path_, queues_[2];
  std::uint64_t search_count_ = 0;
  Node component_count_ = 0;
  std::size_t visit_count_ = 0;
  double total_flow_ = 0;
};

// Long cycles add little to the bound, so the searches stop after this many arc visits.
constexpr std::size_t kMinVisits = 10'000'000, kVisitsPerEdge = 200;

}  // namespace

double compute_lower_bound(Context& context, const Problem& problem) {
  CyclePacker packer(context, problem);
  std::vector<Node> edges;
  double negative_sum = 0;
  for (Node e = 0; e < problem.costs.size(); ++e, context.tick()) {
    if (!(problem.costs[e] < 0) || problem.get_edge(e).first == problem.get_edge(e).second)
      continue;
    edges.push_back(e);
    if (std::isfinite(problem.costs[e])) negative_sum += problem.costs[e];
  }
  const std::size_t max_visits = kMinVisits + kVisitsPerEdge * problem.costs.size();
  const double edge_count = double(edges.size());
  for (Node length = 2; !edges.empty(); length += 1 + length / 4) {
    packer.update_components();
    std::erase_if(edges, [&](Node e) {
      context.tick();
      return packer.visit_count() > max_visits || !packer.pack_cycles(e, length);
    });
    context.report_progress(1 - double(edges.size()) / edge_count);
  }
  return negative_sum + packer.total_flow();
}

}  // namespace sna::multicut
