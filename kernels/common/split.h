// A scored split, and the order in which splits win.
#pragma once

#include "candidates.h"

// Costs sort as integers. Real ones are below these three: a spare's, that of a split that gains
// too little, and that of no split.
constexpr uint32 SPARE_COST = 0x7f800000, WEAK_COST = SPARE_COST + 1, NO_COST = 0x7fffffff;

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
  PORTABLE Split with_cost(uint32 cost) const { return {uint64(cost) << 32 | uint32(bits)}; }
  PORTABLE void keep_better(Split other) { bits = smaller(bits, other.bits); }

  // A weak split ends the search, but the node stays a leaf.
  PORTABLE bool found() const { return cost() < NO_COST; }
  PORTABLE bool worthwhile() const { return cost() < WEAK_COST; }

  // A candidate's best split, as it competes with other candidates': spares go by their order.
  PORTABLE Split ranked(const TreeSpec& spec) const {
    if (candidate() < spec.n_candidates) return *this;
    return worthwhile() ? with_cost(SPARE_COST) : none();
  }
};

// Where training saw no missing value, one met later follows the majority.
PORTABLE uint32 majority_is_left(uint32 left_rows, uint32 n_rows) {
  return left_rows > n_rows - left_rows;
}
