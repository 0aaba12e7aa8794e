#include "sna/segmentation/models/superpixels.hpp"

#include "sna/graph/local_search.hpp"
#include "sna/potts/solve.hpp"
#include "sna/segmentation/models/tuning.hpp"

namespace sna::segmentation::models {
namespace {

// In each round, every region below `min_size` merges across its weakest boundary.
struct SuperpixelPolicy {
  int rounds;
  float min_size, beta;
  Buffer<Node> tiles;  // Regions merge only within a tile. Empty if the image is one tile.
  Buffer<Node> sizes{};

  template <class Graph>
  std::optional<Partition> select_merges(Context& context, const Graph& graph) {
    if (rounds-- == 0) return {};
    const auto candidates =
        find_strongest_edges(context, graph, potts::InverseDissimilarity{},
                             [&](Node u, Node v) { return tiles.empty() || tiles[u] == tiles[v]; });
    const LogStrength min_strength = to_log_strength(beta);
    return group_linked_nodes(context, graph.size(), [&](Node u, auto connect) {
      const bool is_small = sizes.empty() || float(sizes[u]) < min_size;
      const auto& best = candidates[u];
      connect(select_if(is_small & (best.strength >= min_strength), best.partner, u));
    });
  }

  void merge_node_data(Context& context, const Partition&, const Members& members) {
    sizes = compute_group_sizes(context, members, sizes);
    if (!tiles.empty()) tiles = sample_groups(context, members, [&](Node u) { return tiles[u]; });
  }
};
static_assert(MergesNodeData<SuperpixelPolicy>);

// A graph whose edge weights are boundary lengths, discounted by their contrast.
struct BoundaryLengths {
  const Grid<Boundary>& grid;
  EdgeContrast contrast{};

  std::size_t degree(Node u) const { return grid.degree(u); }
  template <class Visit>
  void for_each_arc(Node u, Visit&& visit) const {
    grid.for_each_arc(u, [&](Node v, const Boundary& edge) {
      visit(v, edge.length * (1 - tuning::kContrastDiscount * contrast(edge)));
    });
  }
};

}  // namespace

Buffer<Node> find_small_superpixels(Context& context, const Grid<Boundary>& grid, float beta) {
  SuperpixelPolicy policy{2, tuning::kSuperpixelSize, beta, {}};
  return potts::minimize_energy(context, grid, {}, policy, false).labels;
}

Buffer<Node> find_tiled_superpixels(Context& context, const Grid<Boundary>& grid) {
  const auto extent = grid.lattice().extent();
  const int n_axes = (extent[0] > 1) + (extent[1] > 1) + (extent[2] > 1);
  const int bits = 6 / std::max(n_axes, 1);  // A tile has 64 pixels. Its ID is its first pixel.
  Buffer<Node> tiles(grid.size());
  context.for_each({extent[0] * extent[1], 1 + (1 << 15) / extent[2]}, [&](std::size_t row) {
    const auto round_down = [&](std::size_t index) { return index >> bits << bits; };
    const std::size_t first = round_down(row / extent[1]) * extent[1] + round_down(row % extent[1]);
    for (std::size_t x = 0; x < extent[2]; ++x) {
      tiles[row * extent[2] + x] = Node(first * extent[2] + round_down(x));
    }
  });
  SuperpixelPolicy policy{4, tuning::kTiledSuperpixelSize, 2 * potts::kMaxDissimilarity,
                          std::move(tiles)};
  return potts::minimize_energy(context, grid, {}, policy, false).labels;
}

Buffer<Node> apply_median_filter(Context& context, const Grid<Boundary>& grid, const Node* labels) {
  Buffer<Node> filtered(grid.size());
  context.for_each_chunk(make_row_chunks(grid), [&](Chunk chunk) {
    potts::LabelWeights weights;
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      weights.gather(BoundaryLengths{grid}, {}, labels, u);
      filtered[u] = labels[u];
      if (weights.contains(labels[u])) continue;
      std::pair<float, float> best{0, 0};
      grid.for_each_arc(u, [&](Node v, const Boundary& edge) {
        const auto entry =
            std::ranges::find(weights.entries(), labels[v], &potts::LabelWeight::label);
        if (const std::pair rank{entry->weight, -edge.mean()}; rank > best) {
          best = rank;
          filtered[u] = labels[v];
        }
      });
    }
  });
  return filtered;
}

std::size_t refine_pixels(Context& context, const Grid<Boundary>& grid, const RegionModel& model,
                          float beta, EdgeContrast contrast, Node* labels) {
  struct PixelMover {
    const Grid<Boundary>& grid;
    const RegionModel& model;
    float beta;
    EdgeContrast contrast;
    Node* labels;
    potts::LabelWeights weights{};
    Node best = 0;

    bool find_move(Node u) {
      const Node current = best = labels[u];
      bool is_interior = true;
      grid.for_each_arc(u, [&](Node v, const Boundary&) { is_interior &= labels[v] == current; });
      if (is_interior) return false;
      weights.gather(BoundaryLengths{grid, contrast}, {}, labels, u);
      float min_cost = model.compute_unary_cost(u, current, beta) - 1e-3f;
      for (const auto entry : weights.entries())
        min_cost -= entry.label == current ? entry.weight : 0;
      for (const auto entry : weights.entries()) {
        if (entry.label == current || -entry.weight >= min_cost) continue;
        const float cost = model.compute_unary_cost(u, entry.label, beta) - entry.weight;
        if (cost < min_cost) min_cost = cost, best = entry.label;
      }
      return best != current;
    }
    void apply_move(Node u) { labels[u] = best; }
    bool affects_neighbor(Node u, Node v, const Boundary&) const { return labels[v] != labels[u]; }
  };
  return run_local_search(context, grid, PixelMover{grid, model, beta, contrast, labels});
}

}  // namespace sna::segmentation::models
