#include "sna/segmentation/appearance/contours.hpp"

#include "sna/graph/local_search.hpp"

namespace sna::segmentation::appearance {
namespace {

// The cost of a pixel whose neighbors are all in the other region. A full color mismatch costs 1.
constexpr float kSmoothness = 1.25f;
// Smoothness has less weight at a very clear edge, where it would only shrink small objects.
constexpr float kMaxSmoothnessRelief = 0.8f;
// Color has less weight if two superpixels differ little relative to their gradients and the noise.
constexpr float kStrengthWeight = 8, kNoiseWeight = 30, kScaleFloor = 1;

// A bit set over the 3 x 3 x 3 neighborhood of a pixel, in memory order.
using Cells = std::uint32_t;
constexpr int kCells = 27, kCenter = 13;

template <class Visit>
void for_each_cell(Cells cells, Visit visit) {
  for (; cells; cells &= cells - 1) visit(std::countr_zero(cells));
}

// The lattice as a graph in which each pixel is adjacent to its 3 x 3 x 3 neighborhood.
class CubeGraph {
 public:
  explicit CubeGraph(const Lattice& lattice) : extent_(lattice.extent()), size_(lattice.size()) {
    for (int cell = 0; cell < kCells; ++cell) {
      const int delta[] = {cell / 9 - 1, cell / 3 % 3 - 1, cell % 3 - 1};
      offsets_[cell] = Node((delta[0] * extent_[1] + delta[1]) * extent_[2] + delta[2]);
      for (int axis = 0; axis < 3; ++axis) {
        if (delta[axis]) sides_[axis][delta[axis] > 0] |= 1u << cell;
      }
      for (const Lattice::Step& step : lattice.steps()) {
        const auto [z, y, x] = step.delta;
        if (std::max({std::abs(delta[0] + z), std::abs(delta[1] + y), std::abs(delta[2] + x)}) > 1)
          continue;
        const int other = cell + 9 * z + 3 * y + x;
        adjacent_[cell] |= 1u << other;
        adjacent_[other] |= 1u << cell;
      }
    }
  }

  Node size() const { return size_; }
  std::size_t n_arcs() const { return 0; }
  Node pixel(Node u, int cell) const { return u + offsets_[cell]; }
  Cells neighbors() const { return adjacent_[kCenter]; }

  // Returns the cells around u that are inside the image.
  Cells get_cells(Node u) const {
    const Node width = Node(extent_[2]), height = Node(extent_[1]), row = u / width;
    const Node position[] = {row / height, row % height, u % width};
    Cells cells = ((1u << kCells) - 1) ^ (1u << kCenter);
    for (int axis = 0; axis < 3; ++axis) {
      if (position[axis] == 0) cells &= ~sides_[axis][0];
      if (position[axis] + 1 == extent_[axis]) cells &= ~sides_[axis][1];
    }
    return cells;
  }

  template <class Visit>
  void for_each_arc(Node u, Visit visit) const {
    for_each_cell(get_cells(u), [&](int cell) { visit(pixel(u, cell), cell); });
  }

  // Returns the cells that are connected to `reached` through `allowed`.
  Cells flood_fill(Cells reached, Cells allowed) const {
    for (Cells front = reached; front;) {
      Cells next = 0;
      for_each_cell(front, [&](int cell) { next |= adjacent_[cell]; });
      reached |= front = next & allowed & ~reached;
    }
    return reached;
  }

 private:
  Lattice::Extent extent_;
  Node size_, offsets_[kCells];
  Cells adjacent_[kCells] = {}, sides_[3][2] = {};
};

struct PixelMover {
  const CubeGraph& cube;
  const ColorSource& source;
  std::span<const RegionFeatures> features;
  std::span<const Node> region_lookup;
  float min_scale, min_squared_step;
  double* excess_area;  // The number of pixels that each region may lose.
  Node* base;
  std::vector<float> scratch;
  Node target = 0;

  Node region(Node u) const { return region_lookup[base[u]]; }

  template <class Test>
  Cells select_cells(Node u, Cells cells, Test test) const {
    Cells selected = 0;
    for_each_cell(cells, [&](int cell) { selected |= Cells(test(cube.pixel(u, cell))) << cell; });
    return selected;
  }

  bool find_move(Node u) {
    const Node current = region(u);
    const Cells in_bounds = cube.get_cells(u), adjacent = in_bounds & cube.neighbors();
    const Cells other_region =
        select_cells(u, adjacent, [&](Node v) { return (region(v) != current) & (base[v] != 0); });
    if (!other_region || !base[u] || excess_area[current] < 1) return false;

    FeatureVector color{};
    source.read(u, 1, {color.data(), 1, source.n_axes()}, scratch.data());
    const auto compute_support = [&](Node label) {
      const int count =
          std::popcount(select_cells(u, in_bounds, [&](Node v) { return region(v) == label; }));
      return kSmoothness * float(count) / float(std::popcount(in_bounds));
    };
    const RegionFeatures& from = features[base[u] - 1];
    const float current_error = compute_color_error(color, from.mean);
    const float current_support = compute_support(current);
    float best_gain = 0;
    for_each_cell(other_region, [&](int cell) {
      const Node superpixel = base[cube.pixel(u, cell)];
      const RegionFeatures& to = features[superpixel - 1];
      const float strength = std::min(from.boundary_strength, to.boundary_strength);
      const float squared_step = compute_color_error(from.mean, to.mean);
      if (squared_step < min_squared_step) return;
      const float scale = squared_step + kStrengthWeight * strength * strength + min_scale;
      const float color_gain = (current_error - compute_color_error(color, to.mean)) / scale;
      const float clarity = squared_step / scale, squared_clarity = clarity * clarity;
      const float support_weight = 1 - kMaxSmoothnessRelief * squared_clarity * squared_clarity;
      const float gain =
          std::clamp(color_gain, -1.f, 1.f) +
          support_weight * (compute_support(region_lookup[superpixel]) - current_support);
      if (gain > best_gain) best_gain = gain, target = superpixel;
    });
    return best_gain > 0 && is_removable(u, in_bounds);
  }

