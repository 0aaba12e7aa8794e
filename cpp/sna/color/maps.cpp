#include "sna/color/maps.hpp"

namespace sna::color {
namespace {

constexpr std::size_t kBlockSize = 1024;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

// A per-worker buffer that embeds a range of pixels at a time, so that they stay in the cache.
class EmbeddedWindow {
 public:
  Planes<const float> load(Context& context, Chunk chunk, const Pixels& pixels,
                           const Distance& distance, std::size_t begin, std::size_t end) {
    const std::size_t stride = end - begin + 16;
    const std::size_t size = stride * pixels.channels;
    if (values_.size() < size) values_ = Buffer<float>(size);
    const Planes<float> planes{values_.data(), stride, pixels.channels};
    for (std::size_t first = 0; begin + first < end; first += kBlockSize) {
      context.tick(chunk, first / kBlockSize);
      const std::size_t count = std::min(kBlockSize, end - begin - first);
      pixels.read(begin + first, count, planes.offset_by(first));
      distance.embed(planes.offset_by(first), count);
    }
    return planes;
  }

 private:
  Buffer<float> values_;
};

void fill_masked(std::span<const bool> mask, Chunk chunk, float* out) {
  if (mask.empty()) return;
  for (std::size_t u = chunk.begin; u < chunk.end; ++u) out[u] = mask[u] ? out[u] : kNaN;
}

// A negative distance marks a masked edge.
SNA_VECTORIZED void accumulate(Reduction reduction, const float* distances, std::size_t count,
                               float* __restrict totals, float* __restrict counts) {
  if (reduction == Reduction::max) {
    for (std::size_t i = 0; i < count; ++i) totals[i] = std::max(totals[i], distances[i]);
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    totals[i] += std::max(0.f, distances[i]);
    counts[i] += distances[i] >= 0 ? 1.f : 0.f;
  }
}

}  // namespace

Buffer<float> compute_distances(Context& context, const Pixels& a, const Pixels& b,
                                std::span<const bool> mask, const Distance& distance) {
  std::vector<float> single_color(b.channels);
  b.read(0, 1, {single_color.data(), 1, b.channels});
  distance.embed({single_color.data(), 1, b.channels}, 1);
  Buffer<float> out(a.size);
  std::vector<std::array<EmbeddedWindow, 2>> windows(context.thread_count());
  context.for_each_chunk({a.size, kBlockSize * (1 + 48 / a.channels)}, [&](Chunk chunk) {
    auto& [first, second] = windows[chunk.worker];
    for (std::size_t begin = chunk.begin; begin < chunk.end; begin += kBlockSize) {
      const std::size_t end = std::min(begin + kBlockSize, chunk.end);
      const auto sources = first.load(context, chunk, a, distance, begin, end);
      if (b.size == 1) {
        distance.compare(sources, single_color.data(), end - begin, &out[begin]);
      } else {
        const auto targets = second.load(context, chunk, b, distance, begin, end);
        distance.compare(sources, targets, end - begin, &out[begin]);
      }
    }
    fill_masked(mask, chunk, out.data());
  });
  return out;
}

Buffer<float> compute_neighbor_distances(Context& context, const MaskedImage& image,
                                         const Distance& distance, Reduction reduction) {
  const auto& [lattice, pixels, mask] = image;
  std::size_t halo = 0;
  for (const auto& step : lattice.steps()) halo = std::max<std::size_t>(halo, step.offset);
  Buffer<float> out(pixels.size);
  std::vector<EmbeddedWindow> windows(context.thread_count());
  // Each chunk also embeds its halo, so it is much longer than the halo, up to a limit that keeps
  // cancellation responsive.
  const std::size_t grain =
      std::max({std::min<std::size_t>(8 * halo, 1 << 21), halo, 1 + (1 << 16) / pixels.channels});
  context.for_each_chunk({pixels.size, grain}, [&](Chunk chunk) {
    const std::size_t origin = chunk.begin - std::min(chunk.begin, halo);
    const auto colors = windows[chunk.worker].load(context, chunk, pixels, distance, origin,
                                                   std::min(chunk.end + halo, pixels.size));
    std::fill(out.data() + chunk.begin, out.data() + chunk.end, 0.f);
    std::vector<float> counts(reduction == Reduction::mean ? chunk.end - chunk.begin : 0);
    std::size_t pass_count = 0;
    for (const auto& step : lattice.steps()) {
      const auto compare_run = [&](std::size_t begin, std::size_t end) {
        for (std::size_t first = begin; first < end; first += kBlockSize) {
          context.tick(chunk, pass_count++);
          const std::size_t count = std::min(kBlockSize, end - first);
          float distances[kBlockSize];
          const auto sources = colors.offset_by(first - origin);
          distance.compare(sources, sources.offset_by(step.offset), count, distances);
          for (std::size_t i = 0; i < count && !mask.empty(); ++i) {
            distances[i] = (mask[first + i] & mask[first + i + step.offset]) ? distances[i] : -1;
          }
          for (const std::size_t start : {first, first + step.offset}) {
            const std::size_t low = std::max(start, chunk.begin),
                              high = std::min(start + count, chunk.end);
            if (low >= high) continue;
            accumulate(reduction, distances + (low - start), high - low, &out[low],
                       counts.empty() ? nullptr : &counts[low - chunk.begin]);
          }
        }
      };
      lattice.for_each_run(step, chunk.begin - std::min<std::size_t>(chunk.begin, step.offset),
                           chunk.end, compare_run);
    }
    float* const totals = &out[chunk.begin];
    for (std::size_t i = 0; i < counts.size(); ++i) totals[i] /= std::max(counts[i], 1.f);
    fill_masked(mask, chunk, out.data());
  });
  return out;
}

}  // namespace sna::color
