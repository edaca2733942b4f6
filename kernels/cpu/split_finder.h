// Finds a node's split: loads its candidates a round at a time, and picks the search that suits.
#pragma once

#include "grow.h"
#include "histogram_search.h"

// The features that are constant in the current node. They stay so below it, where they need not
// be read. Growth is depth first, so leaving a subtree only has to undo the latest additions.
class ConstantFeatures {
 public:
  explicit ConstantFeatures(uint32 n_features) : flags_(n_features) {}

  const uint8* flags() const { return flags_.data(); }
  uint32 size() const { return uint32(added_.size()); }

  void add(uint32 feature) { flags_[feature] = 1, added_.push_back(feature); }
  void undo_to(uint32 size) {
    for (; added_.size() > size; added_.pop_back()) flags_[added_.back()] = 0;
  }

 private:
  std::vector<uint8> flags_;
  std::vector<uint32> added_;
};

struct NodeRows {
  const int64* rows;  // sample numbers if by_feature, else offsets into the view
  const Run* runs;
  uint32 n_rows, n_runs;
  bool by_feature;
};

class SplitFinder {
 public:
  SplitFinder(const View& view, const uint8* columns, const TreeSpec& spec, MethodSizes sizes)
      : constants(spec.n_features),
        view_(view),
        columns_(columns),
        spec_(spec),
        sizes_(sizes),
        histogram_(spec.n_classes) {}

  struct Found {
    Split split;  // a best threshold is still the last code on the left, not yet midway
    Projection projection;
    const uint8* values;  // of the rows, LANES apart; good until the next search
    bool has_missing;
  };

  Found find(const NodeRows& rows, uint64 key) {
    values_.resize(larger<size_t>(values_.size(), rows.n_rows));
    NodeValues node = {values_.data(), rows.runs, rows.n_rows, rows.n_runs, 0};
    for (uint32 run = 0; run < rows.n_runs; ++run) {
      node.squares += int64(rows.runs[run].n_rows) * rows.runs[run].n_rows;
    }
    const Candidates candidates(spec_, key);
    Split best = Split::none();
    for (uint32 next = 0; next < spec_.n_tries();) {
      const bool spare = next >= spec_.n_candidates;
      if (spare && best.found()) break;
      next = choose_lanes(candidates, next, spare ? spec_.n_tries() : spec_.n_candidates,
                          spare ? SPARES_AT_ONCE : LANES);
      if (!n_lanes_) continue;
      load(rows);
      best.keep_better(rows.n_rows <= NARROW_ROWS ? search<int32>(node, candidates)
                                                  : search<int64>(node, candidates));
    }
    if (!best.found()) return {best, {}, nullptr, false};

    uint32 lane = 0;
    while (lane < n_lanes_ && numbers_[lane] != best.candidate()) ++lane;
    if (lane == n_lanes_) {  // a later round has taken its place
      lane = 0;
      choose_lanes(candidates, best.candidate(), best.candidate() + 1, 1);
      load(rows);
    }
    return {best,
            {firsts_[lane], seconds_[lane], offsets_.subtract[lane] != 0},
            reinterpret_cast<const uint8*>(values_.data()) + lane,
            ranges_[lane].has_missing};
  }

  ConstantFeatures constants;

 private:
  static constexpr uint32 SPARES_AT_ONCE = 4;

  template <class Visit>
  static void for_each_bit(uint32 bits, Visit visit) {
    for (; bits; bits &= bits - 1) visit(uint32(__builtin_ctz(bits)));
  }

  // Takes up to `most` candidates that may vary, from `next` on. Returns where it stopped.
  uint32 choose_lanes(const Candidates& candidates, uint32 next, uint32 end, uint32 most) {
    // Local copies, which the stores below cannot alias, stay in registers.
    const TreeSpec spec = spec_;
    const Candidates own(spec, candidates.key);
    const uint8* constant = constants.flags();
    uint32 n_lanes = 0;
    for (; next < end && n_lanes < most; ++next) {
      const auto [first, second, subtract] = own[next];
      firsts_[n_lanes] = first, seconds_[n_lanes] = second, numbers_[n_lanes] = next;
      offsets_.subtract[n_lanes] = subtract ? 255 : 0;
      n_lanes += !(constant[first] & constant[second]);
    }
    n_lanes_ = n_lanes;
    return next;
  }

  void load(const NodeRows& rows) {
    auto offset = [&](uint32 feature) {
      return rows.by_feature ? int64(feature) * view_.n_samples : view_.feature_offsets[feature];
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
    ranges_ = gather(n_lanes_, spec_.oblique && numbers_[0] < spec_.n_candidates,
                     rows.by_feature ? columns_ : view_.codes, rows.rows, rows.n_rows, offsets_,
                     values_.data());
  }

  // The best split among the loaded candidates.
  template <class Count>
  Split search(const NodeValues& node, const Candidates& candidates) {
    uint32 varying = 0, on_axis = 0;
    bool any_missing = false;
    for (uint32 lane = 0; lane < n_lanes_; ++lane) {
      varying |= uint32(ranges_[lane].varies()) << lane;
      on_axis |= uint32(firsts_[lane] == seconds_[lane]) << lane;
      any_missing |= ranges_[lane].has_missing;
    }
    for_each_bit(on_axis & ~varying, [&](uint32 lane) { constants.add(firsts_[lane]); });
    Split best = Split::none();
    if (!varying) return best;

    // One threshold a lane is enough if it is random, or if the lane has two values, as flags do.
    const bool one_pass = spec_.random_thresholds || node.n_rows > sizes_.direct_rows;
    Bytes thresholds = ranges_.low;
    uint32 direct_lanes = varying;
    if (spec_.random_thresholds) {
      for_each_bit(varying, [&](uint32 lane) {
        thresholds[lane] = uint8(candidates.random_threshold(numbers_[lane], ranges_[lane]));
      });
    } else if (one_pass) {
      const Bytes many_valued = beyond_two_values(node.values, node.n_rows, ranges_);
      histogram_.start(node);
      for_each_bit(varying, [&](uint32 lane) {
        if (!many_valued[lane] && !ranges_[lane].has_missing) return;
        direct_lanes ^= 1u << lane;
        best.keep_better(
            histogram_.best<Count>(node, lane, numbers_[lane], spec_.min_rows_leaf).ranked(spec_));
      });
      if (!direct_lanes) return best;
    }

    DirectSearch<Count> direct(node, spec_.min_rows_leaf);
    for (uint32 row = 0; row < (one_pass ? 1 : node.n_rows); ++row) {
      if (!one_pass) thresholds = lane_minimum(node.values[row], ranges_.above_high - 1);
      for (uint8 side = 0; side <= any_missing; ++side) direct.try_thresholds(thresholds, side);
    }
    for_each_bit(direct_lanes, [&](uint32 lane) {
      best.keep_better(direct.best(lane, numbers_[lane]).ranked(spec_));
    });
    return best;
  }

  const View view_;
  const uint8* const columns_;
  const TreeSpec spec_;
  const MethodSizes sizes_;
  HistogramSearch histogram_;

  // The round that was loaded last.
  uint32 n_lanes_ = 0, numbers_[LANES] = {};
  uint32 firsts_[LANES] = {}, seconds_[LANES] = {};
  LaneOffsets offsets_ = {};
  LaneRanges ranges_ = {};
  std::vector<Bytes> values_;
};
