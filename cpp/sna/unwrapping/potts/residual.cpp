#include "sna/unwrapping/potts/residual.hpp"

namespace sna::unwrapping::potts {
namespace {

// The standard deviation of the true gradient, in radians per pixel. pi is about 3 sigma.
constexpr double kGradientSigma = 1;
constexpr int kHalf = ZeroOffsetProbability::kPhaseSteps;
constexpr double kStep = std::numbers::pi / kHalf;

// An unnormalized symmetric density, sampled at intervals of kStep, with 0 at the center.
using Density = std::vector<double>;

// Returns the multilook phase density. Given the summed power of one image, which has a gamma
// distribution, the interferogram is a constant in Gaussian noise, whose phase has a closed form.
// The mean over that power equals the usual hypergeometric expression, but cannot overflow.
Density compute_noise_density(double coherence, double nlooks) {
  Density density(2 * kHalf + 1);
  const double square = std::min(coherence * coherence, 0.9999);
  // The trapezoid rule in the logarithm of the power, in deviations from its mode.
  for (double deviations = -7; deviations <= 4; ++deviations) {
    const double log_power = deviations / std::sqrt(nlooks);
    const double weight = std::exp(nlooks * (log_power - std::expm1(log_power)));
    const double snr = nlooks * std::exp(log_power) * square / (1 - square);
    for (int i = 0; i <= kHalf; ++i) {
      const double projection = std::sqrt(snr) * std::cos(i * kStep);
      const double peak = projection * std::exp(std::min(0., projection * projection - snr)) *
                          std::erfc(-projection);
      density[kHalf + i] += weight * (std::exp(-snr) + std::sqrt(std::numbers::pi) * peak);
      density[kHalf - i] = density[kHalf + i];
    }
  }
  density.front() = density.back() /= 2;  // -pi and pi are the same angle.
  return density;
}

Density convolve(const Density& a, const Density& b) {
  Density sum(a.size() + b.size() - 1);
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) sum[i + j] += a[i] * b[j];
  }
  return sum;
}

}  // namespace

ZeroOffsetProbability::ZeroOffsetProbability(float nlooks) {
  Density gradient;
  for (int i = -2 * kHalf; i <= 2 * kHalf; ++i) {
    gradient.push_back(std::exp(-0.5 * std::pow(i * kStep / kGradientSigma, 2)));
  }
  for (int row = 0; row <= kCoherenceSteps; ++row) {
    const Density noise =
        compute_noise_density(double(row) / kCoherenceSteps, std::min(nlooks, 1e4f));
    const Density difference = convolve(convolve(noise, noise), gradient);
    for (std::size_t i = 0; i < 2 * kHalf; ++i) {
      double total = 0;
      for (std::size_t j = i; j < difference.size(); j += 2 * kHalf) total += difference[j];
      table_[row][i] = float(difference[difference.size() / 2 + i] / total);
    }
  }
}

}  // namespace sna::unwrapping::potts
