// The cost of a split, from integer sums, under each criterion.
#pragma once

#include "logarithm.h"
#include "split.h"
#include "targets.h"

// Bits. A joint forest has one for its classes, and squared error for its targets.
enum Criterion : uint32 { GINI = 1, ENTROPY = 2, SQUARED_ERROR = 4 };

// Nodes up to this size can be tallied in 32 bits. Either width gives the same cost.
constexpr uint32 NARROW_ROWS = 32767;

// n log2(n) in fixed point, so that its sums ignore their order. Up to NARROW_ROWS it is a table.
constexpr float ENTROPY_UNIT = 0x1p-12f;

PORTABLE int64 entropy_term(uint32 count) {
  return count ? int64(logarithm<double, 8>(count) * count / double(ENTROPY_UNIT) + 0.5) : 0;
}

// Sums over classes, with L the rows of a class on the left and N those in the node.
template <class Count>
struct Tally {
  Count rows = 0;   // L
  Count terms = 0;  // Gini: L * L. Entropy: the terms of L and of N - L.
  Count cross = 0;  // Gini: L * N
};

// One target's steps in a node: their mean, rounded down, and their sum about it.
template <class Count>
struct Centre {
  Count mean, rest;

  PORTABLE static Centre of(Count sum, Count n_rows) { return {sum / n_rows, sum % n_rows}; }
};

// Scores the splits of one node. All gains and costs are rows times impurity.
template <uint32 criteria, class Count>
class Scorer {
 public:
  static constexpr bool HAS_CLASSES = criteria & (GINI | ENTROPY);
  static constexpr bool HAS_TARGETS = criteria & SQUARED_ERROR;

  Count node_terms = 0;  // the sum of term() over the node's classes

  PORTABLE Scorer(const TreeSpec& spec, uint32 n_rows, uint32 step_shift)
      : entropy_terms_(spec.entropy_terms),
        n_rows_(Count(n_rows)),
        min_rows_(Count(spec.min_rows_leaf)),
        min_gain_(spec.min_gain) {
    if (!HAS_TARGETS) return;
    const float step = float(1u << step_shift);
    inverse_rows_ = 1 / float(n_rows);
    target_factor_ = spec.target_weight * (step * step) * float(n_rows);
  }

  PORTABLE Count n_rows() const { return n_rows_; }

  PORTABLE Count term(Count count) const {
    if (!(criteria & ENTROPY)) return count * count;
    if (sizeof(Count) == 4 || count <= Count(NARROW_ROWS)) return entropy_terms_[count];
    return Count(entropy_term(uint32(count)));
  }

  PORTABLE void add_class(Tally<Count>& tally, Count left, Count all) const {
    tally.rows += left;
    if (criteria & GINI) tally.terms += left * left, tally.cross += left * all;
    if (criteria & ENTROPY) tally.terms += term(left) + term(all - left);
  }

  // How far a split parts one target; `cost` takes the sum over targets. The sums are about the
  // node's mean, so nothing cancels, and swapping the sides gives the very same float.
  PORTABLE float separation(Count left_sum, Count left_rows, Centre<Count> centre) const {
    const Count left = left_sum - centre.mean * left_rows, right = centre.rest - left;
    const float gap = (float(left) * float(n_rows_ - left_rows) - float(right) * float(left_rows)) *
                      inverse_rows_;
    return gap * gap;
  }

  // The bits of a non-negative float, which sort as it does; with targets, of the gain, reversed.
  PORTABLE uint32 cost(Tally<Count> left, float separation) const {
    const Count right_rows = n_rows_ - left.rows;
    uint32 cost;
    if (HAS_TARGETS) {
      float gain = separation * target_factor_ / (float(left.rows) * float(right_rows));
      if (HAS_CLASSES) gain += larger(node_cost() - class_cost(left), 0.0f);
      cost = WORST_COST - float_bits(gain + MIN_GAIN);
    } else {
      cost = float_bits(class_cost(left));
    }
    return smaller(left.rows, right_rows) >= min_rows_ ? cost : NO_COST;
  }

  // Marks a split that gains too little.
  PORTABLE Split judged(Split split) const {
    if (min_gain_ == 0 || !split.found()) return split;
    const float gain = HAS_TARGETS ? bits_float(WORST_COST - split.cost())
                                   : node_cost() - bits_float(split.cost());
    return gain < min_gain_ ? split.with_cost(WEAK_COST) : split;
  }

 private:
  static constexpr uint32 WORST_COST = SPARE_COST - 1;
  static constexpr float MIN_GAIN = 0x1p-100f;  // hides subnormals, which a GPU flushes

  PORTABLE float node_cost() const {
    if (criteria & ENTROPY) return float(term(n_rows_) - node_terms) * ENTROPY_UNIT;
    return float(n_rows_ * n_rows_ - node_terms) / float(n_rows_);
  }

  // Gini is built from exact counts of unlike pairs, so that a few rare rows show among millions.
  PORTABLE float class_cost(Tally<Count> left) const {
    const Count right_rows = n_rows_ - left.rows;
    if (criteria & ENTROPY) {
      return float(term(left.rows) + term(right_rows) - left.terms) * ENTROPY_UNIT;
    }
    const Count right_squares = node_terms - left.cross + left.terms - left.cross;
    const float left_pairs = float(left.rows * left.rows - left.terms);
    const float right_pairs = float(right_rows * right_rows - right_squares);
    return (left_pairs * float(right_rows) + right_pairs * float(left.rows)) /
           (float(left.rows) * float(right_rows));
  }

  const int32* entropy_terms_;
  Count n_rows_, min_rows_;
  float min_gain_, inverse_rows_ = 0, target_factor_ = 0;
};
