// Sparse matrices in CSR form: their products, a ridge's solver, and their codes for trees.
//
// Several models are solved at once. A lane is one of them, and is a column of each dense matrix
// here. The number of lanes is a multiple of LANES. Floats are added in one order on every device.
#pragma once

#include "elementwise.h"

// A GPU gives each lane a thread, so neighbours read one sector of memory. On the CPU the first
// element of each LANES does the work of them all, in one vector.
constexpr int64 LANES = 8, OWN_LANES = IS_GPU ? 1 : LANES;

// Tells the host's compiler to vectorise the next loop, which it would otherwise unroll first.
#ifdef __CUDACC__
#define IN_ONE_VECTOR
#else
#define IN_ONE_VECTOR _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif

// A ridge reads a missing or infinite value as zero. The others' squares must add up in float32.
PORTABLE float usable(float value) {
  return value - value == 0 ? clipped(flushed(value), -0x1p40f, 0x1p40f) : 0.0f;
}

// The usable values to the power 0, 1 or 2. Zero stays zero. The grid is (1, entries).
struct RaiseValues {
  const float* values;
  float* powers;
  uint32 exponent;

  PORTABLE void operator()(int64, int64 entry) const {
    const float value = usable(values[entry]), square = flushed(value * value);
    powers[entry] = exponent == 0 ? float(value != 0) : exponent == 1 ? value : square;
  }
};
ELEMENTWISE(raise_values, RaiseValues)

// A table's shorts as floats, followed by a column of ones. The grid is the shape of `by_row`.
struct AppendOnes {
  const int16* shorts;
  float *by_row, *by_column;
  int64 n_rows, n_columns;  // of the shorts

  PORTABLE void operator()(int64 row, int64 column) const {
    const float value = column < n_columns ? float(shorts[row * n_columns + column]) : 1.0f;
    by_row[row * (n_columns + 1) + column] = by_column[column * n_rows + row] = value;
  }
};
ELEMENTWISE(append_ones, AppendOnes)

// The first half of a product. Rows are cut into chunks, since a common word's column would
// otherwise keep one thread busy long after all others. The grid is (chunks, lanes).
struct MultiplyChunks {
  const int64* starts;   // each chunk's first entry, and then the number of entries
  const int32* columns;  // null if every row has all `n_columns` entries
  const float* values;
  const float* right;  // (n_columns, n_lanes)
  float* sums;         // (chunks, n_lanes)
  int64 n_columns, n_lanes;

  PORTABLE void operator()(int64 chunk, int64 lane) const {
    if (lane % OWN_LANES) return;
    const int64 begin = starts[chunk], end = starts[chunk + 1];
    float sum[OWN_LANES] = {};
    if (columns) {
      for (int64 entry = begin; entry < end; ++entry) add(sum, entry, columns[entry], lane);
    } else {
      const int64 first = begin - begin % n_columns;
      for (int64 entry = begin; entry < end; ++entry) add(sum, entry, entry - first, lane);
    }
    for (int64 own = 0; own < OWN_LANES; ++own) sums[chunk * n_lanes + lane + own] = sum[own];
  }
  PORTABLE void add(float* sum, int64 entry, int64 column, int64 lane) const {
    const float value = values[entry], *factors = right + column * n_lanes + lane;
    IN_ONE_VECTOR
    for (int64 own = 0; own < OWN_LANES; ++own) sum[own] += value * factors[own];
  }
};
ELEMENTWISE(multiply_chunks, MultiplyChunks)

// The second half: products = (addends + a row's chunks) * factors. The grid is (rows, lanes).
struct AddChunks {
  const int64* firsts;  // each row's first chunk, and then the number of chunks
  const float* sums;
  const float *addends, *factors;  // each may be null
  float* products;
  int64 n_lanes;

  PORTABLE void operator()(int64 row, int64 lane) const {
    if (lane % OWN_LANES) return;
    const int64 index = row * n_lanes + lane;
    float sum[OWN_LANES] = {};
    for (int64 chunk = firsts[row]; chunk < firsts[row + 1]; ++chunk) {
      IN_ONE_VECTOR
      for (int64 own = 0; own < OWN_LANES; ++own) sum[own] += sums[chunk * n_lanes + lane + own];
    }
    for (int64 own = 0; addends && own < OWN_LANES; ++own) sum[own] += addends[index + own];
    for (int64 own = 0; factors && own < OWN_LANES; ++own) sum[own] *= factors[index + own];
    for (int64 own = 0; own < OWN_LANES; ++own) products[index + own] = sum[own];
  }
};
ELEMENTWISE(add_chunks, AddChunks)

// What conjugate gradients work on. The matrices are (n_columns, n_lanes).
struct Conjugates {
  float *weights, *residuals, *directions;
  float* images;           // the directions times the matrix of the normal equations
  const float* penalties;  // of each weight, before they are multiplied by `strength`
  const float* diagonal;   // by column: the preconditioner's part that is not the penalty
  const float* steps;      // by lane
  double* sums;            // (chunks of columns, n_lanes)
  float strength;
  int64 n_columns, n_lanes;

