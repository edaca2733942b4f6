// What a tree is asked to be, and the splits that a node tries.
#pragma once

#include "node.h"
#include "random.h"

struct TreeSpec {
  const uint32* targets;       // (n_samples, n_targets)
  const int32* entropy_terms;  // of every count up to NARROW_ROWS
  uint32 n_features, feature_bits, n_classes, n_targets, n_candidates;
  uint32 min_rows_leaf, min_rows_split, max_depth;
  uint32 shape, criteria, random_thresholds, bootstrap;
  float min_gain;
  float target_weight;  // the impurity of a squared fixed-point unit

  PORTABLE bool may_split(uint32 n_rows, uint32 depth) const {
    return n_rows >= min_rows_split && depth < max_depth;
  }

  // The first n_candidates compete. The rest are spares: if none of those can split, the first
  // spare that can is taken. Spares are axis splits, and reach every feature.
  PORTABLE uint32 n_tries() const { return shape == AXIS ? n_features : n_features + n_candidates; }

  // How many candidates to take next, at most `most`. A round never mixes spares with others.
  PORTABLE uint32 round_size(uint32 n_tried, uint32 most) const {
    return smaller(most, (n_tried < n_candidates ? n_candidates : n_tries()) - n_tried);
  }
};

// The values of one candidate over a node's rows.
struct Range {
  uint32 low, high;  // of those that are not missing; low > high if all are
  bool has_missing;

  PORTABLE bool varies() const { return low < high + has_missing; }
};

// A threshold midway between two occupied codes. With only missing values to the right, `next` is
// MISSING, and every value that is not missing goes left.
PORTABLE uint32 midway(uint32 code, uint32 next) {
  return next == MISSING ? TOP_CODE : (code + next) / 2;
}

struct Candidates {
  const TreeSpec& spec;
  uint64 key;
  Permutation order;

  PORTABLE Candidates(const TreeSpec& spec, uint64 key)
      : spec(spec), key(key), order(key, spec.n_features, spec.feature_bits) {}

  // One oblique or quadratic candidate in four is an axis. Of the others, oblique ones are a sum
  // and two differences; quadratic ones are circles (half), ellipses and hyperbolas.
  PORTABLE Projection operator[](uint32 index) const {
    uint32 first = order[index < spec.n_features ? index : index % spec.n_features];
    if (spec.shape == AXIS || index >= spec.n_candidates) return {first, first, false, 0};
    uint32 draw = draw_32(key, 2 * index);
    // The partner must fit the bits that a node has left: past 2,048 features it is a neighbour.
    uint32 reach = 1u << (PAIR_BITS - spec.feature_bits), start = first & ~(reach - 1);
    uint32 n_others = smaller(reach, spec.n_features - start) - 1;
    uint32 partner = start + below(draw, n_others);
    bool paired = bool(draw & 3) & bool(n_others);
    uint32 second = paired ? partner + (partner >= first) : first;
    if (spec.shape == OBLIQUE || !paired) return {first, second, paired && draw & 2, 0};
    uint32 bytes = draw_32(~key, index);  // the mean of two favours the middle
    uint32 centres = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
    uint32 weight = 0x00624444 >> (draw & 28) & 7;
    return {first, second, false, make_conic(centres >> 1 & 255, centres >> 17, weight)};
  }

  // For a range that varies. Where values are missing, one outcome parts them from all others.
  PORTABLE uint32 random_threshold(uint32 index, Range range) const {
    uint32 span = range.high - range.low + range.has_missing;
    uint32 threshold = range.low + below(draw_32(key, 2 * index + 1), span);
    return threshold == range.high ? TOP_CODE : threshold;
  }
};
