// Finds a node's split: loads its candidates a round at a time, and has them scored.
#pragma once

#include "constant_features.h"
#include "grow.h"
#include "round_search.h"
#include "unscored_search.h"

class SplitFinder {
 public:
  SplitFinder(const View& view, FoldColumns columns, const TreeSpec& spec, MethodSizes sizes)
      : constants(spec.n_features),
        view_(view),
        columns_(columns),
        spec_(spec),
        sizes_(sizes),
        can_survey_(ConstantFeatures::can_survey(view, spec)),
        needs_scores_(!UnscoredSearch::suits(spec)),
        search_(spec.n_classes, sizes.direct_rows),
        unscored_(view, columns, spec) {}

  Found find(const NodeRows& rows, uint64 key) {
    if (!needs_scores_) {
      if (const auto found = unscored_.find(rows, key, constants)) return *found;
    }
    values_.resize(larger<size_t>(values_.size(), rows.n_rows));
    const NodeValues node = {values_.data(), rows.runs,   rows.steps,
                             rows.n_rows,    rows.n_runs, spec_.n_targets};
    const Candidates candidates(spec_, key);
    Split best = Split::none();
    for (uint32 next = 0; next < spec_.n_tries();) {
      const bool spare = next >= spec_.n_candidates;
      if (spare && best.found()) break;
      const bool surveys = spare && !rows.by_feature && can_survey_;
      if (surveys && next == spec_.n_candidates) constants.survey(view_, rows.rows, rows.n_rows);
      const uint32 n_spares = surveys && spec_.min_rows_leaf == 1 ? 1 : SPARES_AT_ONCE;
      next = choose_lanes(candidates, next, spare ? spec_.n_tries() : spec_.n_candidates,
                          spare ? n_spares : N_LANES);
      if (!n_lanes_) continue;
      load(rows);
      best.keep_better(search(node, candidates));
    }
    if (!best.worthwhile()) return {best, {}, nullptr, 0, false};

    uint32 lane = 0;
    while (lane < n_lanes_ && round_.numbers[lane] != best.candidate()) ++lane;
    if (lane == n_lanes_) {  // a later round has taken its place
      lane = 0;
      choose_lanes(candidates, best.candidate(), best.candidate() + 1, 1);
      load(rows);
    }
    return {best,
            {firsts_[lane], seconds_[lane], offsets_.subtract[lane] != 0, offsets_.conics[lane]},
            reinterpret_cast<const uint8*>(values_.data()) + lane,
            N_LANES,
            round_.ranges[lane].has_missing};
  }

  ConstantFeatures constants;

 private:
  static constexpr uint32 SPARES_AT_ONCE = 4;

  // Takes up to `most` candidates that may vary, from `next` on. Returns where it stopped.
  uint32 choose_lanes(const Candidates& candidates, uint32 next, uint32 end, uint32 most) {
    // Local copies, which the stores below cannot alias, stay in registers.
    const TreeSpec spec = spec_;
    const Candidates own(spec, candidates.key);
    const uint8* constant = constants.flags();
    uint32 n_lanes = 0;
    for (; next < end && n_lanes < most; ++next) {
      const auto [first, second, subtract, conic] = own[next];
      firsts_[n_lanes] = first, seconds_[n_lanes] = second, round_.numbers[n_lanes] = next;
      offsets_.subtract[n_lanes] = subtract ? 255 : 0, offsets_.conics[n_lanes] = conic;
      n_lanes += !(constant[first] & constant[second]);
    }
    n_lanes_ = n_lanes;
    return next;
  }

  void load(const NodeRows& rows) {
    auto offset = [&](uint32 feature) {
      return rows.by_feature ? columns_.starts[feature] : view_.feature_offsets[feature];
    };
    for (uint32 lane = 0; lane < n_lanes_; ++lane) {
      offsets_.first[lane] = offset(firsts_[lane]);
      offsets_.second[lane] = offset(seconds_[lane]);
    }
    // Prefetching pays if the candidates touch most lines of a row, and the node is not in cache.
    const int64 span = view_.feature_offsets[spec_.n_features - 1] + CACHE_LINE;
    const bool prefetch = !rows.by_feature && span <= int64(n_lanes_) * CACHE_LINE &&
                          span * rows.n_rows > sizes_.cached_bytes / 16;
    offsets_.prefetch_bytes = prefetch ? span : 0;
    const uint8* codes = rows.by_feature ? columns_.codes : view_.codes;
    const uint32 shape = round_.numbers[0] < spec_.n_candidates ? spec_.shape : AXIS;
    round_.ranges = shape == QUADRATIC ? gather_conics(n_lanes_, codes, rows.rows, rows.n_rows,
                                                       offsets_, values_.data())
                                       : gather(n_lanes_, shape == OBLIQUE, codes, rows.rows,
                                                rows.n_rows, offsets_, values_.data());
  }

  // The best split among the loaded candidates.
  Split search(const NodeValues& node, const Candidates& candidates) {
    uint32 on_axis = 0;
    round_.varying = 0, round_.any_missing = false;
    for (uint32 lane = 0; lane < n_lanes_; ++lane) {
      round_.varying |= uint32(round_.ranges[lane].varies()) << lane;
      round_.any_missing |= round_.ranges[lane].has_missing;
      on_axis |= uint32(firsts_[lane] == seconds_[lane]) << lane;
    }
    for_each_bit(on_axis & ~round_.varying, [&](uint32 lane) { constants.add(firsts_[lane]); });
    return round_.varying ? search_.best(node, round_, candidates) : Split::none();
  }

  const View view_;
  const FoldColumns columns_;
  const TreeSpec spec_;
  const MethodSizes sizes_;
  const bool can_survey_, needs_scores_;
  RoundSearch search_;
  UnscoredSearch unscored_;

  // The round that was loaded last.
  Round round_ = {};
  uint32 n_lanes_ = 0;
  uint32 firsts_[N_LANES] = {}, seconds_[N_LANES] = {};
  LaneOffsets offsets_ = {};
  std::vector<Bytes> values_;
};
