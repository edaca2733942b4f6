// The cost of a split, and the order in which splits win.
#pragma once

#include "candidates.h"

// Nodes up to this size can be tallied in 32 bits. Either width gives the same cost.
constexpr uint32 NARROW_ROWS = 32767;

// Sums over classes, with L the rows of a class on the left and N those in the node.
template <class Count>
struct Tally {
  Count rows = 0;     // L
  Count squares = 0;  // L * L
  Count cross = 0;    // L * N

  PORTABLE void add_class(Count left, Count all) {
    rows += left;
    squares += left * left;
    cross += left * all;
  }
};

// Costs are the bits of non-negative floats, which sort as the floats do.
constexpr uint32 SPARE_COST = 0x7f800000, NO_COST = 0x7fffffff;

// The sum over both sides of rows times Gini impurity. It is built from exact counts of unlike
// pairs, so that a few rare rows still show among many millions.
template <class Count>
PORTABLE uint32 gini_cost(Tally<Count> left, Count n_rows, Count node_squares, uint32 min_rows) {
  Count right_rows = n_rows - left.rows;
  Count right_squares = node_squares - left.cross + left.squares - left.cross;
  float left_pairs = float(left.rows * left.rows - left.squares);
  float right_pairs = float(right_rows * right_rows - right_squares);
  float cost = (left_pairs * float(right_rows) + right_pairs * float(left.rows)) /
               (float(left.rows) * float(right_rows));
  return smaller(left.rows, right_rows) >= Count(min_rows) ? float_bits(cost) : NO_COST;
}

// Packed so that the smallest wins: by cost, then the earlier candidate, then the lower threshold,
// then missing values to the right.
struct Split {
  uint64 bits;

  PORTABLE static Split none() { return {~0ull}; }
  PORTABLE static Split of(uint32 cost, uint32 candidate, uint32 threshold, uint32 missing_left) {
    return {uint64(cost) << 32 | candidate << 9 | threshold << 1 | missing_left};
  }
  PORTABLE uint32 cost() const { return uint32(bits >> 32); }
  PORTABLE uint32 candidate() const { return uint32(bits) >> 9; }
  PORTABLE uint32 threshold() const { return uint32(bits) >> 1 & 255; }
  PORTABLE uint32 missing_left() const { return uint32(bits) & 1; }
  PORTABLE bool found() const { return cost() < NO_COST; }
  PORTABLE void keep_better(Split other) { bits = smaller(bits, other.bits); }

  // A candidate's best split, as it competes with other candidates': spares go by their order.
  PORTABLE Split ranked(const TreeSpec& spec) const {
    if (!found() || candidate() < spec.n_candidates) return *this;
    return {uint64(SPARE_COST) << 32 | uint32(bits)};
  }
};

// Where training saw no missing value, one met later follows the majority.
PORTABLE uint32 majority_is_left(uint32 left_rows, uint32 n_rows) {
  return left_rows > n_rows - left_rows;
}
