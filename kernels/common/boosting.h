// The rules of gradient boosting: gradients, bins, gains and leaves.
//
// Each round cuts the codes into coarse bins at a random shift. So a histogram is small enough for
// one warp, and over the rounds every threshold is still tried.
#pragma once

#include "boosted_trees.h"
#include "logarithm.h"
#include "random.h"

constexpr uint32 LOG_LOSS = 0, SQUARED_LOSS = 1, POISSON_LOSS = 2, QUANTILE_LOSS = 3;
constexpr uint32 N_BINS = 32, BIN_WIDTH = 9, MISSING_BIN = N_BINS - 1;
constexpr uint32 LOSS_INTERVAL = 4;  // the rounds between tallies of the held-out loss
constexpr float WHOLE_MARGIN = 1 << MARGIN_BITS;

// Fixed-point sums. The unit is so large that those of all rows fit.
struct alignas(8) Gradient {
  uint32 curvature;
  int32 slope;

  PORTABLE Gradient operator-(Gradient other) const {
    return {curvature - other.curvature, int32(uint32(slope) - uint32(other.slope))};
  }
  PORTABLE Gradient operator+(Gradient other) const {
    return {curvature + other.curvature, int32(uint32(slope) + uint32(other.slope))};
  }
  PORTABLE bool is_zero() const { return !(curvature | uint32(slope)); }
};

// Some rounds, for the models of all folds. Arrays by sample are padded to `stride`. If peers share
// the samples, those here are a run of them, which begins with number `first_row`.
struct Boosting {
  BoostedTrees trees;         // of these rounds
  uint32* covers;             // each leaf's curvature
  const uint8* columns;       // (n_columns, stride); or (n_samples, row_stride)
  const int32* fold_columns;  // (n_folds, n_features); or null if the columns are the features
  const float* targets;       // (n_outputs, stride); or for log loss, the labels
  const float* weights;       // with mean 1, and zero in the padding
  const uint32* folds;        // the fold that holds each sample out
  const int8* monotonic;      // by feature: 1, -1 or 0; or null
  int32* margins;             // (n_folds, n_outputs, stride). Logarithms are to base 2
  uint64* losses;             // held out, after every LOSS_INTERVAL rounds
  uint64 key;
  int64 stride;
  int64 row_stride;  // zero; or on a CPU that has no copy of the columns, that of the table itself
  uint32 first_round, n_samples, n_features, n_slots;  // a round reads `n_slots` of the features
  uint32 first_row, loss, symmetric;
  float unit, loss_unit;  // what a gradient and a loss of 1 are in fixed point
  float step;             // from -slope / curvature to a leaf's value
  float max_leaf;
  float l2;         // in fixed point
  float min_share;  // of the root's curvature, that a leaf must have
  float subsample, node_features;
  float sure_size;  // a row whose gradient is smaller is drawn less often, and weighs more
  float quantile, smoothing;  // the second is the size of error within which that loss is curved

  PORTABLE uint64 round_key(uint32 round, uint32 fold) const {
    return draw_64(draw_64(key, first_round + round), fold);
  }
  PORTABLE uint64 tree_key(uint32 round, uint32 fold, uint32 output) const {
    return draw_64(round_key(round, fold), output);
  }
  PORTABLE uint32 column_number(uint32 fold, uint32 feature) const {
    return fold_columns ? uint32(fold_columns[int64(fold) * n_features + feature]) : feature;
  }
  PORTABLE const uint8* column(uint32 fold, uint32 feature) const {
    return columns + column_number(fold, feature) * stride;
  }
  PORTABLE int32* margins_of(uint32 fold, uint32 output) const {
    return margins + (int64(fold) * trees.n_outputs + output) * stride;
  }
  PORTABLE bool is_softmax() const { return loss == LOG_LOSS && trees.n_outputs > 1; }
};

// One of a round's features, and the shift of its bins.
struct Slot {
  uint32 feature, shift;

  PORTABLE static Slot of(const Boosting& job, uint64 round_key, uint32 slot) {
    const Permutation order(round_key, job.n_features, bit_length(job.n_features - 1));
    return {order[slot], below(draw_32(round_key, slot), BIN_WIDTH)};
  }
  PORTABLE uint8 bin(uint8 code) const {
    return code == MISSING ? uint8(MISSING_BIN) : uint8(uint16(code + shift) / BIN_WIDTH);
  }
  PORTABLE uint32 last_code(uint32 bin) const {
    return smaller((bin + 1) * BIN_WIDTH - 1 - shift, TOP_CODE);
  }
};

// A fit that diverges must not overflow.
PORTABLE int32 moved(int32 margin, int32 leaf) {
  return smaller(larger(margin + leaf, -(1 << 29)), 1 << 29);
}

