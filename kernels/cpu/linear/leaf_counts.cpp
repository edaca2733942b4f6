// Tallies the leaves that each sample's windows reach.
#include <algorithm>
#include <memory>

#include "leaf_finder.h"
#include "linear.h"

namespace {

// Neighbouring windows often share a leaf. Several ferns at a time hide the wait for its tally.
constexpr uint32 FERNS_AT_ONCE = 4;
constexpr uint32 FERNS_PER_TASK = 64;

class Counter : LeafFinder {
 public:
  explicit Counter(const LeafCounting& job)
      : LeafFinder(job, FERNS_AT_ONCE, FERNS_AT_ONCE * MAX_LEAVES),
        tallies_(FERNS_AT_ONCE * MAX_LEAVES * job.n_cells()),
        counts_(MAX_LEAVES * (job.n_cells() + job.cells_across + 1)) {}

  void count(uint32 sample, uint32 first_fern, uint32 end_fern) {
    load(sample);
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
