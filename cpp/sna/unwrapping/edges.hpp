// The votes of the edges between adjacent pixels.
//
// The expected phase difference of an edge is the local gradient. That gradient is known only
// modulo one cycle, so on steep terrain an edge votes for both aliases and aggregation decides.
#pragma once

#include <bit>

#include "sna/unwrapping/filter.hpp"
#include "sna/unwrapping/votes.hpp"

namespace sna::unwrapping {

// Two votes packed into one finite float. From the highest bit: whether the second offset is the
// lower (1 bit), the two gains (14 bits each), and the first offset (3 bits).
struct PixelVotes : Votes {
  static float pack(float offset, bool is_second_lower, float gain, float second_gain) {
    const auto quantize = [](float value) {
      return std::bit_cast<std::uint32_t>(value) >> 17 & 0x3FFF;
    };
    return std::bit_cast<float>(std::uint32_t(is_second_lower) << 31 | quantize(gain) << 17 |
                                quantize(second_gain) << 3 | (std::uint32_t(Cycles(offset)) & 7));
  }

  static Cycles get_offset(std::uint32_t bits) { return Cycles(bits << 29) >> 29; }
  static Cycles get_second_direction(std::uint32_t bits) { return Cycles(bits) >> 31 | 1; }
  static float get_gain(std::uint32_t bits) { return std::bit_cast<float>(bits & 0x7FFE0000); }
  static float get_second_gain(std::uint32_t bits) { return get_gain(bits << 14); }

  static Votes from_step(const Lattice::Step&, float packed, bool forward) {
    const auto bits = std::bit_cast<std::uint32_t>(packed);
    const Cycles sign = forward ? 1 : -1, offset = get_offset(bits);
    return {{{{sign * offset, get_gain(bits)},
              {sign * (offset + get_second_direction(bits)), get_second_gain(bits)},
              {}}}};
  }
};

using PhaseGrid = Grid<PixelVotes>;

PhaseGrid compute_edge_votes(Context& context, const Lattice& lattice,
                             const FilteredPhase& filtered);

}  // namespace sna::unwrapping
