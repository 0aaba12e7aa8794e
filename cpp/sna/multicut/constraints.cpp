#include "sna/multicut/constraints.hpp"

#include <numeric>
#include <optional>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "sna/graph/components.hpp"

namespace sna::multicut {
namespace {

// The edges of each node, among those with is_included(e).
template <class IsIncluded>
std::vector<std::vector<Node>> list_edges(Context& context, const Problem& problem,
                                          IsIncluded is_included) {
  std::vector<std::vector<Node>> lists(problem.size);
  for (Node e = 0; e < problem.costs.size(); ++e, context.tick()) {
    if (!is_included(e)) continue;
    lists[problem.get_edge(e).first].push_back(e);
    lists[problem.get_edge(e).second].push_back(e);
  }
  return lists;
}

// Returns the edges of a shortest path between the endpoints of `edge`, or nullopt. A path may
// enter v if can_enter(v, for_each_predecessor).
template <class Length, class CanEnter>
std::optional<std::vector<Node>> find_path(Context& context, const Problem& problem,
                                           const std::vector<std::vector<Node>>& lists, Node edge,
                                           Length length, CanEnter can_enter) {
  const auto [source, target] = problem.get_edge(edge);
  const auto get_other = [&](Node e, Node u) {
    return u ^ problem.get_edge(e).first ^ problem.get_edge(e).second;
  };
  std::unordered_map<Node, Node> parent_edges;
  const auto walk_back = [&](Node u, Node e, auto visit) {
    for (; e != kNoNode; e = parent_edges.at(u)) visit(u = get_other(e, u), e);
  };
  using Entry = std::tuple<double, Node, Node>;  // A distance, a node and the edge that reaches it.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  for (queue.emplace(0, source, kNoNode); !queue.empty(); context.tick()) {
    const Entry entry = queue.top();
    const Node u = std::get<1>(entry), parent_edge = std::get<2>(entry);
    queue.pop();
    const auto for_each_predecessor = [&](auto visit) { walk_back(u, parent_edge, visit); };
    if (parent_edges.contains(u) || !can_enter(u, for_each_predecessor)) continue;
    parent_edges[u] = parent_edge;
    if (u == target) {
      std::vector<Node> path;
      for_each_predecessor([&](Node, Node e) { path.push_back(e); });
      return path;
    }
    for (const Node e : lists[u]) queue.emplace(std::get<0>(entry) + length(e), get_other(e, u), e);
  }
  return {};
}

class ConstraintSolver {
 public:
  ConstraintSolver(Context& context, const Problem& problem)
      : context_(context), problem_(problem), group_parents_(problem.size) {
    std::iota(group_parents_.begin(), group_parents_.end(), Node{0});
    class_parents_ = group_parents_;
    for (Node e = 0; e < problem.costs.size(); ++e, context.tick()) {
      if (is_must_link(e)) join_endpoints(e);
    }
  }

  std::vector<Node> find_contradiction() {
    for (Node e = 0; e < problem_.costs.size(); ++e, context_.tick()) {
      if (problem_.costs[e] != -INFINITY) continue;
      const auto [u, v] = problem_.get_edge(e);
      cannot_links_[classes().find(u)].push_back(v);
      cannot_links_[classes().find(v)].push_back(u);
      if (classes().find(u) != classes().find(v)) continue;
      const auto lists = list_edges(context_, problem_, [&](Node i) { return is_must_link(i); });
      std::vector<Node> cycle = *find_path(
          context_, problem_, lists, e, [](Node) { return 1.0; }, [](Node, auto) { return true; });
      cycle.insert(cycle.begin(), e);
      return cycle;
    }
    return {};
  }

  // Returns the first lifted must-link edge that it cannot connect.
  std::vector<Node> connect_lifted_edges() {
    const auto lists =
        list_edges(context_, problem_, [&](Node e) { return e < problem_.first_lifted; });
    double mean_cost = 0;
    for (const double cost : problem_.costs) {
      if (std::isfinite(cost)) mean_cost += std::abs(cost) / double(problem_.costs.size());
    }
    // Every edge has some length, so that the search stays local.
    const auto length = [&](Node e) { return std::max(-problem_.costs[e], 0.0) + mean_cost / 64; };
    for (Node edge = Node(problem_.first_lifted); edge < problem_.costs.size(); ++edge) {
      const Node source = problem_.get_edge(edge).first, target = problem_.get_edge(edge).second;
      if (!is_must_link(edge) || groups().find(source) == groups().find(target)) continue;
      const auto can_enter = [&](Node v, auto for_each_predecessor) {
        const auto entry = cannot_links_.find(classes().find(v));
        if (entry == cannot_links_.end() || entry->first == classes().find(source)) return true;
        bool is_allowed = true;
        for_each_predecessor([&](Node u, Node) {
          for (const Node w : entry->second) is_allowed &= classes().find(w) != classes().find(u);
        });
        return is_allowed;
      };
      const auto path = find_path(context_, problem_, lists, edge, length, can_enter);
      if (!path) return {edge};
      for (const Node e : *path) join_endpoints(e);
    }
    return {};
  }

  Partition make_partition() const {
    return group_linked_nodes(context_, problem_.size,
                              [&](Node u, auto connect) { connect(group_parents_[u]); });
  }

 private:
  // A group is connected by ordinary edges. A class is the groups that lifted must-links join.
  UnionFind groups() { return {group_parents_.data()}; }
  UnionFind classes() { return {class_parents_.data()}; }
  bool is_must_link(Node e) const { return problem_.costs[e] == INFINITY; }

  void join_endpoints(Node e) {
    const auto [u, v] = problem_.get_edge(e);
    if (e < problem_.first_lifted) groups().unite(u, v);
    const Node a = classes().find(u), b = classes().find(v);
    if (!classes().unite(a, b)) return;
    if (const auto absorbed = cannot_links_.extract(std::max(a, b))) {
      std::vector<Node>& nodes = cannot_links_[std::min(a, b)];
      nodes.insert(nodes.end(), absorbed.mapped().begin(), absorbed.mapped().end());
    }
  }

  Context& context_;
  const Problem& problem_;
  std::vector<Node> group_parents_, class_parents_;
  std::unordered_map<Node, std::vector<Node>> cannot_links_;  // The nodes that each class excludes.
};

}  // namespace

MustLinkGroups group_must_links(Context& context, const Problem& problem, bool connect_lifted) {
  ConstraintSolver solver(context, problem);
  std::vector<Node> conflict = solver.find_contradiction();
  if (conflict.empty() && connect_lifted) conflict = solver.connect_lifted_edges();
  return {solver.make_partition(), std::move(conflict)};
}

}  // namespace sna::multicut
