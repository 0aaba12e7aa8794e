// Finds paths between the regions that contain pixels of one set, through the weakest boundaries.
#include <map>

#include "sna/correction/search.hpp"
#include "sna/correction/steps.hpp"

namespace sna::correction {
namespace {

// The regions of the constrained level.
struct Level {
  std::span<const Node> base;
  Buffer<Node> label_map;
  std::vector<Node> sizes;
  std::vector<bool> has_seed;

  Node region(Node pixel) const { return label_map[base[pixel]]; }
};

Level build_level(Context& context, const Problem& problem, const DividedBase& base,
                  const CorrectedTree& tree, const Seeds& seeds) {
  const std::size_t n_merges =
      std::ranges::upper_bound(tree.steps, problem.level_step) - tree.steps.begin();
  const auto links =
      hierarchy::link_to_lowest(context, {tree.merges.data(), 2 * n_merges}, base.size());
  const std::size_t size = base.size() - n_merges + 1;
  Level level{base.labels, hierarchy::compute_label_map({links.data(), links.size()}, n_merges),
              std::vector<Node>(size), std::vector<bool>(size)};
  for (Node label = 1; label <= base.size(); ++label) {
    level.sizes[level.label_map[label]] += base.sizes[label];
  }
  for (const Seed& seed : seeds.list) level.has_seed[level.region(seed.pixel)] = true;
  return level;
}

// Returns the strength in [0, 1] of the boundary between pixels u and v. It uses the rank of the
// merge, because some models have tied heights.
float compute_strength(const Problem& problem, const Links& links, Node u, Node v) {
  const std::size_t step =
      std::clamp(hierarchy::count_merges_to_connect(links, problem.base[u], problem.base[v]),
                 problem.level_step, problem.merges.size() / 2);
  const float n_level_regions = float(problem.n_base - problem.level_step + 1);
  return 1 - std::log(float(problem.n_base - step + 1)) / std::log(n_level_regions);
}

// A path along the image border, the mask or a conflicting set may enclose other pixels.
bool is_next_to_obstacle(const Problem& problem, Seeds& seeds, Node set, Node u) {
  std::size_t n_open = 0;
  PixelGraph{problem.lattice, problem.base.data()}.for_each_arc(
      u, [&](Node v, float) { n_open += !seeds.is_forbidden(set, v); });
  return n_open < 2 * problem.lattice.steps().size();
}

// Grows a tree of paths from the set's smallest region. `targets` has a pixel for each region.
void connect_set(const Problem& problem, const Links& links, const Level& level, Node set,
                 std::map<Node, Node> targets, ShortestPathSearch& search, Seeds& seeds) {
  const auto [smallest, start] = *std::ranges::min_element(
      targets, {}, [&](const auto& entry) { return level.sizes[entry.first]; });
  std::vector<bool> is_connected(level.sizes.size());
  is_connected[smallest] = true;
  targets.erase(smallest);
  search.clear();
  search.add_source(start);

  // Crossing the strongest boundary, or touching an obstacle, costs as much as spanning the image.
  const float max_penalty = float(std::ranges::max(problem.lattice.extent()));
  float obstacle_penalty = 0;  // Of the pixel that was visited last.
  const auto cost = [&](Node u, Node v, float length) {
    if (seeds.is_forbidden(set, v)) return kInfinity;
    const float step_cost = length + obstacle_penalty;
    if (level.region(u) == level.region(v)) return is_connected[level.region(u)] ? 0 : step_cost;
    return step_cost + max_penalty * compute_strength(problem, links, u, v);
  };
  search.run(cost, [&, max_size = level.sizes[smallest]](Node u) {
    const Node region = level.region(u);
    const bool is_penalized = !is_connected[region] && is_next_to_obstacle(problem, seeds, set, u);
    obstacle_penalty = is_penalized ? max_penalty : 0;
    if (!targets.erase(region)) return true;
    is_connected[region] = true;
    for (Node v = search.predecessor(u), next; v != kNoNode; v = next) {
      next = search.predecessor(v);
      const Node crossed = level.region(v);
      if (is_connected[crossed]) continue;
      const Node index = seeds.index_of_pixel[v];
      if (index != kNoNode && !seeds.sets.try_unite(set, seeds.list[index].set)) {
        throw NoPath{start, u, set};
      }
      // A small region on the path is absorbed. A large or seeded one loses only the path pixels.
      seeds.add({v, set, level.has_seed[crossed] || level.sizes[crossed] > max_size});
      search.add_source(v);
    }
    search.add_source(u);
    return !targets.empty();
  });
  if (!targets.empty()) throw NoPath{start, targets.begin()->second, set};
}

}  // namespace

bool connect_sets(Context& context, const Problem& problem, const Links& links,
                  const DividedBase& base, const CorrectedTree& tree,
                  std::vector<Node> priority_sets, Seeds& seeds) {
  const Level level = build_level(context, problem, base, tree, seeds);
  std::vector<std::map<Node, Node>> regions(problem.n_sets);
  for (const Seed& seed : seeds.list) {
    context.tick();
    regions[seeds.sets.find(seed.set)].try_emplace(level.region(seed.pixel), seed.pixel);
  }
  std::optional<ShortestPathSearch> search;
  for (Node set = 0; set < problem.n_sets; ++set) priority_sets.push_back(set);
  for (const Node set : priority_sets) {
    if (regions[set].size() < 2) continue;
    if (!search) search.emplace(context, PixelGraph{problem.lattice, problem.base.data()});
    connect_set(problem, links, level, set, std::exchange(regions[set], {}), *search, seeds);
  }
  return search.has_value();
}

}  // namespace sna::correction
