// Continuous targets. They are fixed-point numbers from 0 to 2^30, all with the same deviation.
#pragma once

#include "node.h"

// A node scores its splits on steps: its targets cut down to 15 bits of its own widest range.
// So sums fit 32 bits, and an outlier costs resolution only in the nodes that hold it.
PORTABLE uint32 step_shift(uint32 range) {
  return bit_length((range + (range >> 14)) >> 15);
}

// Steps are 16-bit, counted from any one row of the node: which one changes no score.
struct Steps {
  uint32 shift, origin;

  PORTABLE Steps(uint32 shift, uint32 any_target)
      : shift(shift), origin((any_target >> shift) - (1u << 15)) {}
  PORTABLE uint32 operator()(uint32 target) const { return (target >> shift) - origin; }
};

// A leaf's distribution takes two passes over its rows: for the mean, then for the squares.
struct LeafSpread {
  uint32 mean, shift;

  PORTABLE LeafSpread(uint64 sum, uint32 n_rows, uint32 range)
      : mean(uint32((sum + n_rows / 2) / n_rows)), shift(step_shift(range)) {}

  PORTABLE uint32 square(uint32 target) const {
    const uint32 distance = (larger(target, mean) - smaller(target, mean)) >> shift;
    return distance * distance;
  }
  PORTABLE Gaussian gaussian(uint64 squares, uint32 n_rows) const {
    return {mean, uint32(square_root(float(squares) / float(n_rows)) * float(1u << shift))};
  }
};
