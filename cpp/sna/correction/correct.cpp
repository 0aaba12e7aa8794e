#include "sna/correction/steps.hpp"

namespace sna::correction {

void Seeds::add(Seed seed) {
  Node& index = index_of_pixel[seed.pixel];
  if (index == kNoNode) {
    index = Node(list.size());
    list.push_back(seed);
  } else if (const Node other = list[index].set; !sets.try_unite(other, seed.set)) {
    throw Contradiction{seed.pixel, sets.find_conflict(other, seed.set)};
  }
}

namespace {

std::optional<CorrectedTree> try_correction(Context& context, const Problem& problem,
                                            const Links& links,
                                            const std::vector<Node>& priority_sets) {
  Seeds seeds{{}, {context, problem.base.size(), kNoNode}, {problem.n_sets, problem.cannot_links}};
  for (std::size_t i = 0; i < problem.must_links.size(); i += 2, context.tick()) {
    const Node pixel = problem.must_links[i], set = problem.must_links[i + 1];
    if (problem.base[pixel] == 0) throw std::invalid_argument("must_links has a masked pixel");
    seeds.add({pixel, set, false});
  }

  // Each iteration but the last adds a seed or unites two sets, so the loop terminates.
  for (;;) {
    std::optional<DividedBase> base = divide_regions(context, problem, seeds);
    if (!base) return {};
    CorrectedTree tree;
    for (const Merge& merge : replay_merges(context, problem, links, seeds, *base)) {
      tree.add_merge(merge.first, merge.second, merge.step);
    }
    if (connect_sets(context, problem, links, *base, tree, priority_sets, seeds)) continue;
    std::move(*base).move_to(tree);
    return tree;
  }
}

}  // namespace

std::optional<CorrectedTree> correct_tree(Context& context, const Problem& problem) {
  const Links links = hierarchy::link_to_largest(context, problem.merges, problem.n_base);
  // One set's path may block another's. Finding disjoint paths is NP-hard, so try a few orders.
  constexpr std::size_t kMaxRetries = 4;
  for (std::vector<Node> priority_sets;;) {
    try {
      return try_correction(context, problem, links, priority_sets);
    } catch (const NoPath& error) {
      const bool was_first = !priority_sets.empty() && priority_sets[0] == error.set;
      if (was_first || priority_sets.size() == kMaxRetries) throw;
      priority_sets.insert(priority_sets.begin(), error.set);
    }
  }
}

}  // namespace sna::correction
