#include "sna/multicut/tabu.hpp"

#include <numeric>

#include "sna/core/random.hpp"
#include "sna/potts/sampler.hpp"

namespace sna::multicut {
namespace {

// Weights are integers, so that millions of updates accumulate no rounding error.
using Weight = std::int32_t;
constexpr Weight kMaxRowSum = 1 << 28, kExcluded = -(1 << 30);

// Returns the costs as a square matrix. A repulsion above all the attraction of an endpoint is
// always cut, so it is clipped, and does not use up the range.
std::vector<Weight> quantize_costs(Context& context, const Csr<float>& graph) {
  const std::size_t size = graph.size();
  std::vector<double> attractions(size);
  for (Node u = 0; u < size; ++u, context.poll()) {
    graph.for_each_arc(u, [&](Node, float cost) { attractions[u] += std::max(cost, 0.0f); });
  }
  const auto clip = [&](Node u, Node v, float cost) {
    return std::max<double>(cost, -2 * std::max(attractions[u], attractions[v]));
  };
  double max_sum = 1e-100;
  for (Node u = 0; u < size; ++u, context.poll()) {
    double sum = 0;
    graph.for_each_arc(u, [&](Node v, float cost) { sum += std::abs(clip(u, v, cost)); });
    max_sum = std::max(max_sum, sum);
  }
  // A power of two keeps ties between integer costs exact.
  const double scale = std::ldexp(1.0, std::ilogb(kMaxRowSum / 2) - std::ilogb(max_sum));
  std::vector<Weight> costs(size * size);
  for (Node u = 0; u < size; ++u, context.poll()) {
    graph.for_each_arc(u, [&](Node v, float cost) {
      if (u < v) costs[u * size + v] = costs[v * size + u] = Weight(clip(u, v, cost) * scale);
    });
  }
  return costs;
}

SNA_VECTORIZED void transfer_weights(const Weight* __restrict costs, Weight* __restrict source,
                                     Weight* __restrict target, Weight* __restrict own,
                                     const Node* __restrict labels, Node from, Node to,
                                     std::size_t size) {
  for (std::size_t u = 0; u < size; ++u) {
    source[u] -= costs[u];
    target[u] += costs[u];
    own[u] += (labels[u] == to ? costs[u] : 0) - (labels[u] == from ? costs[u] : 0);
  }
}

// Sets each node's highest gain, which is kExcluded for a tabu node unless it exceeds `aspiration`.
// Returns their maximum. `gains` initially holds the weight to a new region.
SNA_VECTORIZED Weight compute_gains(const Weight* __restrict weights, const Node* __restrict labels,
                                    const Weight* __restrict own, const Node* __restrict releases,
                                    Node size, Node region_count, Node step, Weight aspiration,
                                    Weight* __restrict gains) {
  for (Node region = 0; region < region_count; ++region, weights += size) {
    for (std::size_t u = 0; u < size; ++u) {
      gains[u] = std::max(gains[u], labels[u] == region ? kExcluded : weights[u]);
    }
  }
  Weight max_gain = kExcluded;
  for (std::size_t u = 0; u < size; ++u) {
    const Weight gain = gains[u] - own[u];
    gains[u] = (releases[u] <= step) | (gain > aspiration) ? gain : kExcluded;
    max_gain = std::max(max_gain, gains[u]);
  }
  return max_gain;
}

struct Snapshot {
  std::vector<Node> labels;
  std::int64_t value;  // The summed weight of the uncut edges.
};

class TabuSearch {
 public:
  TabuSearch(Context& context, const Csr<float>& graph, std::uint64_t seed)
      : context_(context),
        size_(graph.size()),
        seeds_(seed),
        costs_(quantize_costs(context, graph)),
        weights_(size_),
        own_(size_),
        gains_(size_),
        labels_(size_),
        counts_{size_},
        releases_(size_) {
    for (Node u = 0; u < size_; ++u) {
      weights_[u] = own_[u] = std::reduce(get_costs(u), get_costs(u) + size_);
    }
  }

  // Each round perturbs the current partition, searches from it, and keeps a result that is no
  // worse. After a series of failures, it restarts from random labels.
  std::vector<Node> run(std::vector<Node> start, std::size_t work) {
    max_work_ = work;
    assign(start);
    Snapshot current = search(), best = current;
    for (Node failure_count = 0; work_ < max_work_;) {
      context_.report_progress(double(work_) / double(max_work_));
      const bool restarts = failure_count >= kMaxFailures;
      assign(restarts ? draw_labels() : perturb(current.labels));
      Snapshot result = search();
      failure_count = restarts || result.value > current.value ? 0 : failure_count + 1;
      if (result.value > best.value) best = result;
      if (restarts || result.value >= current.value) current = std::move(result);
    }
    return best.labels;
  }

 private:
  static constexpr Node kMaxFailures = 30, kMaxTenure = 16;
  static constexpr std::size_t kStepWork = 400;  // The overhead of a move, in node visits.

  Node draw(Node count) { return potts::draw_index(Node(seeds_.next()), count); }
  Node region_count() const { return Node(counts_.size()); }
  const Weight* get_costs(Node u) const { return costs_.data() + std::size_t{u} * size_; }
  Weight* get_weights(Node region) { return weights_.data() + std::size_t{region} * size_; }

