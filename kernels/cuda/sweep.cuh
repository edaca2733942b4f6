// Scores all of one candidate's thresholds from its histograms, one class or target at a time.
// A warp does it together: lane l keeps the tallies of codes 8l .. 8l+7 in registers.
#pragma once

#include "rows.cuh"

constexpr uint32 CODES_PER_LANE = N_CODES / WARP;

// A histogram added up from the left. The missing code is left out of `left`, but not of `all`.
template <class Word>
struct Running {
  Word left[CODES_PER_LANE], missing, all;

  // From each lane's own bins, in `left`.
  PORTABLE void add_up() {
    missing = HAS_MISSING ? from_lane(left[CODES_PER_LANE - 1], WARP - 1) : 0;
    if (HAS_MISSING && lane_index() == WARP - 1) left[CODES_PER_LANE - 1] = 0;
#pragma unroll
    for (uint32 code = 1; code < CODES_PER_LANE; ++code) left[code] += left[code - 1];
    const Word running = warp_running_sum(left[CODES_PER_LANE - 1]);
    const Word before = running - left[CODES_PER_LANE - 1];
    all = from_lane(running, WARP - 1) + missing;
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) left[code] += before;
  }

  // Some bits of each word, where words hold several sums.
  PORTABLE Running field(uint32 shift, Word mask) const {
    Running part;
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code)
      part.left[code] = left[code] >> shift & mask;
    part.missing = missing >> shift & mask, part.all = all >> shift & mask;
    return part;
  }
};

struct alignas(16) Histogram {
  uint32 counts[N_CODES];

  PORTABLE uint4* own_counts() { return reinterpret_cast<uint4*>(counts) + 2 * lane_index(); }
  PORTABLE void clear() { own_counts()[0] = own_counts()[1] = make_uint4(0, 0, 0, 0); }

  // Leaves it clear for the next use.
  PORTABLE Running<uint32> take() {
    const uint4 low = own_counts()[0], high = own_counts()[1];
    clear();
    Running<uint32> running = {{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w}, 0, 0};
    running.add_up();
    return running;
  }
};

// For the steps of a node too large for 32 bits.
struct WideHistogram {
  uint64 sums[N_CODES];

  PORTABLE Running<uint64> take() {
    Running<uint64> running;
    uint64* own = sums + CODES_PER_LANE * lane_index();
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code)
      running.left[code] = own[code], own[code] = 0;
    running.add_up();
    return running;
  }
};

template <class Count>
class Sweep {
 public:
  PORTABLE explicit Sweep(const NodeScorer<Count>& scorer) : scorer_(scorer) {}

  PORTABLE void add_class(const Running<uint32>& counts) {
    const Count all = Count(counts.all), missing = Count(counts.missing);
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      scorer_.add_class(left_[code], Count(counts.left[code]), all);
    }
    scorer_.node_terms += scorer_.term(all);
    if (!missing) return;
    missing_rows_ += missing, missing_cross_ += missing * all;
#pragma unroll
    for (uint32 code = 0; HAS_CLASSES && code < CODES_PER_LANE; ++code) {
      Tally<Count> without, with;
      scorer_.add_class(without, Count(counts.left[code]), all);
      scorer_.add_class(with, Count(counts.left[code]) + missing, all);
      missing_terms_[code] += with.terms - without.terms;
    }
  }

  // A count is four bytes, for four classes. Gini sums and multiplies them at once.
  PORTABLE void add_four_classes(const Running<uint32>& counts) {
    if (CRITERIA & ENTROPY) {
#pragma unroll 1
      for (uint32 shift = 0; shift < 32 && counts.all >> shift; shift += 8) {
        add_class(counts.field(shift, 255));
      }
      return;
    }
    constexpr uint32 ONES = 0x01010101u;
    auto add = [](Count& sum, uint32 a, uint32 b) { sum = Count(__dp4a(a, b, uint32(sum))); };
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      const uint32 left = counts.left[code];
      add(left_[code].rows, left, ONES);
      add(left_[code].terms, left, left);
      add(left_[code].cross, left, counts.all);
    }
    add(scorer_.node_terms, counts.all, counts.all);
    if (!counts.missing) return;
    add(missing_rows_, counts.missing, ONES);
    add(missing_cross_, counts.missing, counts.all);
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      add(missing_terms_[code], counts.left[code], counts.missing);
      add(missing_terms_[code], counts.left[code] + counts.missing, counts.missing);
    }
  }

  // After all classes.
  template <class Word>
  PORTABLE void add_target(const Running<Word>& sums) {
    const auto centre = Centre<Count>::of(Count(sums.all), scorer_.n_rows());
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      const Count sum = Count(sums.left[code]), rows = left_[code].rows;
      separations_[0][code] += scorer_.separation(sum, rows, centre);
      if (missing_rows_) {
        separations_[1][code] +=
            scorer_.separation(sum + Count(sums.missing), rows + missing_rows_, centre);
      }
    }
  }

  // Every lane gets the result.
  PORTABLE Split best(const Candidates& candidates, uint32 candidate) const {
    const uint32 first_code = lane_index() * CODES_PER_LANE, n_rows = uint32(scorer_.n_rows());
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
    const Range range = {low, high, missing_rows_ > 0};
    if (!range.varies()) return Split::none();

    uint32 tried = occupied;
    if (RANDOM_THRESHOLDS) {
      const uint32 own = candidates.random_threshold(candidate, range) - first_code;
      tried = own < CODES_PER_LANE ? 1u << own : 0;
    }
    Split best = Split::none();
#pragma unroll
    for (uint32 code = 0; code < CODES_PER_LANE; ++code) {
      if (!(tried >> code & 1)) continue;
      auto try_side = [&](Tally<Count> left, float separation, uint32 missing_left) {
        best.keep_better(
            Split::of(scorer_.cost(left, separation), candidate, first_code + code, missing_left));
      };
      const Tally<Count> left = left_[code];
      try_side(left, separations_[0][code],
               !range.has_missing && majority_is_left(uint32(left.rows), n_rows));
      if (range.has_missing) {
        try_side({left.rows + missing_rows_, left.terms + missing_terms_[code],
                  left.cross + missing_cross_},
                 separations_[1][code], 1);
      }
    }
    best = scorer_.judged(warp_best(best));
    if (!best.found() || RANDOM_THRESHOLDS) return best.ranked(candidates.spec);

    const uint32 passed = smaller(uint32(larger(int32(best.threshold() + 1 - first_code), 0)), 8u);
    const uint32 later = occupied >> passed << passed;
    const uint32 next = warp_minimum(later ? first_code + first_lane(later) : MISSING);
    return Split::of(best.cost(), candidate, midway(best.threshold(), next), best.missing_left())
        .ranked(candidates.spec);
  }

 private:
  NodeScorer<Count> scorer_;
  Tally<Count> left_[CODES_PER_LANE];
  // What the missing values add to a tally when they go left.
  Count missing_rows_ = 0, missing_cross_ = 0, missing_terms_[CODES_PER_LANE] = {};
  float separations_[2][CODES_PER_LANE] = {};  // by the missing values' side
};