// Two to the power of a margin, within 2^-60 and 2^60.
PORTABLE float margin_power(int32 margin) {
  margin = smaller(larger(margin, -(60 << MARGIN_BITS)), 60 << MARGIN_BITS);
  const float part = float(margin & ((1 << MARGIN_BITS) - 1)) * (1 / WHOLE_MARGIN);
  const float power = 1 + part * (0.695976f + part * (0.224940f + part * 0.079084f));
  return power * bits_float(uint32((margin >> MARGIN_BITS) + 127) << 23);
}

PORTABLE float unit_draw(uint32 bits) {
  return float(int32(bits & 0xffff)) * 0x1p-16f;
}

// `share` is the output's probability under a softmax, and is not read otherwise.
template <uint32 LOSS, bool SOFTMAX>
PORTABLE Gradient row_gradient(const Boosting& job, int32 margin, float share, float target,
                               float weight, uint32 draw) {
  float slope, curvature, chance = job.subsample;
  if constexpr (LOSS == LOG_LOSS) {
    if constexpr (!SOFTMAX) share = 1 / (1 + margin_power(-margin));
    slope = share - target, curvature = share * (1 - share);
    const float size = (larger(slope, -slope) + curvature) * weight;
    const float kept = smaller(larger(size * (1 / job.sure_size), 0x1p-6f), 1.0f);
    chance *= kept, weight /= kept;
  } else if constexpr (LOSS == POISSON_LOSS) {
    curvature = margin_power(margin), slope = curvature - target;
  } else {
    slope = float(margin) * (1 / WHOLE_MARGIN) - target, curvature = 1;
    if constexpr (LOSS == QUANTILE_LOSS) {
      curvature = job.smoothing / (job.smoothing + larger(slope, -slope));
      slope = (slope > 0 ? 1.0f : 0.0f) - job.quantile;
    }
  }
  // Rounding at random keeps sums unbiased, however coarse the unit.
  const float scale = unit_draw(draw) < chance ? weight * job.unit : 0.0f;
  const float dither = unit_draw(draw >> 16), size = larger(slope, -slope) * scale;
  const int32 rounded = int32(smaller(size + dither, 0x1p30f));
  return {uint32(int32(smaller(curvature * scale + dither, 0x1p30f))),
          slope < 0 ? -rounded : rounded};
}

// Calls work(loss, whether it is a softmax), with both as compile-time constants.
template <uint32 VALUE>
struct Constant {
  static constexpr uint32 value = VALUE;
};
template <class Work>
PORTABLE void with_loss(const Boosting& job, Work work) {
  if (job.is_softmax()) return work(Constant<LOG_LOSS>(), Constant<1>());
  if (job.loss == LOG_LOSS) return work(Constant<LOG_LOSS>(), Constant<0>());
  if (job.loss == SQUARED_LOSS) return work(Constant<SQUARED_LOSS>(), Constant<0>());
  if (job.loss == POISSON_LOSS) return work(Constant<POISSON_LOSS>(), Constant<0>());
  work(Constant<QUANTILE_LOSS>(), Constant<0>());
}

// Of a float from 1 up, to base 2.
PORTABLE float float_logarithm(float value) {
  const uint32 bits = float_bits(value);
  return float(int32(bits >> 23) - 150) + logarithm<float, 3>((bits & 0x7fffff) | 0x800000);
}

// A sample's weighted loss over all outputs, in fixed point. Poisson's is less its least value.
PORTABLE uint64 row_loss(const Boosting& job, uint32 fold, int64 sample) {
  const uint32 n_outputs = job.trees.n_outputs;
  const int32* margins = job.margins_of(fold, 0) + sample;
  float loss = 0;
  if (job.loss == LOG_LOSS) {
    const uint32 label = uint32(job.targets[sample]);
    float odds = n_outputs > 1 ? 0 : 1 + margin_power(label ? -*margins : *margins);
    for (uint32 output = 0; n_outputs > 1 && output < n_outputs; ++output) {
      odds += margin_power(margins[output * job.stride] - margins[label * job.stride]);
    }
    loss = float_logarithm(odds);
  }
  for (uint32 output = 0; job.loss != LOG_LOSS && output < n_outputs; ++output) {
    const int32 margin = margins[output * job.stride];
    const float target = job.targets[output * job.stride + sample];
    const float score = float(margin) * (1 / WHOLE_MARGIN), error = target - score;
    if (job.loss == POISSON_LOSS) {
      const float ratio = target > 0 ? float_logarithm(target * 0x1p60f + 1) - 60 - score : 0;
      loss += margin_power(margin) - target + target * ratio * 0.6931472f;
    } else {
      loss += error * (job.loss == SQUARED_LOSS ? error : job.quantile - (error < 0 ? 1.0f : 0.0f));
    }
  }
  return uint64(smaller(larger(loss, 0.0f) * job.weights[sample], 0x1p32f) * job.loss_unit);
}

