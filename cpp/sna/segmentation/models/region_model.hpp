// Models that compare two regions by their contents, not by the pixels along their boundary.
//
// A model is node data for the aggregation loop. Each region stores its size and the means of some
// pixel features, and both propagate to the next level (5.14 and 5.15 of Wesolkowski, "Stochastic
// Nested Aggregation for Images and Random Fields").
#pragma once

#include <optional>
#include <span>

#include "sna/graph/contract.hpp"
#include "sna/potts/energy.hpp"

namespace sna::segmentation::models {

class RegionModel {
 public:
  virtual ~RegionModel() = default;

  // Initializes the regions from groups of pixels.
  void measure(Context& context, const Members& pixels);
  // Replaces the regions with groups of them.
  void merge(Context& context, const Members& regions);

  // Returns `graph` with the model's Phi on each edge (5.16).
  Csr<Boundary> compute_dissimilarities(Context& context, const Csr<Boundary>& graph) const;

  float size(Node region) const { return sizes_[region]; }
  // Larger for a region whose features are a better estimate of its material.
  virtual float reliability(Node region) const { return size(region); }
  // Returns the cost of assigning `pixel` to `region`, in units of boundary length.
  virtual float compute_unary_cost(Node pixel, Node region, float beta) const = 0;
  // Returns the neighbor that `region` belongs to if it is an optical artifact, or else `region`.
  virtual Node find_artifact_parent(const Csr<Boundary>&, Node region) const { return region; }

 protected:
  static constexpr std::size_t kBatchSize = 256;

  explicit RegionModel(std::size_t n_features) : n_features_(n_features) {}

  Node n_regions() const { return Node(sizes_.size()); }
  const float* features(Node region) const { return &features_[region * n_features_]; }

  virtual void add_features(Node pixel, double* sums) const = 0;
  // Called whenever the regions have changed.
  virtual void update_descriptors(Context& context) = 0;
  // Writes the symmetric Phi for up to kBatchSize pairs of regions. `scratch` may be resized.
  virtual void compare(std::span<const NodePair> pairs, float* phi,
                       std::vector<float>& scratch) const = 0;

 private:
  template <class Add>
  void average_features(Context& context, const Members& members, Add add);

  std::size_t n_features_;
  Buffer<float> sizes_, features_;
};

// Applies the merges of `policy` to `model`, unless that is null. The policy receives the edge
// data, and a function that replaces it with the model's dissimilarities.
template <class Policy>
struct ModelAdapter {
  Policy& policy;
  RegionModel* model;

  std::optional<Partition> select_merges(Context& context, const Csr<Boundary>& graph) {
    if constexpr (SelectsMerges<Policy, Csr<Boundary>>) {
      if (!model) return policy.select_merges(context, graph);
    }
    return policy.select_merges(context, graph, [&](const Csr<Boundary>& level) {
      return model->compute_dissimilarities(context, level);
    });
  }

  void merge_node_data(Context& context, const Partition& merges, const Members& members) {
    policy.merge_node_data(context, merges, members);
    if (model) model->merge(context, members);
  }
};
// Clang before 17 deduces nothing for an aggregate.
template <class Policy>
ModelAdapter(Policy&, RegionModel*) -> ModelAdapter<Policy>;

}  // namespace sna::segmentation::models
