// Tallies the leaves that each sample's windows reach.
#include <algorithm>
#include <memory>

#include "leaf_finder.h"
#include "linear.h"

namespace {

// Neighbouring windows often share a leaf. Several ferns at a time hide the wait for its tally.
constexpr uint32 FERNS_AT_ONCE = 8;
constexpr uint32 FERNS_PER_TASK = 64;

class Counter : LeafFinder {
 public:
  explicit Counter(const LeafCounting& job)
      : LeafFinder(job, FERNS_AT_ONCE, FERNS_AT_ONCE * MAX_LEAVES),
        tallies_(FERNS_AT_ONCE * MAX_LEAVES * job.n_cells()),
        counts_(MAX_LEAVES * (job.n_cells() + job.cells_across + 1)) {}

  void count(uint32 sample, uint32 first_fern, uint32 end_fern) {
    load(sample);
    if (job_.n_cells() == 1) {
      for (uint32 fern = first_fern; fern < end_fern; ++fern) {
        uint32 counts[MAX_LEAVES];
        job_.max_taps == 4 ? count_by_bits<4>(fern, counts) : count_by_bits<2>(fern, counts);
        write_cell(counts, job_.items<uint8>(sample, fern));
      }
      return;
    }
    for (uint32 first = first_fern; first < end_fern; first += FERNS_AT_ONCE) {
      const uint32 n_ferns = smaller(FERNS_AT_ONCE, end_fern - first);
      for (uint32 slot = 0; slot < n_ferns; ++slot) find_leaves(first + slot, slot);
      tally();
      for (uint32 slot = 0; slot < n_ferns; ++slot) write_codes(sample, first + slot, slot);
    }
  }

  void credit(uint32 sample, uint32 first_fern, uint32 end_fern, int16* all_out) {
    load(sample);
    for (uint32 fern = first_fern; fern < end_fern; ++fern) {
      find_leaves(fern, 0);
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
  // With one cell no window has a weight, so outcomes are packed as bits and counted 64 at a time.
  // It counts the windows that pass each set of tests, from which those of each leaf follow.
  template <uint32 MAX_TAPS>
  void count_by_bits(uint32 fern, uint32 (&counts)[MAX_LEAVES]) const {
    std::fill_n(counts, MAX_LEAVES, 0);
    for (size_t first = 0; first < runs_.size(); first += RUNS_PER_GROUP) {
      const size_t n_runs = smaller(runs_.size() - first, RUNS_PER_GROUP);
      const Run are_read = are_read_[first / RUNS_PER_GROUP].bits;
      Words passed[MAX_FERN_DEPTH] = {};  // the last test comes first, as in a leaf's number
      for (uint32 level = 0; level < job_.depth; ++level) {
        const Test<MAX_TAPS> test(*this, fern, level);
        Run bits = {};
        for (size_t run = first; run < first + n_runs; ++run) test.append(bits, runs_[run].offset);
        passed[job_.depth - 1 - level] = Words(bits & are_read);
      }
      // Few runs fill only the low bits of each lane, so several words fit into one.
      const uint32 n_words = n_runs <= 4 ? 1 : n_runs <= 8 ? 2 : 4;
      for (uint32 word = 0; word < n_words; ++word) {
        uint64 tests[MAX_FERN_DEPTH];
        for (uint32 bit = 0; bit < MAX_FERN_DEPTH; ++bit) {
          const Words& own = passed[bit];
          tests[bit] = n_words == 1   ? own[0] | own[1] << 4 | own[2] << 8 | own[3] << 12
                       : n_words == 2 ? own[word] | own[word + 2] << 8
                                      : own[word];
        }
        count_sets<0, 0>(tests, ~0ull, counts);
      }
    }
    counts[0] = uint32(weights_.size());
#pragma GCC unroll 5
    for (uint32 step = 1; step < MAX_LEAVES; step *= 2) {
#pragma GCC unroll 32
      for (uint32 leaf = 0; leaf < MAX_LEAVES; ++leaf) {
        if (!(leaf & step)) counts[leaf] -= counts[leaf + step];
      }
    }
    for (uint32& count : counts) count *= CELL_STEPS * CELL_STEPS;
  }

  // Counts each set that adds tests from BIT on to SET, whose windows are `windows`.
  template <uint32 SET, uint32 BIT>
  static void count_sets(const uint64* tests, uint64 windows, uint32* counts) {
    if constexpr (BIT < MAX_FERN_DEPTH) {
      counts[SET | 1 << BIT] += uint32(__builtin_popcountll(windows & tests[BIT]));
      count_sets<SET | 1 << BIT, BIT + 1>(tests, windows & tests[BIT], counts);
      count_sets<SET, BIT + 1>(tests, windows, counts);
    }
  }

  void tally() {
    std::fill(tallies_.begin(), tallies_.end(), Corners{});
    const uint16* leaves = leaves_.data();
    const size_t n_positions = weights_.size(), stride = leaves_stride_;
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
    const uint32 n_cells = job_.n_cells();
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
      write_cell(&counts_[cell * MAX_LEAVES], codes + (cell << job_.depth));
    }
  }

  void write_cell(const uint32* counts, uint8* __restrict codes) const {
    uint32 total = 0;
    for (size_t leaf = 0; leaf < MAX_LEAVES; ++leaf) total += counts[leaf];
    const float scale = count_scale(total);
    const size_t n_leaves = size_t(1) << job_.depth;
    for (size_t leaf = 0; leaf < n_leaves; ++leaf) codes[leaf] = count_code(counts[leaf], scale);
  }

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