  // `target` may be region_count(), for a new region. The source region may become empty.
  void move_node(Node u, Node target) {
    const Node source = labels_[u];
    if (target == region_count()) {
      counts_.push_back(0);
      weights_.resize(counts_.size() * size_);
    }
    value_ += get_weights(target)[u] - own_[u];
    labels_[u] = target;
    own_[u] = get_weights(target)[u];
    transfer_weights(get_costs(u), get_weights(source), get_weights(target), own_.data(),
                     labels_.data(), source, target, size_);
    --counts_[source];
    ++counts_[target];
    work_ += 3 * size_;
  }

  // Renumbers the last region to replace `region`.
  void remove_if_empty(Node region) {
    if (counts_[region] > 0) return;
    const Node last = region_count() - 1;
    if (region != last) std::copy_n(get_weights(last), size_, get_weights(region));
    std::ranges::replace(labels_, last, region);
    counts_[region] = counts_[last];
    counts_.pop_back();
    weights_.resize(counts_.size() * size_);
  }

  // Moves the nodes to the partition `labels`, whose values are below 2 * size_.
  void assign(const std::vector<Node>& labels) {
    std::vector<Node> regions(2 * size_, kNoNode);
    std::vector<bool> is_used(region_count());
    for (Node u = 0; u < size_; ++u, context_.tick()) {
      Node& region = regions[labels[u]];
      if (region == kNoNode) region = is_used[labels_[u]] ? region_count() : labels_[u];
      is_used[labels_[u]] = is_used[labels_[u]] || region == labels_[u];
      if (region != labels_[u]) move_node(u, region);
    }
    for (Node region = region_count(); region-- > 0;) remove_if_empty(region);
  }

  std::vector<Node> draw_labels() {
    std::vector<Node> labels(size_);
    const Node count = 1 + draw(std::min(size_, 2 * region_count()));
    for (Node& label : labels) label = draw(count);
    return labels;
  }

  // Merges, dissolves or halves a region, or moves random nodes.
  std::vector<Node> perturb(std::vector<Node> labels) {
    const Node u = draw(size_), region = labels[u], kind = draw(4);
    if (kind == 0) {
      Node v = draw(size_);  // Preferably a node of another region that attracts u.
      for (Node i = 0; i < size_ && (labels[v] == region || get_costs(u)[v] <= 0); ++i) {
        v = (v + 1) % size_;
      }
      std::ranges::replace(labels, Node{labels[v]}, region);
    } else if (kind == 3) {
      for (Node count = 2 + draw(size_ / 2); count > 0; --count) {
        const Node v = draw(size_);
        labels[v] = labels[draw(size_)];
      }
    } else {
      for (Node v = 0; v < size_; ++v) {
        if (labels[v] == region) labels[v] = size_ + (kind == 1 ? v : draw(2));
      }
    }
    return labels;
  }

  // Returns the region of highest weight other than that of u, which may be a new one.
  Node find_target(Node u, Weight weight) {
    const Node count = region_count() + (counts_[labels_[u]] > 1);
    for (Node region = draw(count);; region = region + 1 == count ? 0 : region + 1) {
      const Weight actual = region == region_count() ? 0 : get_weights(region)[u];
      if (region != labels_[u] && actual == weight) return region;
    }
  }

  // Applies the best move of a node that has not moved recently, even if it is a loss, until the
  // best partition has not improved for a number of steps.
  Snapshot search() {
    Snapshot best{labels_, value_};
    std::ranges::fill(releases_, 0);
    const Node max_idle_steps = 50 + size_;
    for (Node step = 0, last_gain = 0; step - last_gain < max_idle_steps && work_ < max_work_;
         ++step) {
      if (step % 64 == 0) context_.poll();
      work_ += std::size_t{region_count() + 6} * size_ + kStepWork;
      for (Node u = 0; u < size_; ++u) gains_[u] = counts_[labels_[u]] > 1 ? 0 : kExcluded;
      const auto aspiration = Weight(std::min<std::int64_t>(best.value - value_, 2 * kMaxRowSum));
      const Weight gain =
          compute_gains(weights_.data(), labels_.data(), own_.data(), releases_.data(), size_,
                        region_count(), step, aspiration, gains_.data());
      if (gain == kExcluded) continue;
      Node u = draw(size_);  // Ties are broken at random.
      while (gains_[u] != gain) u = u + 1 == size_ ? 0 : u + 1;
      const Node source = labels_[u];
      move_node(u, find_target(u, gain + own_[u]));
      remove_if_empty(source);
      releases_[u] = step + 2 + draw(kMaxTenure);
      if (value_ <= best.value) continue;
      best.labels = labels_;
      best.value = value_;
      last_gain = step;
    }
    return best;
  }

  Context& context_;
  Node size_;
  SeedSequence seeds_;
  std::vector<Weight> costs_;
  std::vector<Weight> weights_;  // A row for each region, with its weight to every node.
  std::vector<Weight> own_, gains_;
  std::vector<Node> labels_, counts_;
  std::vector<Node> releases_;  // The step from which each node may move again.
  std::int64_t value_ = 0;      // Relative to a single region.
  std::size_t work_ = 0, max_work_ = 0;
};

}  // namespace

potts::Labeling run_tabu_search(Context& context, const Csr<float>& graph,
                                const potts::Labeling& start, std::size_t work,
                                std::uint64_t seed) {
  const std::vector<Node> labels =
      TabuSearch(context, graph, seed).run({start.labels.begin(), start.labels.end()}, work);
  return {Buffer<Node>(context, labels), graph.size()};
}

}  // namespace sna::multicut
