// Scores all of one candidate's thresholds from its histograms, one class at a time.
// A warp does it together: lane l keeps the tallies of codes 8l .. 8l+7 in registers.
#pragma once

#include "warp.cuh"

constexpr uint32 CODES_PER_LANE = N_CODES / WARP;

struct alignas(16) Histogram {
  uint32 counts[N_CODES];

  PORTABLE uint4* own_counts() { return reinterpret_cast<uint4*>(counts) + 2 * lane_index(); }
  PORTABLE void clear() { own_counts()[0] = own_counts()[1] = make_uint4(0, 0, 0, 0); }
};

// With `packed`, a count is four bytes, for four classes: they are summed and multiplied at once.
// That needs a node of at most 255 rows.
template <class Count, bool packed>
class Sweep {
 public:
  // Takes in one class's histogram, and clears it for the next.
  PORTABLE void absorb(Histogram& histogram) {
    const uint4 low = histogram.own_counts()[0], high = histogram.own_counts()[1];
    histogram.clear();
    uint32 counts[CODES_PER_LANE] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    const uint32 missing = from_lane(high.w, WARP - 1);
    if (lane_index() == WARP - 1) counts[CODES_PER_LANE - 1] = 0;
#pragma unroll
    for (uint32 code = 1; code < CODES_PER_LANE; ++code) counts[code] += counts[code - 1];
    const uint32 running = warp_running_sum(counts[CODES_PER_LANE - 1]);
    const uint32 before = running - counts[CODES_PER_LANE - 1];
    const uint32 all = from_lane(running, WARP - 1) + missing;
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      add_class(left_[code], before + counts[code], all);
    }
    node_squares_ = add_product(node_squares_, all, all);
    if (missing) {
      add_class(missing_, missing, all);
#pragma unroll
      for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
        mixed_[code] = add_product(mixed_[code], before + counts[code], missing);
      }
    }
  }

  // Every lane gets the result.
  PORTABLE Split best(const Candidates& candidates, uint32 candidate, uint32 n_rows) const {
    const uint32 first_code = lane_index() * CODES_PER_LANE;
    uint32 previous = __shfl_up_sync(ALL_LANES, uint32(left_[CODES_PER_LANE - 1].rows), 1);
    if (first_code == 0) previous = 0;
    uint32 occupied = 0;
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      occupied |= uint32(uint32(left_[code].rows) != previous) << code;
      previous = uint32(left_[code].rows);
    }
    const uint32 low = warp_minimum(occupied ? first_code + first_lane(occupied) : MISSING);
    const uint32 high = ~warp_minimum(occupied ? ~(first_code + 31 - __clz(occupied)) : ~0u);
    const Range range = {low, high, missing_.rows > 0};
    if (!range.varies()) return Split::none();

    uint32 tried = occupied;
    if (candidates.spec.random_thresholds) {
      const uint32 own = candidates.random_threshold(candidate, range) - first_code;
      tried = own < CODES_PER_LANE ? 1u << own : 0;
    }
    Split best = Split::none();
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      if (!(tried >> code & 1)) continue;
      auto try_side = [&](Tally<Count> left, uint32 missing_left) {
        const uint32 cost =
            gini_cost(left, Count(n_rows), node_squares_, candidates.spec.min_rows_leaf);
        best.keep_better(Split::of(cost, candidate, first_code + code, missing_left));
      };
      const Tally<Count> left = left_[code];
      try_side(left, !range.has_missing && majority_is_left(uint32(left.rows), n_rows));
      if (range.has_missing) {
        try_side({left.rows + missing_.rows, left.squares + 2 * mixed_[code] + missing_.squares,
                  left.cross + missing_.cross},
                 1);
      }
    }
    best = warp_best(best);
    if (!best.found() || candidates.spec.random_thresholds) return best.ranked(candidates.spec);

    const uint32 passed = smaller(uint32(larger(int32(best.threshold() + 1 - first_code), 0)), 8u);
    const uint32 later = occupied >> passed << passed;
    const uint32 next = warp_minimum(later ? first_code + first_lane(later) : MISSING);
    return Split::of(best.cost(), candidate, midway(best.threshold(), next), best.missing_left())
        .ranked(candidates.spec);
  }

 private:
  PORTABLE static Count add_product(Count sum, uint32 a, uint32 b) {
    return packed ? Count(__dp4a(a, b, uint32(sum))) : sum + Count(a) * Count(b);
  }

  PORTABLE static void add_class(Tally<Count>& tally, uint32 left, uint32 all) {
    tally.rows = add_product(tally.rows, left, packed ? 0x01010101u : 1u);
    tally.squares = add_product(tally.squares, left, left);
    tally.cross = add_product(tally.cross, left, all);
  }

  Tally<Count> left_[CODES_PER_LANE], missing_;
  Count mixed_[CODES_PER_LANE] = {};  // left rows times missing rows, summed over classes
  Count node_squares_ = 0;
};
