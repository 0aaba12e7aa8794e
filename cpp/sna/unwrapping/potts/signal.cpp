#include "sna/unwrapping/potts/signal.hpp"

#include <complex>

#include "sna/potts/energy.hpp"

namespace sna::unwrapping::potts {
namespace {

// The phase determines only the noise level, which any nlooks can explain with some coherence.
constexpr float kAssumedLooks = 5;
constexpr float kMaxLooks = 1000;
constexpr int kSmoothingPasses = 4;  // A window of about 25 pixels in an image.
constexpr std::size_t kSampleSize = 1 << 14;

// Estimates each pixel's phase variance from the dispersion of the nearby phase differences.
Buffer<float> estimate_noise_variance(Context& context, const ObservedPhase& observed) {
  struct PhasorSum {
    std::complex<float> sum;
    float count;
  };
  const auto grid = make_edge_grid(context, observed, [](Node, Node) { return 0.f; });
  const Chunks pixels{grid.size()};
  Buffer<float> resultant(context, grid.size(), 0), counts(context, grid.size(), 0);
  Buffer<PhasorSum> sums(grid.size()), smoothed(grid.size());
  for (std::size_t k = 0; k < observed.lattice.steps().size(); ++k) {
    const Node offset = observed.lattice.steps()[k].offset;
    context.for_each(pixels, [&](std::size_t u) {
      sums[u] = std::isnan(grid.values(k)[u])
                    ? PhasorSum{}
                    : PhasorSum{std::polar(1.f, observed.phase[u + offset] - observed.phase[u]), 1};
    });
    for (int pass = 0; pass < kSmoothingPasses; ++pass, std::swap(sums, smoothed)) {
      context.for_each(pixels, [&](std::size_t u) {
        PhasorSum total = sums[u];
        grid.for_each_arc(Node(u), [&](Node v, const auto&) {
          total = {total.sum + sums[v].sum, total.count + sums[v].count};
        });
        smoothed[u] = total;
      });
    }
    context.for_each(pixels, [&](std::size_t u) {
      resultant[u] += std::sqrt(std::norm(sums[u].sum));
      counts[u] += sums[u].count;
    });
  }
  // A difference has the noise of two pixels, so its mean resultant length is exp(-variance).
  context.for_each(pixels, [&](std::size_t u) {
    const float length = counts[u] > 0 ? resultant[u] / counts[u] : 1;
    resultant[u] = -std::log(std::clamp(length, 1e-6f, 1.f));
  });
  return resultant;
}

// Here and in `read_observed_phase`, variance = (1 - c^2) / (2 (nlooks - 1) c^2), which holds at a
// high coherence c.
float estimate_nlooks(const ObservedPhase& observed, const Buffer<float>& variance) {
  std::vector<float> nlooks;
  for (std::size_t u = 0; u < variance.size(); u += variance.size() / kSampleSize + 1) {
    const float square = observed.coherence[u] * observed.coherence[u];
    if (observed.valid[u]) nlooks.push_back((1 - square) / (2 * square * variance[u] + 1e-9f));
  }
  if (nlooks.empty()) return kAssumedLooks;
  const auto middle = nlooks.begin() + std::ptrdiff_t(nlooks.size() / 2);
  std::nth_element(nlooks.begin(), middle, nlooks.end());
  return std::min(1 + *middle, kMaxLooks);
}

void apply_weights(Context& context, std::span<const float> weights, ObservedPhase& observed) {
  const auto sum_valid = [&](auto value) {
    return context.sum_chunks({weights.size()}, [&](Chunk chunk) {
      double sum = 0;
      for (std::size_t u = chunk.begin; u < chunk.end; ++u) sum += observed.valid[u] ? value(u) : 0;
      return sum;
    });
  };
  const double sum = sum_valid([&](std::size_t u) { return weights[u]; });
  if (!(sum > 0)) return;
  const double scale = sum_valid([](std::size_t) { return 1; }) / sum;
  context.for_each({weights.size()}, [&](std::size_t u) {
    if (observed.valid[u]) observed.coherence[u] *= float(std::clamp(scale * weights[u], 0., 1.));
  });
}

}  // namespace

ObservedPhase read_observed_phase(Context& context, const Interferogram& igram) {
  const Lattice lattice(igram.extent, {1, 1, 1}, 1);
  const Node size = lattice.size();
  ObservedPhase observed{lattice, Buffer<bool>(size), Buffer<float>(size), Buffer<float>(size)};
  context.for_each_chunk({size}, [&](Chunk chunk) {
    igram.read_cycles(chunk.begin, chunk.end - chunk.begin, &observed.phase[chunk.begin]);
    for (std::size_t u = chunk.begin; u < chunk.end; ++u) {
      const bool valid = observed.valid[u] = !std::isnan(observed.phase[u]);
      const float coherence = igram.coherence.empty() ? 1 : igram.coherence[u];
      observed.coherence[u] = valid ? std::clamp(coherence, 0.f, 1.f) : 0;
      observed.phase[u] = valid ? float(kTau * observed.phase[u]) : 0;
    }
  });

  observed.nlooks = float(std::min(igram.nlooks.value_or(kAssumedLooks), 1e30));
  if (igram.coherence.empty()) {
    const Buffer<float> variance = estimate_noise_variance(context, observed);
    context.for_each({size}, [&](std::size_t u) {
      observed.coherence[u] /=
          std::sqrt(1 + 2 * std::clamp(observed.nlooks - 1, 1.f, kMaxLooks) * variance[u]);
    });
  } else if (!igram.nlooks) {
    observed.nlooks = estimate_nlooks(observed, estimate_noise_variance(context, observed));
  }
  if (!igram.weights.empty()) apply_weights(context, igram.weights, observed);
  return observed;
}

}  // namespace sna::unwrapping::potts
