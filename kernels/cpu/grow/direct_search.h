// Scores one threshold for each of 16 candidates at once, by comparing every row with it.
// Random thresholds need one such pass; a tiny node can afford one for each of its rows.
#pragma once

#include "gather.h"
#include "row_targets.h"

// A node's rows are sorted by class, so its labels are a few runs.
struct ClassRun {
  uint32 label, n_rows;
};

struct NodeValues {
  const Bytes* values;
  const ClassRun* runs;
  const NodeSteps* steps;
  uint32 n_rows, n_runs, n_targets;
};

template <uint32 criteria, class Count>
class DirectSearch {
 public:
  DirectSearch(const NodeValues& node, const Scorer<criteria, Count>& scorer)
      : node_(node), scorer_(scorer) {
    for (uint32 lane = 0; lane < N_LANES; ++lane) costs_[lane] = NO_COST, choices_[lane] = 0;
  }

  void try_thresholds(Bytes thresholds, uint8 missing_left) {
    const Scorer<criteria, Count> scorer = scorer_;
    Count rows[N_LANES] = {}, terms[N_LANES] = {}, cross[N_LANES] = {};
    const Bytes* value = node_.values;
    const Bytes limits = thresholds + missing_left;
    for (const ClassRun* run = node_.runs; run < node_.runs + node_.n_runs; ++run) {
      Count left[N_LANES] = {}, all = Count(run->n_rows);
      for (const Bytes* end = value + run->n_rows; value < end;) {
        Bytes counts = {};  // emptied before a byte can overflow
        for (const Bytes* stop = value + smaller<int64>(end - value, 255); value < stop; ++value) {
          counts -= Bytes(*value + missing_left <= limits);
        }
        for_lanes(counts, [&](uint32 lane, uint8 count) { left[lane] += count; });
      }
#pragma GCC unroll 1
      for (uint32 lane = 0; lane < N_LANES; ++lane) {
        Tally<Count> tally = {rows[lane], terms[lane], cross[lane]};
        scorer.add_class(tally, left[lane], all);
        rows[lane] = tally.rows, terms[lane] = tally.terms, cross[lane] = tally.cross;
      }
    }
    float separations[N_LANES] = {};
    for (uint32 target = 0; scorer.HAS_TARGETS && target < node_.n_targets; ++target) {
      Count sums[N_LANES] = {};
      add_left_steps(node_.steps->of(target), limits, missing_left, sums);
      const Centre<Count> centre = node_.steps->centre<Count>(target);
#pragma GCC unroll 1
      for (uint32 lane = 0; lane < N_LANES; ++lane) {
        separations[lane] += scorer.separation(sums[lane], rows[lane], centre);
      }
    }
    for_lanes(thresholds, [&](uint32 lane, uint8 threshold) {
      int32 cost = int32(scorer.cost({rows[lane], terms[lane], cross[lane]}, separations[lane]));
      int32 choice = threshold << 1 | missing_left;
      bool better = (cost < costs_[lane]) | ((cost == costs_[lane]) & (choice < choices_[lane]));
      costs_[lane] = better ? cost : costs_[lane];
      choices_[lane] = better ? choice : choices_[lane];
    });
  }

  Split best(uint32 lane, uint32 candidate) const {
    return Split::of(uint32(costs_[lane]), candidate, uint32(choices_[lane]) >> 1,
                     uint32(choices_[lane]) & 1);
  }

 private:
  // A loop in the form that compilers turn into widening vector instructions.
  template <class Visit>
  static void for_lanes(Bytes bytes, Visit visit) {
    uint8 lanes[N_LANES];
    __builtin_memcpy(lanes, &bytes, N_LANES);
#pragma GCC unroll 1
    for (uint32 lane = 0; lane < N_LANES; ++lane) visit(lane, lanes[lane]);
  }

  // Sums the low and the high bytes of the steps apart, so that a lane needs only 16 bits.
  void add_left_steps(const uint16* steps, Bytes limits, uint8 missing_left, Count* sums) const {
    for (uint32 row = 0; row < node_.n_rows;) {
      uint16 low[N_LANES] = {}, high[N_LANES] = {};
      for (const uint32 stop = smaller(row + 256, node_.n_rows); row < stop; ++row) {
        const uint16 step = steps[row];
        for_lanes(Bytes(node_.values[row] + missing_left <= limits), [&](uint32 lane, uint8 left) {
          low[lane] = uint16(low[lane] + (step & left));
          high[lane] = uint16(high[lane] + (step >> 8 & left));
        });
      }
#pragma GCC unroll 1
      for (uint32 lane = 0; lane < N_LANES; ++lane) sums[lane] += high[lane] * 256 + low[lane];
    }
  }

  const NodeValues& node_;
  const Scorer<criteria, Count>& scorer_;
  int32 costs_[N_LANES], choices_[N_LANES];
};
