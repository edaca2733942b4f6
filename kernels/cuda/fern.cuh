// One fern's tests, in registers.
#pragma once

#include "../common/ferns.h"

template <uint32 MAX_TAPS>
class Fern {
 public:
  PORTABLE Fern(const LeafCounting& job, uint32 fern) : depth_(job.depth) {
#pragma unroll
    for (uint32 level = 0; level < MAX_FERN_DEPTH; ++level) {
      const FernTest& test = job.tests[fern * depth_ + smaller(level, depth_ - 1)];
#pragma unroll
      for (uint32 tap = 0; tap < MAX_TAPS; ++tap) taps_[level][tap] = job.offset(test.taps[tap]);
      thresholds_[level] = test.threshold;
      second_masks_[level] = test.n_taps > 1 ? -1 : 0;
    }
  }

  PORTABLE uint32 leaf(const int16* window) const {
    uint32 leaf = 0;
#pragma unroll
    for (uint32 level = 0; level < MAX_FERN_DEPTH; ++level) {
      if (level < depth_) {
        const int32* taps = taps_[level];
        int32 value = __ldg(window + taps[0]) - (__ldg(window + taps[1]) & second_masks_[level]);
        if constexpr (MAX_TAPS == 4) value += __ldg(window + taps[2]) - __ldg(window + taps[3]);
        leaf += leaf + (int16(value) > thresholds_[level]);
      }
    }
    return leaf;
  }

 private:
  uint32 depth_;
  int32 taps_[MAX_FERN_DEPTH][MAX_TAPS], thresholds_[MAX_FERN_DEPTH], second_masks_[MAX_FERN_DEPTH];
};
