// Divides the base regions that contain conflicting seeds or path pixels.
#include "sna/correction/search.hpp"
#include "sna/correction/steps.hpp"

namespace sna::correction {
namespace {

// Gives each pixel of a conflicting region the marker of the geodesically nearest seed. An arc
// costs its length plus its pixel distance over the mean one, so a flat region is split midway.
void propagate_markers(Context& context, const Problem& problem, const Seeds& seeds,
                       const std::vector<bool>& has_conflict, Buffer<Node>& markers) {
  const Node* const labels = problem.base.data();
  const PixelGraph graph{problem.lattice, labels};
  double total = 0, count = 0;
  for (Node u = 0; u < graph.size(); ++u, context.tick()) {
    if (!has_conflict[labels[u]]) continue;
    graph.for_each_arc(u, [&](Node v, float) {
      if (v < u && labels[v] == labels[u]) total += problem.pixel_distance(u, v), ++count;
    });
  }
  ShortestPathSearch search(context, graph);
  for (const Seed& seed : seeds.list) {
    if (!seed.is_path_pixel && has_conflict[labels[seed.pixel]]) search.add_source(seed.pixel);
  }
  const auto cost = [&](Node u, Node v, float length) {
    if (labels[v] != labels[u] || seeds.index_of_pixel[v] != kNoNode) return kInfinity;
    return length + (total > 0 ? float(problem.pixel_distance(u, v) / total * count) : 0);
  };
  search.run(cost, [&](Node u) {
    if (const Node source = search.predecessor(u); source != kNoNode) markers[u] = markers[source];
    return true;
  });
}

Partition find_fragments(Context& context, const Problem& problem, const Seeds& seeds,
                         const std::vector<bool>& has_conflict) {
  const Node* const labels = problem.base.data();
  ConstraintSets sets = seeds.sets;
  Buffer<Node> markers(context, problem.base.size(), kNoNode);
  bool needs_propagation = false;
  for (const Seed& seed : seeds.list) {
    if (!seed.is_path_pixel && !has_conflict[labels[seed.pixel]]) continue;
    markers[seed.pixel] = 2 * sets.find(seed.set) + seed.is_path_pixel;
    needs_propagation |= !seed.is_path_pixel;
  }
  if (needs_propagation) propagate_markers(context, problem, seeds, has_conflict, markers);
  const auto is_same_fragment = [&](Node u, Node v) {
    return (labels[u] == labels[v]) & (markers[u] == markers[v]);
  };
  return find_connected_components(context, PixelGraph{problem.lattice, labels}, is_same_fragment,
                                   [&](Node u) { return labels[u] == 0; });
}

}  // namespace

void DividedBase::assign(Context& context, const Problem& problem,
                         std::optional<Partition> fragments) {
  const Node count = fragments ? fragments->n_active : problem.n_base;
  labels = problem.base;
  if (fragments) {
    storage = std::move(fragments->group);
    context.for_each({storage.size(), 1 << 16},
                     [&](std::size_t u) { storage[u] = storage[u] < count ? storage[u] + 1 : 0; });
    labels = {storage.data(), storage.size()};
  }
  original_labels.resize(count + 1);
  sizes.resize(count + 1);
  for (std::size_t begin = 0, end = 0; begin < labels.size(); begin = end, context.tick()) {
    const Node label = labels[begin];
    while (end < labels.size() && labels[end] == label) ++end;
    original_labels[label] = problem.base[begin];
    sizes[label] += Node(end - begin);
  }
}

std::optional<DividedBase> divide_regions(Context& context, const Problem& problem,
                                          const Seeds& seeds) {
  DividedBase base{{}, {}, {}, {}, seeds.sets};
  std::vector<Node> first_set(problem.n_base + 1, kNoNode);
  std::vector<bool> has_conflict(problem.n_base + 1);
  bool needs_division = false;
  for (const Seed& seed : seeds.list) {
    context.tick();
    const Node label = problem.base[seed.pixel];
    if (!seed.is_path_pixel) {
      if (first_set[label] == kNoNode) first_set[label] = seed.set;
      if (!base.sets.try_unite(first_set[label], seed.set)) has_conflict[label] = true;
    }
    needs_division |= seed.is_path_pixel || has_conflict[label];
  }

  std::optional<Partition> fragments;
  if (needs_division) {
    if (!problem.pixel_distance) return {};
    fragments = find_fragments(context, problem, seeds, has_conflict);
  }
  base.assign(context, problem, std::move(fragments));
  std::vector<bool> is_used(problem.n_base + 1);
  for (const Node label : base.original_labels) is_used[label] = true;
  if (std::ranges::count(is_used, false)) throw std::invalid_argument("a base label is unused");
  return base;
}

}  // namespace sna::correction
