#include "sna/measurements/outlines.hpp"

#include <numeric>

namespace sna::measurements {
namespace {

// Returns the index of the first run of each run's 4-connected component in its slice.
std::vector<std::size_t> find_run_components(Runs runs) {
  std::vector<std::size_t> parents(runs.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto find_root = [&](std::size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  for (std::size_t upper = 0, lower = 0; lower < runs.size();) {
    const Run a = runs[upper], b = runs[lower];
    if (a.z == b.z && a.y + 1 == b.y && a.begin < b.end && b.begin < a.end) {
      const auto [root, other] = std::minmax({find_root(upper), find_root(lower)});
      parents[other] = root;
    }
    ++(std::array{a.z, a.y + 1, a.end} < std::array{b.z, b.y, b.end} ? upper : lower);
  }
  for (std::size_t i = 0; i < runs.size(); ++i) parents[i] = find_root(i);
  return parents;
}

// Edge 2i is the left side of run i, and is directed up. Edge 2i + 1 is its right side, directed
// down.
bool is_right_edge(std::size_t edge) { return edge % 2; }

std::int32_t get_edge_x(Runs runs, std::size_t edge) {
  return is_right_edge(edge) ? runs[edge / 2].end : runs[edge / 2].begin;
}

// Returns the edge that follows each edge of a component along its ring.
std::vector<std::size_t> link_edges(Runs runs) {
  std::vector<std::size_t> successors(2 * runs.size()), edges;
  // Where pixels touch diagonally, a left edge sorts first. That separates the two background
  // pixels, which belong to different rings because the component is 4-connected.
  const auto get_key = [&](std::size_t edge) {
    return std::pair(get_edge_x(runs, edge), is_right_edge(edge));
  };
  // Consecutive pairs of the edges that end on a horizontal grid line are joined along that line.
  for (std::size_t upper = 0, lower = 0, end = 0; upper < successors.size();) {
    while (end < successors.size() && runs[end / 2].y == runs[lower / 2].y) end += 2;
    edges.clear();
    for (std::size_t a = upper, b = lower; a < lower || b < end;) {
      edges.push_back(b == end || (a < lower && get_key(a) < get_key(b)) ? a++ : b++);
    }
    for (std::size_t i = 0; i < edges.size(); i += 2) {
      const bool is_incoming = is_right_edge(edges[i]) == (edges[i] < lower);
      successors[edges[i + !is_incoming]] = edges[i + is_incoming];
    }
    upper = lower;
    lower = end;
  }
  return successors;
}

void trace_component(Runs runs, std::int64_t object, Outlines& outlines) {
  const auto successors = link_edges(runs);
  std::vector<bool> is_visited(successors.size());
  for (std::size_t first = 0; first < successors.size(); ++first) {
    if (is_visited[first]) continue;
    Ring& ring = outlines.rings.emplace_back(Ring{object, runs[0].z, first > 0, 0});
    for (std::size_t edge = first; !is_visited[edge]; edge = successors[edge]) {
      is_visited[edge] = true;
      const std::int32_t x = get_edge_x(runs, edge), next_x = get_edge_x(runs, successors[edge]);
      if (x == next_x) continue;
      const std::int32_t y = runs[edge / 2].y + is_right_edge(edge);
      outlines.vertices.insert(outlines.vertices.end(), {{x, y}, {next_x, y}});
      ring.vertex_count += 2;
    }
  }
}

void trace_object(Runs runs, std::int64_t object, Outlines& outlines) {
  const auto components = find_run_components(runs);
  std::vector<std::size_t> order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return components[i]; });
  std::vector<Run> component;
  for (std::size_t i = 0; i < order.size(); ++i) {
    component.push_back(runs[order[i]]);
    if (i + 1 < order.size() && components[order[i + 1]] == components[order[i]]) continue;
    trace_component(component, object, outlines);
    component.clear();
  }
}

}  // namespace

Outlines trace_outlines(Context& context, Objects objects) {
  const auto parts = context.map_chunks(objects.split(), [&](Chunk chunk) {
    Outlines part;
    for (std::size_t i = chunk.begin; i < chunk.end; ++i) trace_object(objects[i], i, part);
    return part;
  });
  Outlines outlines;
  for (const Outlines& part : parts) {
    outlines.rings.insert(outlines.rings.end(), part.rings.begin(), part.rings.end());
    outlines.vertices.insert(outlines.vertices.end(), part.vertices.begin(), part.vertices.end());
  }
  return outlines;
}

}  // namespace sna::measurements
