// Scores a round of up to 16 candidates, each by the search that suits it.
#pragma once

#include "histogram_search.h"

struct Round {
  LaneRanges ranges;
  uint32 numbers[N_LANES];  // of the candidates
  uint32 varying;           // a bit a lane
  bool any_missing;
};

template <class Visit>
void for_each_bit(uint32 bits, Visit visit) {
  for (; bits; bits &= bits - 1) visit(uint32(__builtin_ctz(bits)));
}

class RoundSearch {
 public:
  RoundSearch(uint32 n_classes, uint32 direct_rows)
      : histogram_(n_classes), direct_rows_(direct_rows) {}

  Split best(const NodeValues& node, const Round& round, const Candidates& candidates) {
    if (candidates.spec.criteria == GINI) return best_by<GINI>(node, round, candidates);
    return best_by_other_criteria(node, round, candidates);
  }

 private:
  // Compiled apart: inlined all together, they would slow both the build and each other.
  Split best_by_other_criteria(const NodeValues&, const Round&, const Candidates&);

  template <uint32 criteria>
  Split best_by(const NodeValues& node, const Round& round, const Candidates& candidates) {
    return node.n_rows <= NARROW_ROWS ? search<criteria, int32>(node, round, candidates)
                                      : search<criteria, int64>(node, round, candidates);
  }

  template <uint32 criteria, class Count>
  Split search(const NodeValues& node, const Round& round, const Candidates& candidates) {
    const TreeSpec& spec = candidates.spec;
    const LaneRanges& ranges = round.ranges;
    Scorer<criteria, Count> scorer(spec, node.n_rows, node.steps->shift);
    for (uint32 run = 0; scorer.HAS_CLASSES && run < node.n_runs; ++run) {
      scorer.node_terms += scorer.term(Count(node.runs[run].n_rows));
    }
    Split best = Split::none();
    auto offer = [&](Split split) { best.keep_better(scorer.judged(split).ranked(spec)); };

    // One threshold a lane is enough if it is random, or if the lane has two values, as flags do.
    const bool one_pass = spec.random_thresholds || node.n_rows > direct_rows_;
    Bytes thresholds = ranges.low;
    uint32 direct_lanes = round.varying;
    if (spec.random_thresholds) {
      for_each_bit(round.varying, [&](uint32 lane) {
        thresholds[lane] = uint8(candidates.random_threshold(round.numbers[lane], ranges[lane]));
      });
    } else if (one_pass) {
      const Bytes many_valued = beyond_two_values(node.values, node.n_rows, ranges);
      histogram_.start(node);
      for_each_bit(round.varying, [&](uint32 lane) {
        if (!many_valued[lane] && !ranges[lane].has_missing) return;
        direct_lanes ^= 1u << lane;
        offer(histogram_.best(node, scorer, lane, round.numbers[lane]));
      });
      if (!direct_lanes) return best;
    }

    DirectSearch<criteria, Count> direct(node, scorer);
    for (uint32 row = 0; row < (one_pass ? 1 : node.n_rows); ++row) {
      if (!one_pass) thresholds = lane_minimum(node.values[row], ranges.above_high - 1);
      for (uint8 side = 0; side <= round.any_missing; ++side)
        direct.try_thresholds(thresholds, side);
    }
    for_each_bit(direct_lanes, [&](uint32 lane) { offer(direct.best(lane, round.numbers[lane])); });
    return best;
  }

  HistogramSearch histogram_;
  const uint32 direct_rows_;
};
