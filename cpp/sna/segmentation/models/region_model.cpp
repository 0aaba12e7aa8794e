#include "sna/segmentation/models/region_model.hpp"

namespace sna::segmentation::models {

// add(member, sums) adds the member's features times its size to `sums`, and returns the size.
template <class Add>
void RegionModel::average_features(Context& context, const Members& members, Add add) {
  Buffer<float> sizes(members.n_groups()), means(members.n_groups() * n_features_);
  context.for_each_chunk({sizes.size(), 1 + (1 << 13) / n_features_}, [&](Chunk chunk) {
    std::vector<double> sums(n_features_);
    std::size_t iteration = 0;
    for (std::size_t group = chunk.begin; group < chunk.end; ++group) {
      double size = 0;
      members.for_each(Node(group), [&](Node u) {
        context.tick(chunk, iteration++);
        size += add(u, sums.data());
      });
      sizes[group] = float(size);
      for (std::size_t k = 0; k < n_features_; ++k) {
        means[group * n_features_ + k] = float(std::exchange(sums[k], 0) / size);
      }
    }
  });
  sizes_ = std::move(sizes);
  features_ = std::move(means);
  update_descriptors(context);
}

void RegionModel::measure(Context& context, const Members& pixels) {
  average_features(context, pixels, [&](Node pixel, double* sums) {
    add_features(pixel, sums);
    return 1.0;
  });
}

void RegionModel::merge(Context& context, const Members& regions) {
  average_features(context, regions, [&](Node u, double* sums) {
    const double weight = size(u);
    for (std::size_t k = 0; k < n_features_; ++k) sums[k] += weight * features(u)[k];
    return weight;
  });
}

Csr<Boundary> RegionModel::compute_dissimilarities(Context& context,
                                                   const Csr<Boundary>& graph) const {
  Csr<Boundary> result;
  result.rows = {context, {graph.rows.data(), graph.rows.size()}};
  result.arcs = decltype(result.arcs)(result.arcs_used = graph.n_arcs());
  context.for_each_chunk(make_row_chunks(graph), [&](Chunk chunk) {
    std::vector<float> scratch;
    NodePair pairs[kBatchSize];
    std::uint32_t arc_indices[kBatchSize];
    std::size_t count = 0, iteration = 0;
    const auto flush_batch = [&] {
      float phi[kBatchSize];
      compare({pairs, count}, phi, scratch);
      for (std::size_t i = 0; i < count; ++i) {
        const float length = graph.arcs[arc_indices[i]].data.length;
        result.arcs[arc_indices[i]] = {
            pairs[i].second, {std::min(potts::kMaxDissimilarity, phi[i]) * length, length}};
      }
      count = 0;
    };
    for (Node u = Node(chunk.begin); u < chunk.end; ++u) {
      for (std::uint32_t arc = graph.rows[u].begin; arc < graph.rows[u].end; ++arc) {
        context.tick(chunk, iteration++);
        pairs[count] = {u, graph.arcs[arc].to};
        arc_indices[count] = arc;
        if (++count == kBatchSize) flush_batch();
      }
    }
    flush_batch();
  });
  return result;
}

}  // namespace sna::segmentation::models
