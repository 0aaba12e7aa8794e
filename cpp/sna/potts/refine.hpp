// Refinement: single nodes move to an adjacent or a new region while that lowers the energy.
// Applied at every level from the top down, it can undo merges of every size.
#pragma once

#include "sna/graph/local_search.hpp"
#include "sna/potts/label_weights.hpp"

namespace sna::potts {

// A label for each node. Regions need not be connected, and labels need not be consecutive.
struct Labeling {
  Buffer<Node> labels;
  Node n_labels = 0;  // Greater than every label in use.
};

// Projects `coarse` to the level below. Each inactive group of `partition` gets a new label.
inline Labeling project_labels(Context& context, const Labeling& coarse,
                               const Partition& partition) {
  const Node n_active = partition.n_active, first_new = coarse.n_labels;
  Labeling fine{Buffer<Node>(partition.size()), first_new + (partition.n_groups - n_active)};
  context.for_each({partition.size(), 1 << 15}, [&](std::size_t u) {
    const Node group = partition.group[u];
    const Node inherited = n_active ? coarse.labels[select_if(group < n_active, group, 0)] : 0;
    fine.labels[u] = select_if(group < n_active, inherited, first_new + group - n_active);
  });
  return fine;
}

// Returns the number of site visits.
template <class Graph>
  requires(!LiftedEdgeData<typename Graph::EdgeData>)
std::size_t refine_labels(Context& context, const Graph& graph, Attraction attraction,
                          Labeling& labeling) {
  struct Mover {
    const Graph& graph;
    Attraction attraction;
    Node *labels, *n_labels;
    LabelWeights weights{};
    Node best_label = 0;

    bool find_move(Node u) {
      if (!can_improve(graph, attraction, labels, u)) return false;
      weights.gather(graph, attraction, labels, u);
      best_label = weights.find_best_label(labels[u]);
      return best_label != labels[u];
    }
    void apply_move(Node u) { labels[u] = best_label == kNoNode ? (*n_labels)++ : best_label; }
    // Moving u into the region of an attracting neighbor v cannot give v an improving move.
    bool affects_neighbor(Node u, Node v, const typename Graph::EdgeData& data) const {
      return labels[v] != labels[u] || !(attraction(data) > 0);
    }
  };
  return run_local_search(context, graph,
                          Mover{graph, attraction, labeling.labels.data(), &labeling.n_labels});
}

// With lifted edges, regions must be connected, and every move keeps them connected.
std::size_t refine_labels(Context& context, const Csr<LiftedCost>& graph, Attraction attraction,
                          Labeling& labeling);

}  // namespace sna::potts
