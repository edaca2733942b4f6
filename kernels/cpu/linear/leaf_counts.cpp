// A test is a few vector instructions for a run of positions. Then each leaf is tallied.
#include <algorithm>
#include <memory>

#include "linear.h"

namespace {

// Unsigned, so that a damaged model's sums wrap as they do on a GPU.
using Run = uint16 __attribute__((vector_size(2 * RUN_LENGTH), aligned(2), may_alias));
using SignedRun = int16 __attribute__((vector_size(2 * RUN_LENGTH), aligned(2)));
using Corners = uint32 __attribute__((vector_size(16)));

// Neighbouring windows often share a leaf. Several ferns at a time hide the wait for its tally.
constexpr uint32 FERNS_AT_ONCE = 4, MAX_LEAVES = 1 << MAX_FERN_DEPTH;
constexpr uint32 FERNS_PER_TASK = 64;

class Counter {
 public:
  explicit Counter(const LeafCounting& job)
      : job_(job),
        planes_(size_t(job.sample_stride) + RUN_LENGTH),
        tallies_(FERNS_AT_ONCE * MAX_LEAVES * job.n_cells()),
        counts_(MAX_LEAVES * (job.n_cells() + job.cells_across + 1)) {}

  void count(uint32 sample, uint32 first_fern, uint32 end_fern) {
    load(sample);
    for (uint32 first = first_fern; first < end_fern; first += FERNS_AT_ONCE) {
      const uint32 n_ferns = smaller(FERNS_AT_ONCE, end_fern - first);
      for (uint32 slot = 0; slot < n_ferns; ++slot) {
        job_.max_taps == 4 ? find_leaves<4>(first + slot, slot)
                           : find_leaves<2>(first + slot, slot);
      }
      tally();
      for (uint32 slot = 0; slot < n_ferns; ++slot) write_codes(sample, first + slot, slot);
    }
  }

  void credit(uint32 sample, uint32 first_fern, uint32 end_fern, int16* all_out) {
    load(sample);
    for (uint32 fern = first_fern; fern < end_fern; ++fern) {
      job_.max_taps == 4 ? find_leaves<4>(fern, 0) : find_leaves<2>(fern, 0);
      const int16* credits = job_.items<const int16>(sample, fern);
      int16* out = all_out + (int64(sample) * job_.n_ferns + fern) * job_.height * job_.width;
      for (size_t run = 0; run < runs_.size(); ++run) {
        int16* to = out + runs_[run].window;
        const size_t end = run + 1 < runs_.size() ? runs_[run + 1].first : weights_.size();
        for (size_t index = runs_[run].first; index < end; ++index) {
          const Corners own = weights_[index];
          *to++ = job_.n_cells() == 1
                      ? credits[leaves_[index]]
                      : window_credit(job_, credits, squares_[index] / (FERNS_AT_ONCE * MAX_LEAVES),
                                      {own[0], own[1], own[2], own[3]}, leaves_[index]);
        }
      }
    }
  }

