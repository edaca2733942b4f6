// A run of rows in one round of one fold: their bins, gradients, margins and loss.
#pragma once

#include "row_bins.h"
#include "table_bins.h"

inline void draw_slots(const Boosting& job, uint32 round, uint32 fold, std::vector<Slot>& slots) {
  slots.resize(job.n_slots);
  for (uint32 slot = 0; slot < job.n_slots; ++slot) {
    slots[slot] = Slot::of(job, job.round_key(round, fold), slot);
  }
}

// The most runs of whole tiles that each have so many codes in a round.
inline int64 most_runs(const Boosting& job, int64 min_codes) {
  return larger<int64>(1,
                       smaller(job.stride * job.n_slots / min_codes, job.stride / BOOSTING_TILE));
}

// `Bins` is RowBins or TableBins.
template <class Bins>
class RowRun {
  const Boosting& job_;
  const int64 first_;

 public:
  RowRun(const Boosting& job, uint32 run, uint32 n_runs)
      : job_(job),
        first_(first_row(job, run, n_runs)),
        n_rows(uint32(first_row(job, run + 1, n_runs) - first_)),
        bins(job, first_, n_rows),
        tops_(job.is_softmax() ? n_rows : 0),
        totals_(job.is_softmax() ? n_rows : 0) {}

  const uint32 n_rows;
  Bins bins;

  void begin_round(uint32 round, uint32 fold, const std::vector<Slot>& slots) {
    round_ = round, fold_ = fold;
    bins.fill(slots, fold);
    if (job_.is_softmax()) find_totals();
  }

  void find_gradients(uint32 output, Gradient* gradients) const {
    with_loss(job_, [&](auto loss, auto softmax) {
      find_gradients<loss.value, softmax.value>(output, gradients);
    });
  }

  void add_tree(uint32 output, const uint32* tests, const int32* __restrict leaves) const {
    for (int64 first = first_; first < first_ + n_rows; first += BOOSTING_TILE) {
      TilePlaces places;
      bins.find_leaves(tests, fold_, first, places);
      int32* margins = job_.margins_of(fold_, output) + first;
#pragma GCC unroll 8
      for (uint32 row = 0; row < BOOSTING_TILE; ++row)
        margins[row] = moved(margins[row], leaves[places[row]]);
    }
  }

  // Tallies the held-out loss, if that is due.
  void end_round() const {
    if ((round_ + 1) % LOSS_INTERVAL) return;
    uint64 total = 0;
    for (int64 sample = first_; sample < first_ + n_rows; ++sample) {
      if (job_.folds[sample] == fold_) total += row_loss(job_, fold_, sample);
    }
    __atomic_fetch_add(&job_.losses[round_ / LOSS_INTERVAL], total, __ATOMIC_RELAXED);
  }

 private:
  static int64 first_row(const Boosting& job, uint32 run, uint32 n_runs) {
    return job.stride / BOOSTING_TILE * run / n_runs * BOOSTING_TILE;
  }

  void find_totals() {
    const size_t count = n_rows;
    const uint32 fold = fold_;
    int32* __restrict tops = tops_.data();
    float* __restrict totals = totals_.data();
    std::copy_n(job_.margins_of(fold, 0) + first_, count, tops);
    std::fill_n(totals, count, 0.0f);
    for (uint32 output = 1; output < job_.trees.n_outputs; ++output) {
      const int32* margins = job_.margins_of(fold, output) + first_;
      for (size_t row = 0; row < count; ++row) tops[row] = larger(tops[row], margins[row]);
    }
    for (uint32 output = 0; output < job_.trees.n_outputs; ++output) {
      const int32* margins = job_.margins_of(fold, output) + first_;
      for (size_t row = 0; row < count; ++row)
        totals[row] += margin_power(margins[row] - tops[row]);
    }
  }

  template <uint32 LOSS, bool SOFTMAX>
  void find_gradients(uint32 output, Gradient* __restrict gradients) const {
    const uint32 fold = fold_, first = job_.first_row + uint32(first_);
    const uint64 key = job_.tree_key(round_, fold, output);
    const Boosting job = job_;  // a copy, which the compiler knows that no store changes
    const int32 *margins = job.margins_of(fold, output) + first_, *tops = tops_.data();
    const float* targets = job.targets + (LOSS == LOG_LOSS ? 0 : output * job.stride) + first_;
    const float *weights = job.weights + first_, *totals = totals_.data();
    const uint32* folds = job.folds + first_;
    const size_t count = n_rows;
#pragma GCC ivdep
    for (size_t row = 0; row < count; ++row) {
      float share = 0, target = targets[row], weight = weights[row];
      if constexpr (SOFTMAX) {
        share = margin_power(margins[row] - tops[row]) / totals[row];
        target = target == float(output) ? 1.0f : 0.0f;
      }
      const Gradient own = row_gradient<LOSS, SOFTMAX>(job, margins[row], share, target,
                                                       folds[row] == fold ? 0.0f : weight,
                                                       draw_32(key, first + uint32(row)));
      gradients[row].curvature = own.curvature, gradients[row].slope = own.slope;
    }
  }

  uint32 round_ = 0, fold_ = 0;
  std::vector<int32> tops_;    // of a softmax: each row's largest margin,
  std::vector<float> totals_;  // and the sum of its powers
};
