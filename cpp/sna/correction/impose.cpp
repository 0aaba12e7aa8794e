// Replaces one level of a hierarchy by a label image.
#include <unordered_map>

#include "sna/correction/search.hpp"
#include "sna/correction/steps.hpp"

namespace sna::correction {

CorrectedTree impose_labels(Context& context, const Problem& problem,
                            std::span<const Node> labels) {
  const Node *const old_base = problem.base.data(), *const target = labels.data();
  const auto is_same_fragment = [&](Node u, Node v) {
    return (old_base[u] == old_base[v]) & (target[u] == target[v]);
  };
  DividedBase base{{}, {}, {}, {}, {0, {}}};
  base.assign(context, problem,
              find_connected_components(context, PixelGraph{problem.lattice, target},
                                        is_same_fragment, [&](Node u) { return target[u] == 0; }));

  // Each fragment is a subtree, whose index is its label minus 1.
  Subtrees fragments{std::vector<Node>(base.size() + 1), std::vector<Node>(base.size()), {}};
  std::iota(fragments.index_of_label.begin() + 1, fragments.index_of_label.end(), Node{0});
  std::iota(fragments.labels.begin(), fragments.labels.end(), Node{1});
  fragments.index_of_label[0] = kNoNode;
  std::vector<Node> targets(base.size());
  for (std::size_t u = 0; u < labels.size(); ++u, context.tick()) {
    if (target[u] != 0) targets[base.labels[u] - 1] = target[u];
  }
  const Links links = hierarchy::link_to_largest(context, problem.merges, problem.n_base);
  const std::vector<Edge> edges = find_edges(context, problem, links, base, fragments);

  // Kruskal's algorithm: first inside each label, up to the level, and then between labels.
  const Node level = Node(problem.level_step), top = Node(problem.merges.size() / 2);
  DisjointSets regions(base.size());
  CorrectedTree tree;
  const auto merge = [&](Node first, Node second, Node step) {
    context.tick();
    if (regions.unite(first, second)) tree.add_merge(first + 1, second + 1, step);
  };
  for (const Edge& edge : edges) {
    if (targets[edge.first] != targets[edge.second]) continue;
    merge(edge.first, edge.second, std::min(edge.step, level));
  }
  std::unordered_map<Node, Node> first_fragments;  // A label need not be connected.
  for (Node u = 0; u < base.size(); ++u) {
    merge(first_fragments.try_emplace(targets[u], u).first->second, u, level);
  }
  for (const Edge& edge : edges) {
    merge(edge.first, edge.second, std::clamp(edge.step, level + 1, top + 1));
  }
  std::move(base).move_to(tree);
  return tree;
}

}  // namespace sna::correction
