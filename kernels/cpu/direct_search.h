// Scores one threshold for each of 16 candidates at once, by comparing every row with it.
// Random thresholds need one such pass; a tiny node can afford one for each of its rows.
#pragma once

#include "../common/gini.h"
#include "gather.h"

// A node's rows are sorted by class, so its labels are a few runs.
struct Run {
  uint32 label, n_rows;
};

struct NodeValues {
  const Bytes* values;
  const Run* runs;
  uint32 n_rows, n_runs;
  int64 squares;  // of the runs' sizes
};

template <class Count>
class DirectSearch {
 public:
  DirectSearch(const NodeValues& node, uint32 min_rows) : node_(node), min_rows_(min_rows) {
    for (uint32 lane = 0; lane < LANES; ++lane) costs_[lane] = NO_COST, choices_[lane] = 0;
  }

  void try_thresholds(Bytes thresholds, uint8 missing_left) {
    Count rows[LANES] = {}, squares[LANES] = {}, cross[LANES] = {};
    const Bytes* value = node_.values;
    const Bytes limits = thresholds + missing_left;
    for (const Run* run = node_.runs; run < node_.runs + node_.n_runs; ++run) {
      Count left[LANES] = {}, all = Count(run->n_rows);
      for (const Bytes* end = value + run->n_rows; value < end;) {
        Bytes counts = {};  // emptied before a byte can overflow
        for (const Bytes* stop = value + smaller<int64>(end - value, 255); value < stop; ++value) {
          counts -= Bytes(*value + missing_left <= limits);
        }
        for_lanes(counts, [&](uint32 lane, uint8 count) { left[lane] += count; });
      }
#pragma GCC unroll 1
      for (uint32 lane = 0; lane < LANES; ++lane) {
        rows[lane] += left[lane];
        squares[lane] += left[lane] * left[lane];
        cross[lane] += left[lane] * all;
      }
    }
    const Count n_rows = Count(node_.n_rows), node_squares = Count(node_.squares);
    const uint32 min_rows = min_rows_;
    for_lanes(thresholds, [&](uint32 lane, uint8 threshold) {
      Tally<Count> left = {rows[lane], squares[lane], cross[lane]};
      int32 cost = int32(gini_cost(left, n_rows, node_squares, min_rows));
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
    uint8 lanes[LANES];
    __builtin_memcpy(lanes, &bytes, LANES);
#pragma GCC unroll 1
    for (uint32 lane = 0; lane < LANES; ++lane) visit(lane, lanes[lane]);
  }

  const NodeValues& node_;
  uint32 min_rows_;
  int32 costs_[LANES], choices_[LANES];
};
