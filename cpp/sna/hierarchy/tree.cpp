#include "sna/hierarchy/tree.hpp"

#include <array>
#include <numeric>

namespace sna::hierarchy {

void TreeBuilder::coarsen_base(Context& context, const Partition& partition) {
  const bool is_first = !has_base();
  if (is_first) tree_.base = Buffer<Node>(partition.size());
  Node* const base = tree_.base.data();
  context.for_each({tree_.base.size(), 1 << 16}, [&](std::size_t u) {
    if (!is_first && base[u] == 0) return;
    const Node group = partition.group[is_first ? u : base[u] - 1];
    base[u] = group < partition.n_active ? group + 1 : 0;
  });
  n_base_ = partition.n_active;
}

void TreeBuilder::update_representatives(Context& context, const Members& members) {
  if (tree_.levels.empty()) return;
  base_labels_ = sample_groups(context, members, [&](Node u) { return base_label(u); });
}

void TreeBuilder::add_level(double height, double energy, std::size_t site_visits) {
  const auto n_regions = std::int64_t(n_base_ - tree_.merges.size() / 2);
  tree_.levels.push_back({n_regions, height, energy, std::int64_t(site_visits)});
}

void TreeBuilder::append_sorted(Context& context, Buffer<Merge> merges) {
  // A radix sort on the top 16 bits, which order a float to within 1%.
  Buffer<Merge> sorted(merges.size());
  const auto for_each_merge = [&](auto visit) {
    constexpr std::size_t kBatchSize = 1 << 16;
    for (std::size_t first = 0; first < merges.size(); first += kBatchSize) {
      context.poll();
      std::for_each_n(merges.data() + first, std::min(kBatchSize, merges.size() - first), visit);
    }
  };
  for (const int shift : {16, 24}) {
    if (std::ranges::is_sorted(merges, {}, &Merge::key)) break;
    std::array<std::size_t, 257> offsets{};
    for_each_merge([&](const Merge& merge) { ++offsets[(merge.key >> shift & 255) + 1]; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    for_each_merge(
        [&](const Merge& merge) { sorted[offsets[merge.key >> shift & 255]++] = merge; });
    std::swap(merges, sorted);
  }
  tree_.merges.reserve(2 * std::size_t{n_base_});
  for_each_merge([&](const Merge& merge) {
    tree_.merges.push_back(merge.first);
    tree_.merges.push_back(merge.second);
  });
}

}  // namespace sna::hierarchy