 private:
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
      squares_.push_back(position.first_cell * FERNS_AT_ONCE * MAX_LEAVES);
    }
    leaves_stride_ = weights_.size() + RUN_LENGTH;
    leaves_.assign(FERNS_AT_ONCE * leaves_stride_, 0);
  }

  template <uint32 MAX_TAPS>
  void find_leaves(uint32 fern, uint32 slot) {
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

  void tally() {
    std::fill(tallies_.begin(), tallies_.end(), Corners{});
    const uint16* leaves = leaves_.data();
    const size_t n_positions = weights_.size(), stride = leaves_stride_;
    if (job_.n_cells() == 1) {
      uint32 counts[FERNS_AT_ONCE][MAX_LEAVES] = {};
      for (size_t index = 0; index < n_positions; ++index) {
        for (uint32 slot = 0; slot < FERNS_AT_ONCE; ++slot) {
          ++counts[slot][leaves[slot * stride + index]];
        }
      }
      for (uint32 entry = 0; entry < FERNS_AT_ONCE * MAX_LEAVES; ++entry) {
        tallies_[entry][0] =
            counts[entry / MAX_LEAVES][entry % MAX_LEAVES] * CELL_STEPS * CELL_STEPS;
      }
      return;
    }
    Corners* tallies = tallies_.data();
    const Corners* all_weights = weights_.data();
    const uint32* squares = squares_.data();
    for (size_t index = 0; index < n_positions; ++index) {
      const Corners weights = all_weights[index];
      Corners* square = tallies + squares[index];
      for (uint32 slot = 0; slot < FERNS_AT_ONCE; ++slot) {
        square[slot * MAX_LEAVES + leaves[slot * stride + index]] += weights;
      }
    }
  }

  void write_codes(uint32 sample, uint32 fern, uint32 slot) {
    const uint32 n_cells = job_.n_cells(), n_leaves = 1u << job_.depth;
    std::fill(counts_.begin(), counts_.end(), 0);
    for (uint32 cell = 0; cell < n_cells; ++cell) {
      const auto* square =
          reinterpret_cast<const uint32*>(&tallies_[(cell * FERNS_AT_ONCE + slot) * MAX_LEAVES]);
      // A corner that lies off the grid has no weight.
      for (uint32 row = 0; row < smaller(job_.cells_down, 2u); ++row) {
        uint32* __restrict counts = &counts_[(cell + row * job_.cells_across) * MAX_LEAVES];
        for (size_t leaf = 0; leaf < MAX_LEAVES; ++leaf) {
          counts[leaf] += square[4 * leaf + 2 * row];
          counts[MAX_LEAVES + leaf] += square[4 * leaf + 2 * row + 1];
        }
      }
    }
    uint8* codes = job_.items<uint8>(sample, fern);
    for (uint32 cell = 0; cell < n_cells; ++cell) {
      const uint32* counts = &counts_[cell * MAX_LEAVES];
      uint32 total = 0;
      for (size_t leaf = 0; leaf < MAX_LEAVES; ++leaf) total += counts[leaf];
      const float scale = count_scale(total);
      uint8* __restrict out = codes + cell * n_leaves;
      for (size_t leaf = 0; leaf < n_leaves; ++leaf) out[leaf] = count_code(counts[leaf], scale);
    }
  }

  struct RunStart {
    int32 offset;
    uint32 first;   // its first position's index among those that are read
    uint32 window;  // and among all
  };

  const LeafCounting& job_;
  uint32 sample_ = ~0u, width_ = 0;
  std::vector<int16> planes_;
  std::vector<RunStart> runs_;
  std::vector<Corners> weights_;  // by position
  std::vector<uint32> squares_;   // by position: where its square's tallies begin
  std::vector<uint16> leaves_;    // by slot, then position
  size_t leaves_stride_ = 0;
  std::vector<Corners> tallies_;  // by square, slot and leaf
  std::vector<uint32> counts_;    // by cell and leaf
};

// Calls visit(counter, sample, first fern, end fern) for all.
template <class Visit>
void visit_ferns(const LeafCounting& job, Workers& workers, Visit visit) {
  const uint32 n_groups = (job.n_ferns + FERNS_PER_TASK - 1) / FERNS_PER_TASK;
  const int64 n_items = int64(job.n_samples) * n_groups;
  // A task is about a million tests of a fern, so that small calls start no thread.
  const int64 n_windows = smaller<int64>(int64(job.height) * job.width, job.max_runs * RUN_LENGTH);
  const int64 step = larger<int64>(1, (1 << 20) / (FERNS_PER_TASK * (n_windows + 128)));
  std::vector<std::unique_ptr<Counter>> counters(size_t(workers.n_threads()));
  workers.run((n_items + step - 1) / step, [&](int64 task, int thread) {
    auto& counter = counters[size_t(thread)];
    if (!counter) counter = std::make_unique<Counter>(job);
    run_tuned([&] {
      for (int64 item = task * step; item < smaller(n_items, (task + 1) * step); ++item) {
        const uint32 first = uint32(item % n_groups) * FERNS_PER_TASK;
        visit(*counter, uint32(item / n_groups), first,
              smaller(first + FERNS_PER_TASK, job.n_ferns));
      }
    });
  });
}

}  // namespace

void count_leaves(const LeafCounting& job, Workers& workers) {
  visit_ferns(job, workers, [](Counter& counter, auto... part) { counter.count(part...); });
}

void credit_windows(const LeafCounting& job, int16* out, Workers& workers) {
  visit_ferns(job, workers,
              [out](Counter& counter, auto... part) { counter.credit(part..., out); });
}