// What a tree's splits share.
struct SplitRules {
  float l2;
  int32 min_curvature;

  PORTABLE SplitRules(const Boosting& job, Gradient root)
      : l2(job.l2),
        min_curvature(job.symmetric ? 0 : 1 + int32(float(int32(root.curvature)) * job.min_share)) {
  }

  PORTABLE float score(Gradient sums) const {
    return float(sums.slope) * float(sums.slope) / (float(int32(sums.curvature)) + l2);
  }

  // Zero unless the split is allowed. `direction` is the sign that its step must have, or zero.
  PORTABLE float gain(Gradient left, Gradient right, float parent_score, float direction) const {
    const float first = float(left.slope), second = float(right.slope);
    const float first_size = float(int32(left.curvature)) + l2;
    const float second_size = float(int32(right.curvature)) + l2;
    const float one = first * second_size, other = second * first_size;
    const float gain = (first * one + second * other) / (first_size * second_size) - parent_score;
    const bool is_large = smaller(int32(left.curvature), int32(right.curvature)) >= min_curvature;
    return is_large & ((one - other) * direction >= 0) ? gain : 0.0f;
  }
};

// Whether a node may split on a slot. In a symmetric tree, a level's first node draws for it.
PORTABLE bool is_offered(const Boosting& job, uint64 tree_key, uint32 node, uint32 slot) {
  const uint32 draw = draw_32(tree_key + node * GOLDEN_64, slot);
  return unit_draw(draw) < job.node_features || slot == node % job.n_slots;
}

// A candidate as one word, of which the largest wins. Zero is none.
// Equal gains take the lowest or the highest bin, by tree, so that a gap is split fairly.
struct Choice {
  uint64 bits;

  PORTABLE static uint32 bin_mask(uint64 tree_key) { return tree_key >> 63 ? N_BINS - 1 : 0; }
  PORTABLE static Choice of(float gain, uint32 slot, bool missing_left, uint32 bin,
                            uint64 tree_key) {
    const uint32 place = (slot * 2 + missing_left) * N_BINS + (bin ^ bin_mask(tree_key));
    return {gain > 0 ? uint64(float_bits(gain)) << 32 | ~place : 0};
  }
  PORTABLE uint32 slot() const { return ~uint32(bits) / (2 * N_BINS); }
  PORTABLE bool missing_left() const { return ~uint32(bits) & N_BINS; }
  PORTABLE uint32 bin(uint64 tree_key) const { return ~uint32(bits) % N_BINS ^ bin_mask(tree_key); }
};

// A node while its tree grows. Constraints keep all leaves below it between its bounds.
struct GrowingNode {
  Gradient sums;
  float low, high;

  PORTABLE float value(const Boosting& job) const {
    const float value = -float(sums.slope) / (float(int32(sums.curvature)) + job.l2) * job.step;
    return smaller(larger(value, low), high);
  }
  PORTABLE int32 leaf(const Boosting& job) const {
    const float own = value(job);
    return int32(own + (own < 0 ? -0.5f : 0.5f));
  }
};

PORTABLE Gradient sum_up_to(const Gradient* histogram, uint32 last_bin) {
  Gradient sums = {};
  for (uint32 bin = 0; bin <= last_bin; ++bin) sums = sums + histogram[bin];
  return sums;
}

// Fills in a node's children, and returns its test. `histogram` is the node's, of the chosen slot.
// Where the node has seen no missing value, they go to the larger side; in a symmetric tree, right.
PORTABLE BoostedTest split_node(const Boosting& job, const GrowingNode node, Choice choice,
                                Slot slot, uint64 tree_key, const Gradient* histogram,
                                GrowingNode* children) {
  children[0] = children[1] = node;
  children[1].sums = {};
  if (!choice.bits) return {BoostedTest::ALL_LEFT};
  const Gradient missing = histogram[MISSING_BIN];
  Gradient left = sum_up_to(histogram, choice.bin(tree_key));
  bool missing_left = choice.missing_left();
  if (missing_left) left = left + missing;
  children[0].sums = left, children[1].sums = node.sums - left;
  if (missing.is_zero() && !job.symmetric)
    missing_left = left.curvature > children[1].sums.curvature;
  if (const int8 direction = job.monotonic ? job.monotonic[slot.feature] : 0) {
    const float middle = (children[0].value(job) + children[1].value(job)) * 0.5f;
    children[direction < 0].high = children[direction > 0].low = middle;
  }
  return BoostedTest::of(slot.feature, slot.last_code(choice.bin(tree_key)), missing_left);
}
