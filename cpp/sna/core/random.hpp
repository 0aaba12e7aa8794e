// Counter-based random numbers: functions of a seed and an index, with no per-thread state.
#pragma once

#include <cstdint>

namespace sna {

// Returns the SplitMix64 finalizer (Steele, Lea and Flood, "Fast Splittable Pseudorandom Number
// Generators") of state number `counter` after `seed`.
inline std::uint64_t draw_bits(std::uint64_t seed, std::uint64_t counter) {
  std::uint64_t x = seed + (counter + 1) * 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

// Uniform on [0, 1).
inline float draw_uniform(std::uint64_t seed, std::uint64_t counter) {
  return float(draw_bits(seed, counter) >> 40) * 0x1p-24f;
}

// Generates an independent seed for each step of a serial algorithm.
class SeedSequence {
 public:
  explicit SeedSequence(std::uint64_t seed) : seed_(draw_bits(seed, 0)) {}
  std::uint64_t next() { return draw_bits(seed_, count_++); }

 private:
  std::uint64_t seed_, count_ = 0;
};

}  // namespace sna
