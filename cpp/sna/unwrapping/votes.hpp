// The edge data of unwrapping: the gain of an edge for each integer cycle offset between its nodes.
//
// Every other offset has zero gain, so the cost of a jump is truncated. This preserves a
// discontinuity, such as a fault, that a convex cost would spread over the scene.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "sna/graph/concepts.hpp"

namespace sna::unwrapping {

using Cycles = std::int32_t;

struct Votes {
  // A boundary along a fault can have more offsets; those with the lowest gain are dropped.
  static constexpr int kCapacity = 3;

  struct Vote {
    Cycles offset = 0;  // The cycles of the arc's target minus those of its source.
    float gain = 0;
  };
  std::array<Vote, kCapacity> votes;  // In order of decreasing gain.

  Cycles best_offset() const { return votes[0].offset; }
  float margin() const { return votes[0].gain - votes[1].gain; }

  float gain(Cycles offset) const {
    float sum = 0;
    for (const Vote& vote : votes) sum += vote.gain * float(vote.offset == offset);
    return sum;
  }

  // The highest gain of any offset other than `offset`.
  float alternative_gain(Cycles offset) const { return votes[best_offset() == offset].gain; }

  Votes shifted(Cycles shift) const {
    Votes result = *this;
    for (Vote& vote : result.votes) vote.offset += shift;
    return result;
  }

  // The votes of the reverse arc.
  Votes reversed() const {
    Votes result = *this;
    for (Vote& vote : result.votes) vote.offset = -vote.offset;
    return result;
  }

  void add(Vote vote) {
    int i = 0;
    while (i < kCapacity - 1 && votes[i].offset != vote.offset) ++i;
    if (votes[i].offset == vote.offset) vote.gain += votes[i].gain;
    if (!(vote.gain > votes[i].gain)) return;
    for (; i > 0 && vote.gain > votes[i - 1].gain; --i) votes[i] = votes[i - 1];
    votes[i] = vote;
  }

  Votes& operator+=(const Votes& other) {
    if (votes[0].gain == 0) return *this = other;
    for (int i = 0; i < kCapacity && other.votes[i].gain > 0; ++i) add(other.votes[i]);
    return *this;
  }
};
static_assert(DirectedEdgeData<Votes>);

}  // namespace sna::unwrapping