  // Whether u's superpixel stays connected without u, and adjacent to each superpixel that it
  // touches at u, except for those of the target's region.
  bool is_removable(Node u, Cells in_bounds) const {
    const auto select_superpixel = [&](Node superpixel) {
      return select_cells(u, in_bounds, [&](Node v) { return base[v] == superpixel; });
    };
    const Cells current = select_superpixel(base[u]), adjacent = current & cube.neighbors();
    if (!adjacent) return false;
    const Cells connected = cube.flood_fill(adjacent & -adjacent, current);
    bool is_safe = (adjacent & ~connected) == 0;
    for_each_cell(in_bounds & cube.neighbors() & ~current, [&](int cell) {
      const Node superpixel = base[cube.pixel(u, cell)];
      if (!is_safe || !superpixel || region_lookup[superpixel] == region_lookup[target]) return;
      is_safe = cube.flood_fill(connected, select_superpixel(superpixel)) != connected;
    });
    return is_safe;
  }

  void apply_move(Node u) {
    --excess_area[region(u)];
    base[u] = target;
    ++excess_area[region(u)];
  }
  bool affects_neighbor(Node u, Node v, int) const { return region(u) != region(v); }
};

// Marks the pixels with a neighbor in another region, and a few others at the ends of rows.
Buffer<bool> mark_boundary_pixels(Context& context, const Lattice& lattice,
                                  std::span<const Node> region_lookup, const Node* base) {
  const std::size_t size = lattice.size();
  Buffer<Node> labels(size);
  context.for_each({size, 1 << 15}, [&](std::size_t u) { labels[u] = region_lookup[base[u]]; });
  Buffer<bool> marks(size);
  context.for_each_chunk({size, 1 << 15}, [&](Chunk chunk) {
    const Node* const label = labels.data();
    bool* __restrict const mark = marks.data();
    const std::size_t begin = chunk.begin, end = chunk.end;
    std::fill(mark + begin, mark + end, false);
    for (const Lattice::Step& step : lattice.steps()) {
      const std::size_t offset = step.offset, last = std::min(end, size - offset);
      for (std::size_t u = std::max(begin, offset); u < end; ++u)
        mark[u] |= label[u] != label[u - offset];
      for (std::size_t u = begin; u < last; ++u) mark[u] |= label[u] != label[u + offset];
    }
  });
  return marks;
}

}  // namespace

void refine_contours(Context& context, const Lattice& lattice, const ColorSource& source,
                     std::span<const RegionFeatures> features, std::span<const Node> region_lookup,
                     float noise, float min_step, double min_size, Node* base) {
  std::vector<double> excess_area(region_lookup.size(), -min_size);
  for (std::size_t superpixel = 0; superpixel < features.size(); ++superpixel)
    excess_area[region_lookup[superpixel + 1]] += features[superpixel].area;
  const CubeGraph cube(lattice);
  const Buffer<bool> marks = mark_boundary_pixels(context, lattice, region_lookup, base);
  run_local_search(context, cube,
                   PixelMover{cube, source, features, region_lookup,
                              kNoiseWeight * noise * noise + kScaleFloor, min_step * min_step,
                              excess_area.data(), base, std::vector<float>(source.pixels.channels)},
                   [&](Node u) { return marks[u]; });
}

std::vector<Node> renumber_labels(Context& context, std::span<Node> base, Node n_labels) {
  // Each chunk lists, in order, the labels that its worker has not seen in an earlier chunk.
  std::vector<std::vector<char>> seen(context.thread_count());
  const auto chunk_labels = context.map_chunks({base.size(), 1 << 15}, [&](Chunk chunk) {
    seen[chunk.worker].resize(std::size_t{n_labels} + 1);
    char* const is_seen = seen[chunk.worker].data();
    std::vector<Node> labels;
    for (const Node label : base.subspan(chunk.begin, chunk.end - chunk.begin)) {
      if (!is_seen[label]) is_seen[label] = true, labels.push_back(label);
    }
    return labels;
  });
  std::vector<Node> label_map(std::size_t{n_labels} + 1);
  Node count = 0;
  for (const auto& labels : chunk_labels) {
    for (const Node label : labels) {
      if (label && !label_map[label]) label_map[label] = ++count;
    }
  }
  context.for_each({base.size(), 1 << 15}, [&](std::size_t u) { base[u] = label_map[base[u]]; });
  return label_map;
}

}  // namespace sna::segmentation::appearance
