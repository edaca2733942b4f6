// Exact products of integer matrices, which are all the heavy work of a linear model.
#pragma once

#include "node.h"

// The columns of each side are summed over. Strides count items.
struct Factor {
  const void* items;
  int64 n_rows, row_stride, column_stride;
};

// Adds left * right' to `sums`. The right side is int8, and no item is below -127 or -32767.
struct Product {
  Factor left, right;
  int64* sums;  // (left.n_rows, right.n_rows)
  int64 n_columns;
  uint32 left_is_wide;  // int16, not int8
  uint32 symmetric;     // both sides are the same, so only half need be worked out
};

// So many products of an int16 and an int8 fit an int32.
constexpr uint32 SAFE_TERMS = 512;

// How a column's codes become signed bytes about zero.
struct ColumnScale {
  int16 mean, factor;
};
constexpr uint32 MEAN_BITS = 4, FACTOR_BITS = 9;  // after the binary point

PORTABLE int8 standardized(uint8 code, ColumnScale scale) {
  constexpr uint32 BITS = MEAN_BITS + FACTOR_BITS;
  const int32 scaled = ((code << MEAN_BITS) - scale.mean) * scale.factor + (1 << (BITS - 1));
  return int8(smaller(larger(scaled >> BITS, -127), 127));
}
