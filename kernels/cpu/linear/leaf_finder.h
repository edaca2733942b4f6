// Finds the leaves of one sample's windows in a few ferns, each of which has a slot.
// A test is a few vector instructions for a run of positions.
#pragma once

#include <algorithm>
#include <vector>

#include "../../common/ferns.h"

// Unsigned, so that a damaged model's sums wrap as they do on a GPU.
using Run = uint16 __attribute__((vector_size(2 * RUN_LENGTH), aligned(2), may_alias));
using SignedRun = int16 __attribute__((vector_size(2 * RUN_LENGTH), aligned(2)));
using Corners = uint32 __attribute__((vector_size(16)));

constexpr uint32 MAX_LEAVES = 1 << MAX_FERN_DEPTH;

class LeafFinder {
 protected:
  LeafFinder(const LeafCounting& job, uint32 n_slots, uint32 cell_stride)
      : job_(job),
        n_slots_(n_slots),
        cell_stride_(cell_stride),
        planes_(size_t(job.sample_stride) + RUN_LENGTH) {}

  // A copy, so that a row's last run may read past the sample's end.
  void load(uint32 sample) {
    if (sample == sample_) return;
    sample_ = sample;
    std::copy_n(job_.planes + sample * job_.sample_stride, job_.sample_stride, planes_.begin());
    if (job_.width_of(sample) == width_) return;
    width_ = job_.width_of(sample);
    const FernWindows positions(job_, sample);
    runs_.clear(), weights_.clear(), squares_.clear();
    for (uint32 index = 0; index < positions.size(); ++index) {
      const FernWindow position = positions.at(job_, index);
      const uint16* weights = position.weights;
      if (index % RUN_LENGTH == 0) {
        runs_.push_back(
            {position.offset, uint32(weights_.size()), job_.window_index(position.offset)});
      }
      if (!weights[0]) continue;
      weights_.push_back(Corners{weights[0], weights[1], weights[2], weights[3]});
      squares_.push_back(position.first_cell * cell_stride_);
    }
    leaves_stride_ = weights_.size() + RUN_LENGTH;
    leaves_.assign(n_slots_ * leaves_stride_, 0);
  }

  void find_leaves(uint32 fern, uint32 slot) {
    job_.max_taps == 4 ? test_runs<4>(fern, slot) : test_runs<2>(fern, slot);
  }

  template <uint32 MAX_TAPS>
  void test_runs(uint32 fern, uint32 slot) {
    const int16* taps[MAX_FERN_DEPTH][MAX_TAPS];
    Run second_masks[MAX_FERN_DEPTH];
    SignedRun thresholds[MAX_FERN_DEPTH];
    const uint32 depth = job_.depth;
    for (uint32 level = 0; level < depth; ++level) {
      const FernTest& test = job_.tests[fern * depth + level];
      for (uint32 tap = 0; tap < MAX_TAPS; ++tap) {
        taps[level][tap] = planes_.data() + job_.offset(test.taps[tap]);
      }
      second_masks[level] = test.n_taps > 1 ? ~Run{} : Run{};
      thresholds[level] = SignedRun{} + test.threshold;
    }
    uint16* leaves = leaves_.data() + slot * leaves_stride_;
    for (const RunStart run : runs_) {
      Run leaf = {};
#pragma GCC unroll 5
      for (uint32 level = 0; level < MAX_FERN_DEPTH; ++level) {
        if (level == depth) break;
        auto read = [&](uint32 tap) {
          return reinterpret_cast<const Run*>(taps[level][tap] + run.offset);
        };
        Run value = *read(0) - (*read(1) & second_masks[level]);
        if constexpr (MAX_TAPS == 4) value += *read(2) - *read(3);
        leaf += leaf - Run(SignedRun(value) > thresholds[level]);
      }
      *reinterpret_cast<Run*>(leaves + run.first) = leaf;
    }
  }

  struct RunStart {
    int32 offset;
    uint32 first;   // its first position's index among those that are read
    uint32 window;  // and among all
  };

  const LeafCounting& job_;
  const uint32 n_slots_, cell_stride_;
  uint32 sample_ = ~0u, width_ = 0;
  std::vector<int16> planes_;
  std::vector<RunStart> runs_;
  std::vector<Corners> weights_;  // by position
  std::vector<uint32> squares_;   // by position: its first cell, times cell_stride_
  std::vector<uint16> leaves_;    // by slot, then position
  size_t leaves_stride_ = 0;
};
