// Scores thresholds by comparing a small node's staged values with them, with no histogram.
// Each lane has its own candidate and threshold.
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
             HAS_MISSING && (own | other) >> 16};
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

template <uint32 capacity>
struct StagedSteps {
  alignas(8) uint16 steps[HAS_TARGETS ? capacity : 4];
};

// A small node's steps, for one target at a time. A whole warp stages them.
template <uint32 capacity>
class NodeSteps {
 public:
  PORTABLE NodeSteps(StagedSteps<capacity>& staged, const Row* rows, uint32 n_rows, uint32 shift)
      : steps(staged.steps), rows_(rows), n_rows_(n_rows), shift_(shift) {}

  // With one target, only the first call has work to do.
  PORTABLE void stage(const TreeSpec& spec, uint32 target) {
    if (!HAS_TARGETS || target == target_) return;
    const StepReader reader(spec, target_ = target, shift_, rows_);
    uint32 sum = 0;
    __syncwarp();
    for (uint32 row = lane_index(); row < n_rows_; row += WARP) {
      sum += steps[row] = uint16(reader.read(spec, rows_[row]));
    }
    centre = Centre<int32>::of(int32(warp_sum(sum)), int32(n_rows_));
    __syncwarp();
  }

  // The sum over those of up to 32 rows whose bits are set.
  PORTABLE uint32 masked_sum(uint32 first, uint32 bits) const {
    const uint2* fours = reinterpret_cast<const uint2*>(steps + first);
    uint32 sum = 0;
    for (; bits; bits >>= 4, ++fours) {
      const uint32 flags = (bits & 15) * 0x00204081u & 0x01010101u;
      sum = __dp2a_hi(fours->y, flags, __dp2a_lo(fours->x, flags, sum));
    }
    return sum;
  }

  uint16* const steps;
  Centre<int32> centre = {0, 0};

 private:
  const Row* const rows_;
  const uint32 n_rows_, shift_;
  uint32 target_ = ~0u;
};

// A whole warp calls it, since the lanes share the steps. Idle lanes must discard their result.
template <uint32 capacity>
struct DirectSearch {
  const TreeSpec& spec;
  NodeScorer<int32> scorer;
  NodeSteps<capacity>& steps;
  const uint32* words;     // this lane's candidate
  const uint32* run_ends;  // a bit for each row that is the last of its class

  PORTABLE Split try_side(uint32 candidate, uint32 threshold, uint32 missing_left,
                          bool has_missing) {
    const uint32 n_rows = uint32(scorer.n_rows());
    Tally<int32> tally;
    float separation = 0;
    scorer.node_terms = 0;
    for (uint32 pass = 0; pass < n_passes(spec); ++pass) {
      steps.stage(spec, pass);
      int32 left = 0, run_begin = -1, sum = 0;
      for (uint32 first = 0; first < n_rows; first += WARP) {
        const uint32 size = smaller(n_rows - first, WARP);
        uint32 bits = left_bits(words + first / 4, size, threshold, missing_left);
        if (HAS_TARGETS) sum += steps.masked_sum(first, bits & ALL_LANES >> (WARP - size));
        for (uint32 ends = pass ? 0 : run_ends[first / WARP]; ends; ends &= ends - 1) {
          const uint32 run = ends ^ (ends - 1);
          const int32 last = first + 31 - __clz(run), all = last - run_begin;
          scorer.add_class(tally, left + __popc(bits & run), all);
          scorer.node_terms += scorer.term(all);
          bits &= ~run, left = 0, run_begin = last;
        }
        left += __popc(bits);
      }
      if (HAS_TARGETS) separation += scorer.separation(sum, tally.rows, steps.centre);
    }
    return Split::of(scorer.cost(tally, separation), candidate, threshold,
                     has_missing ? missing_left : majority_is_left(tally.rows, n_rows));
  }

  PORTABLE Split try_threshold(uint32 candidate, uint32 threshold, bool has_missing,
                               bool any_missing) {
    if (!HAS_MISSING) return scorer.judged(try_side(candidate, threshold, 0, false));
    Split best = Split::none();
#pragma unroll 1
    for (uint32 side = 0; side <= any_missing; ++side) {
      best.keep_better(try_side(candidate, threshold, side, has_missing));
    }
    return scorer.judged(best);
  }
};
