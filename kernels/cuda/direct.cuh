// Scores thresholds by comparing a small node's staged values with them, with no histogram.
// Each lane works alone, on its own candidate and threshold.
#pragma once

#include "gather.cuh"

// Seats a warp for a round of candidates. The width is a power of two, for the shuffles.
PORTABLE Seat warp_seat(uint32 n_candidates) {
  const uint32 bits = 32 - __clz(n_candidates - 1);
  return {lane_index() & ((1u << bits) - 1), lane_index() >> bits, WARP >> bits};
}

// Joins the ranges of the lanes that staged the same candidate.
PORTABLE Range join_ranges(Range range, Seat seat) {
  for (uint32 step = WARP / 2; step * seat.row_step >= WARP; step /= 2) {
    const uint32 own = range.low | range.high << 8 | uint32(range.has_missing) << 16;
    const uint32 other = __shfl_xor_sync(ALL_LANES, own, step);
    range = {smaller(range.low, other & 255), larger(range.high, other >> 8 & 255),
             bool((own | other) >> 16)};
  }
  return range;
}

// One bit for each of up to 32 values: whether it goes left. Bits past n_values mean nothing.
PORTABLE uint32 left_bits(const uint32* words, uint32 n_values, uint32 threshold,
                          uint32 missing_left) {
  constexpr uint32 ONES = 0x01010101u, TOPS = 0x80808080u;
  const uint32 limits = threshold * ONES;
  uint32 bits = 0;
  for (uint32 first = 0; first < n_values; first += 4) {
    // Four comparisons at once: the low seven bits by a subtraction, then the top bit.
    const uint32 word = words[first / 4], low_bits = word & ~TOPS;
    const uint32 low_at_most = (limits | TOPS) - low_bits;
    uint32 left = (~word & limits) | (~(word ^ limits) & low_at_most);
    if (missing_left) left |= word & (low_bits + ONES);
    bits |= (left & TOPS) * 0x00204081u >> 28 << first;
  }
  return bits;
}

struct DirectSearch {
  const uint32* words;     // this lane's candidate
  const uint32* run_ends;  // a bit for each row that is the last of its class
  uint32 n_rows, min_rows;

  PORTABLE Split try_side(uint32 candidate, uint32 threshold, uint32 missing_left,
                          bool has_missing) const {
    Tally<int32> tally;
    int32 node_squares = 0, left = 0, run_begin = -1;
    for (uint32 first = 0; first < n_rows; first += WARP) {
      uint32 bits =
          left_bits(words + first / 4, smaller(n_rows - first, WARP), threshold, missing_left);
      for (uint32 ends = run_ends[first / WARP]; ends; ends &= ends - 1) {
        const uint32 run = ends ^ (ends - 1);
        const int32 last = first + 31 - __clz(run), all = last - run_begin;
        tally.add_class(left + __popc(bits & run), all);
        node_squares += all * all;
        bits &= ~run, left = 0, run_begin = last;
      }
      left += __popc(bits);
    }
    return Split::of(gini_cost(tally, int32(n_rows), node_squares, min_rows), candidate, threshold,
                     has_missing ? missing_left : majority_is_left(tally.rows, n_rows));
  }

  PORTABLE Split try_threshold(uint32 candidate, uint32 threshold, bool has_missing) const {
    Split best = Split::none();
#pragma unroll 1
    for (uint32 side = 0; side <= has_missing; ++side) {
      best.keep_better(try_side(candidate, threshold, side, has_missing));
    }
    return best;
  }
};
