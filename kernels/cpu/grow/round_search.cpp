#include "round_search.h"

#include "../parallel.h"

Split RoundSearch::best_by_other_criteria(const NodeValues& node, const Round& round,
                                          const Candidates& candidates) {
  Split best = Split::none();
  switch (candidates.spec.criteria) {
    case ENTROPY:
      run_tuned([&] { best = best_by<ENTROPY>(node, round, candidates); });
      break;
    case SQUARED_ERROR:
      run_tuned([&] { best = best_by<SQUARED_ERROR>(node, round, candidates); });
      break;
    case GINI | SQUARED_ERROR:
      run_tuned([&] { best = best_by<GINI | SQUARED_ERROR>(node, round, candidates); });
      break;
    case ENTROPY | SQUARED_ERROR:
      run_tuned([&] { best = best_by<ENTROPY | SQUARED_ERROR>(node, round, candidates); });
  }
  return best;
}
