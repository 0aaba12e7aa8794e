#include "sna/segmentation/appearance/despeckle.hpp"

#include <optional>
#include <string_view>

namespace sna::segmentation::appearance {
namespace {

// An outlier is outside its neighbors' range by these multiples of the noise and of that range.
constexpr float kNoiseMultiple = 4, kRangeMultiple = 1;
constexpr int kMinNeighborCount = 3;
constexpr std::size_t kChunkSize = 1 << 12;

std::optional<float> find_replacement(const MaskedLattice& domain, const float* values,
                                      std::size_t u, float margin) {
  const auto [depth, height, width] = domain.lattice.extent();
  const std::size_t z = u / width / height, y = u / width % height, x = u % width;
  float low = std::numeric_limits<float>::infinity(), high = -low, sum = 0;
  int count = 0;
  for (std::size_t k = z - (z > 0); k <= z + 1 && k < depth; ++k) {
    for (std::size_t j = y - (y > 0); j <= y + 1 && j < height; ++j) {
      for (std::size_t i = x - (x > 0); i <= x + 1 && i < width; ++i) {
        const std::size_t v = (k * height + j) * width + i;
        if (v == u || (!domain.mask.empty() && !domain.mask[v])) continue;
        low = std::min(low, values[v]), high = std::max(high, values[v]);
        sum += values[v], ++count;
      }
    }
  }
  const float excess = std::max(values[u] - high, low - values[u]);
  if (count < kMinNeighborCount || !(excess > margin + kRangeMultiple * (high - low))) return {};
  return sum / float(count);
}

// Marks the pixels from 1 to count - 2 that are outliers relative to the previous and next one.
SNA_VECTORIZED void mark_candidates(const float* values, std::size_t count, float margin,
                                    char* __restrict marks) {
  for (std::size_t i = 1; i + 1 < count; ++i) {
    const float low = std::min(values[i - 1], values[i + 1]);
    const float high = std::max(values[i - 1], values[i + 1]);
    marks[i] = std::max(values[i] - high, low - values[i]) > margin + kRangeMultiple * (high - low);
  }
}

}  // namespace

void remove_outlier_pixels(Context& context, const MaskedLattice& domain, float noise,
                           float* values) {
  const float margin = kNoiseMultiple * noise;
  const std::size_t width = domain.lattice.extent()[2];
  const auto replacements =
      context.map_chunks({domain.lattice.size(), kChunkSize}, [&](Chunk chunk) {
        const std::size_t count = chunk.end - chunk.begin;
        std::vector<char> marks(count, true);
        mark_candidates(values + chunk.begin, count, margin, marks.data());
        // The previous or next pixel is not a neighbor at the end of a row, or if it is masked.
        for (std::size_t i = width - chunk.begin % width; i < count; i += width)
          marks[i - 1] = marks[i] = true;
        if (!domain.mask.empty()) {
          const auto mask = domain.mask.subspan(chunk.begin, count);
          for (std::size_t i = 1; i + 1 < count; ++i) marks[i] |= !mask[i - 1] | !mask[i + 1];
          for (std::size_t i = 0; i < count; ++i) marks[i] &= mask[i];
        }
        std::vector<std::pair<std::size_t, float>> found;
        const std::string_view mark_view(marks.data(), count);
        for (std::size_t i = 0; (i = mark_view.find(char{true}, i)) < count; ++i) {
          if (const auto value = find_replacement(domain, values, chunk.begin + i, margin))
            found.emplace_back(chunk.begin + i, *value);
        }
        return found;
      });
  for (const auto& found : replacements) {
    for (const auto& [u, value] : found) values[u] = value;
  }
}

}  // namespace sna::segmentation::appearance