  PORTABLE float preconditioned(float residual, int64 column, int64 index) const {
    return residual / (diagonal[column] + strength * penalties[index]);
  }
  // Sums term(column, index, lane) over a chunk of columns. The grid is (chunks, lanes).
  template <class Term>
  PORTABLE void add_up(int64 chunk, int64 lane, Term term) const {
    if (lane % OWN_LANES) return;
    float sum[OWN_LANES] = {};
    const int64 end = smaller((chunk + 1) * CHUNK_ROWS, n_columns);
    for (int64 column = chunk * CHUNK_ROWS; column < end; ++column) {
      IN_ONE_VECTOR
      for (int64 own = 0; own < OWN_LANES; ++own) {
        sum[own] += term(column, column * n_lanes + lane + own, lane + own);
      }
    }
    for (int64 own = 0; own < OWN_LANES; ++own) sums[chunk * n_lanes + lane + own] = sum[own];
  }
};

// Adds the penalty's part to the images, and sums their products with the directions.
struct PenalizeImages {
  Conjugates on;

  PORTABLE void operator()(int64 chunk, int64 lane) const {
    on.add_up(chunk, lane, [&](int64, int64 index, int64) {
      const float direction = on.directions[index];
      return direction * (on.images[index] += on.strength * on.penalties[index] * direction);
    });
  }
};
ELEMENTWISE(penalize_images, PenalizeImages)

// Steps along the directions, and sums the new residuals' preconditioned squares.
struct AdvanceWeights {
  Conjugates on;

  PORTABLE void operator()(int64 chunk, int64 first_lane) const {
    on.add_up(chunk, first_lane, [&](int64 column, int64 index, int64 lane) {
      const float step = on.steps[lane];
      on.weights[index] += step * on.directions[index];
      const float residual = on.residuals[index] -= step * on.images[index];
      return residual * on.preconditioned(residual, column, index);
    });
  }
};
ELEMENTWISE(advance_weights, AdvanceWeights)

// The next directions, which keep `steps` times the last. The grid is (columns, lanes).
struct TurnDirections {
  Conjugates on;

  PORTABLE void operator()(int64 column, int64 lane) const {
    const int64 index = column * on.n_lanes + lane;
    on.directions[index] = on.preconditioned(on.residuals[index], column, index) +
                           on.steps[lane] * on.directions[index];
  }
};
ELEMENTWISE(turn_directions, TurnDirections)

struct SparseRows {
  const int64* starts;
  const int32* columns;
  const float* values;
};

// Adds a fitted ridge's products to the scores. The grid is (rows, outputs).
struct ScoreEntries {
  SparseRows rows;
  const uint16* weights;  // (n_columns, n_outputs): the upper halves of floats
  const double* units;    // by output
  double* scores;         // (n_rows, n_outputs)
  int64 n_outputs;

  PORTABLE void operator()(int64 row, int64 output) const {
    float sum = 0;
    for (int64 entry = rows.starts[row]; entry < rows.starts[row + 1]; ++entry) {
      const uint32 weight = weights[rows.columns[entry] * n_outputs + output];
      sum += flushed(usable(rows.values[entry]) * bits_float(weight << 16));
    }
    scores[row * n_outputs + output] += sum * units[output];
  }
};
ELEMENTWISE(score_entries, ScoreEntries)

// The codes of a sparse column are part of the file format. Zero lies in the middle. A wide gap
// parts it from all other values, so that a random threshold often asks only if a word is there.
constexpr uint32 ZERO_CODE = 127, ZERO_GAP = 48, SIZE_STEPS = 127 - ZERO_GAP;

struct FillWithZeros {
  Matrix<uint8> codes;

  PORTABLE void operator()(int64 row, int64 column) const { codes(row, column) = ZERO_CODE; }
};
ELEMENTWISE(fill_with_zeros, FillWithZeros)

// Writes the codes of the entries in the chosen columns. A float's bits rise about as its
// logarithm does, and are cut into even steps. The grid is (rows, threads that share a row).
struct CodeEntries {
  SparseRows rows;
  const int32* places;  // by column: its place among the chosen ones, or -1
  const uint32* sizes;  // by place: the bits of the least and of the greatest size in training
  Matrix<uint8> codes;
  int64 n_threads;

  PORTABLE void operator()(int64 row, int64 thread) const {
    for (int64 at = rows.starts[row] + thread; at < rows.starts[row + 1]; at += n_threads) {
      const int32 place = places[rows.columns[at]];
      const uint32 bits = float_bits(rows.values[at]), size = bits & 0x7fffffff;
      if (place < 0 || !size) continue;
      const uint32 low = sizes[2 * place], high = sizes[2 * place + 1];
      const uint64 rise = clipped(size, low, high) - low;
      const uint32 distance = ZERO_GAP + uint32(rise * SIZE_STEPS / larger(high - low, 1u));
      const uint32 code = bits == size ? ZERO_CODE + distance : ZERO_CODE - distance;
      codes(row, place) = uint8(size > 0x7f800000 ? MISSING : code);
    }
  }
};
ELEMENTWISE(code_entries, CodeEntries)
