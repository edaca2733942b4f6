// A linear model's matrix of integers, and the floats that go into and come out of its products.
//
// Unless a kernel says otherwise, its grid is the shape of its matrices.
#pragma once

#include "elementwise.h"

constexpr int32 TOP_SHORT = 32767;
constexpr int32 MAX_STANDARDIZED = 16000;  // of a table's values, so that they split into two bytes

// The sums of each column's codes and of their squares. There are at most 2^16 rows.
struct TotalCodes {
  const uint8* codes;
  uint32 *sums, *squares;
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 column) const {
    const uint32 code = codes[row * n_columns + column];
    if (!code && IS_GPU) return;  // most counts are zero, and atomics are slow
    scatter_add(sums + column, code);
    scatter_add(squares + column, code * code);
  }
};
SCATTERING(total_codes, TotalCodes)

// Some rows of a table as floats: its numbers where it has them, and else its codes.
struct ReadTable {
  Matrix<const uint8> codes;
  Matrix<const float> numbers;
  const int32* rows;          // null for all
  const float* fold_numbers;  // (the columns from `first_fold_column` on, n_samples), or null
  const int32* columns;
  float* values;
  int64 n_columns, first_number, n_numbers, first_fold_column, n_samples;

  PORTABLE void operator()(int64 place, int64 column) const {
    const int64 row = rows ? rows[place] : place;
    float& value = values[place * n_columns + column];
    if (fold_numbers && columns[column] >= first_fold_column) {
      value = fold_numbers[(columns[column] - first_fold_column) * n_samples + row];
    } else if (column >= first_number && column < first_number + n_numbers) {
      value = numbers(row, column - first_number);
    } else {
      const uint8 code = codes(row, columns[column]);
      value = code == MISSING ? bits_float(0x7fc00000) : float(code);
    }
  }
};
ELEMENTWISE(read_table, ReadTable)

// A value that is missing or infinite becomes the mean.
struct StandardizeValues {
  const float* values;
  const float* scales;  // by column: its mean and its factor
  int16* shorts;
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 index = row * n_columns + column;
    const float gap = flushed(values[index]) - flushed(scales[2 * column]);
    const float scaled = gap * flushed(scales[2 * column + 1]), limit = MAX_STANDARDIZED;
    shorts[index] = int16(round_to_even(clipped(scaled - scaled == 0 ? scaled : 0, -limit, limit)));
  }
};
ELEMENTWISE(standardize_values, StandardizeValues)

// Multiplies each column of signed bytes by its factor, in place.
struct ScaleColumns {
  int8* bytes;
  const float* factors;
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 column) const {
    int8& byte = bytes[row * n_columns + column];
    byte = int8(clipped(round_to_even(float(byte) * factors[column]), -127.0f, 127.0f));
  }
};
ELEMENTWISE(scale_columns, ScaleColumns)

// A short is 128 times its high byte, plus its low one. The grid is (1, items).
struct SplitShorts {
  const int16* shorts;
  int8 *highs, *lows;

  PORTABLE void operator()(int64, int64 index) const {
    const int32 high = (shorts[index] + 64) >> 7;
    highs[index] = int8(high), lows[index] = int8(shorts[index] - high * 128);
  }
};
ELEMENTWISE(split_shorts, SplitShorts)

// From the products with those two bytes to the products with the shorts. The grid is (1, items).
struct JoinProducts {
  const int64* of_highs;
  int64* of_lows;  // is added to

  PORTABLE void operator()(int64, int64 index) const { of_lows[index] += of_highs[index] * 128; }
};
ELEMENTWISE(join_products, JoinProducts)

// The grid is (1, items).
struct AddIntegers {
  const int64* terms;
  int64* sums;

  PORTABLE void operator()(int64, int64 index) const { sums[index] += terms[index]; }
};
ELEMENTWISE(add_integers, AddIntegers)

// Rounds some samples' weights, and their weights times their targets, to integers of up to 2^29.
// Each is 2^15 times a high short, plus a low one. The grid is (1 + n_outputs, n_rows).
struct RoundTargets {
  const double* targets;  // (n_samples, n_outputs)
  const double* weights;
  const int32* rows;
  const double* centres;  // by output: what is taken off its targets
  const double* units;    // by row of the grid: the size of a 1
  int16* shorts;          // (2, 1 + n_outputs, n_rows): the high ones, and then the low
  int64 n_outputs, n_rows;

  PORTABLE void operator()(int64 line, int64 place) const {
    const int64 row = rows[place];
    const double target = line ? targets[row * n_outputs + line - 1] - centres[line - 1] : 1.0;
    const int32 fixed = int32(round_to_even(weights[row] * target / units[line]));
    const int32 high = (fixed + (1 << 14)) >> 15;
    shorts[line * n_rows + place] = int16(high);
    shorts[(1 + n_outputs + line) * n_rows + place] = int16(fixed - high * (1 << 15));
  }
};
ELEMENTWISE(round_targets, RoundTargets)

// The largest size in each row. The grid is (rows, chunks of columns).
template <class Real>
struct FindTops {
  const Real* floats;
  uint64* tops;  // zeros, which become the bits of a float64: those rise with its size
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 chunk) const {
    const int64 end = smaller((chunk + 1) * CHUNK_ROWS, n_columns);
    Real top = 0;
    for (int64 column = chunk * CHUNK_ROWS; column < end; ++column) {
      const Real value = floats[row * n_columns + column];
      top = larger(top, larger(value, -value));
    }
    atomic_raise(tops + row, double_bits(top));
  }
};
ELEMENTWISE(find_tops_32, FindTops<float>)
ELEMENTWISE(find_tops_64, FindTops<double>)

// Rounds each row to 16 bits of its largest size.
template <class Real>
struct RoundRows {
  const Real* floats;
  const uint64* tops;
  int16* shorts;
  Real* units;      // by row: the size of a 1
  Real* leftovers;  // what the rounding has lost; or null
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 column) const {
    const int64 index = row * n_columns + column;
    const Real unit = larger(Real(bits_double(tops[row])) / TOP_SHORT, Real(0x1p-100));
    const Real rounded = round_to_even(floats[index] / unit);
    shorts[index] = int16(rounded);
    if (leftovers) leftovers[index] = floats[index] - rounded * unit;
    if (!column) units[row] = unit;
  }
};
ELEMENTWISE(round_rows_32, RoundRows<float>)
ELEMENTWISE(round_rows_64, RoundRows<double>)

// Adds exact products, times their row's unit and plus any offset of that row, to floats.
template <class Real>
struct AddProducts {
  const int64* products;
  const Real* units;
  const double* offsets;
  Matrix<Real> sums;
  int64 n_columns;

  PORTABLE void operator()(int64 row, int64 column) const {
    const Real scaled = Real(products[row * n_columns + column]) * units[row];
    sums(row, column) += offsets ? scaled + Real(offsets[row]) : scaled;
  }
};
ELEMENTWISE(add_products_32, AddProducts<float>)
ELEMENTWISE(add_products_64, AddProducts<double>)

// How much of the targets each column explains. The grid is (1, columns).
struct FindGains {
  const double *weights, *covariances;  // (n_outputs, n_columns)
  double* gains;
  int64 n_outputs, n_columns;

  PORTABLE void operator()(int64, int64 column) const {
    double gain = 0;
    for (int64 index = column; index < n_outputs * n_columns; index += n_columns) {
      gain += weights[index] * covariances[index];
    }
    gains[column] = gain;
  }
};
ELEMENTWISE(find_gains, FindGains)
