// Summarises columns, places their bin edges and bins them, on the host.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <type_traits>

#include "../common/binning.h"
#include "parallel.h"

// Calls visit(rows, first_row, n_rows) on tiles small enough to stay in cache, whatever the memory
// order.
template <class Value, class Visit>
void for_row_tiles(const Values<Value>& values, Workers& workers, Visit visit) {
  constexpr int64 TILE_ROWS = 512, TASK_VALUES = 1 << 16;
  const int64 task_rows = TILE_ROWS * (TASK_VALUES / (TILE_ROWS * values.n_columns) + 1);
  workers.run((values.n_rows() + task_rows - 1) / task_rows, [&](int64 task, int) {
    const int64 end = smaller(values.n_rows(), (task + 1) * task_rows);
    const Value* rows[TILE_ROWS];
    for (int64 first = task * task_rows; first < end; first += TILE_ROWS) {
      const int64 n_rows = smaller(TILE_ROWS, end - first);
      int64 sample = first / values.n_positions, position = first % values.n_positions;
      for (int64 row = 0; row < n_rows; ++row) {
        rows[row] = values.row(sample, position);
        if (++position == values.n_positions) position = 0, ++sample;
      }
      visit(rows, first, n_rows);
    }
  });
}

template <class Value, class Visit>
void for_column_tiles(const Values<Value>& values, Workers& workers, Visit visit) {
  for_row_tiles(values, workers, [&](const Value** rows, int64 first, int64 n_rows) {
    for (int64 column = 0; column < values.n_columns; ++column) visit(column, rows, first, n_rows);
  });
}

template <class Value>
void summarize_columns(const Values<Value>& values, ColumnSummary* summaries, Workers& workers) {
  for_column_tiles(values, workers, [&](int64 column, const Value** rows, int64, int64 n_rows) {
    const int64 offset = column * values.column_stride;
    ColumnReader reader(summaries[column]);
    if constexpr (std::is_same_v<Value, uint8>) {
      bool seen[256] = {};
      for (int64 row = 0; row < n_rows; ++row) seen[rows[row][offset]] = true;
      for (int value = 0; value < 256; ++value) {
        if (seen[value]) reader.add(value);
      }
    } else {
      for (int64 row = 0; row < n_rows; ++row) reader.add(rows[row][offset]);
    }
    reader.finish();
  });
}

// Looks bytes up, a row at a time in blocks of columns whose tables fit in the nearest cache.
inline void bin_bytes(const Values<uint8>& values, const double* edges, uint8* codes,
                      Workers& workers) {
  const int64 n_columns = values.n_columns, step = values.column_stride;
  std::vector<uint8> tables(size_t(n_columns) * 256);
  for (int64 column = 0; column < n_columns; ++column) {
    for (int64 value = 0, code = 0; value < 256; ++value) {
      while (edges[column * N_EDGES + code] < double(value)) ++code;
      tables[size_t(column * 256 + value)] = uint8(code);
    }
  }
  constexpr int64 BLOCK = 64;
  for_row_tiles(values, workers, [&](const uint8** rows, int64 first_row, int64 n_rows) {
    for (int64 first = 0; first < n_columns; first += BLOCK) {
      const int64 count = smaller(BLOCK, n_columns - first), stride = step;
      const uint8* table = &tables[size_t(first * 256)];
      for (int64 row = 0; row < n_rows; ++row) {
        const uint8* in = rows[row] + first * stride;
        uint8* out = codes + (first_row + row) * n_columns + first;
        for (int64 own = 0; own < count; ++own) out[own] = table[own * 256 + in[own * stride]];
      }
    }
  });
}

template <class Value>
void bin_values(const Values<Value>& values, const double* edges, uint8* codes, Workers& workers) {
  if constexpr (std::is_same_v<Value, uint8>) {
    if (values.n_rows() > 256) return bin_bytes(values, edges, codes, workers);
  }
  auto bin_column = [&](int64 column, const Value** rows, int64 first, int64 count) {
    const int64 offset = column * values.column_stride, stride = values.n_columns;
    const double* own_edges = edges + column * N_EDGES;
    uint8* out = codes + first * stride + column;
    const double lowest = own_edges[0];  // a sparse column's usual value needs no search
    for (int64 row = 0; row < count; ++row) {
      const double value = rows[row][offset];
      out[row * stride] = value <= lowest ? 0 : find_code(own_edges, value);
    }
  };
  for_column_tiles(values, workers, bin_column);
}

inline double key_value(uint64 key) {
  const uint64 bits = key & SIGN_BIT ? key ^ SIGN_BIT : ~key;
  double value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// Edges lie just above round places, so that rounding never decides the side of a round value,
// and a column gets the same codes at any scale.
constexpr double EDGE_EPSILON = 0x1p-18;

// An edge that keeps low < high apart, even if they are neighbouring floats or infinite.
inline double edge_between(double low, double high) {
  if (std::isinf(high)) return DBL_MAX;
  const double middle = low * (0.5 - EDGE_EPSILON) + high * (0.5 + EDGE_EPSILON);
  return low <= middle && middle < high ? middle : low;
}

// Edges that cut sorted values into bins of equal count. A value that fills several bins takes one.
inline void add_rank_edges(const std::vector<double>& sorted, size_t n_edges,
                           std::vector<double>& edges) {
  auto begin = sorted.begin();
  for (; n_edges && begin != sorted.end(); --n_edges) {
    begin =
        std::upper_bound(begin, sorted.end(), begin[(sorted.end() - begin) / int64(n_edges + 1)]);
    if (begin != sorted.end()) edges.push_back(edge_between(begin[-1], begin[0]));
  }
}

template <class Value>
std::vector<double> sorted_finite(const Values<Value>& sample, int64 column) {
  auto read = [&](int64 row) { return sample.row(row, 0)[column * sample.column_stride]; };
  std::vector<double> values;
  if constexpr (std::is_same_v<Value, uint8>) {
    size_t counts[256] = {};
    for (int64 row = 0; row < sample.n_samples; ++row) ++counts[read(row)];
    for (int value = 0; value < 256; ++value) values.insert(values.end(), counts[value], value);
  } else {
    for (int64 row = 0; row < sample.n_samples; ++row) {
      if (std::isfinite(read(row))) values.push_back(read(row));
    }
    std::sort(values.begin(), values.end());
  }
  return values;
}

// A column with few values keeps them all apart. Otherwise some edges follow rank. Either way the
// rest follow width, so that a long tail keeps its resolution, and codes keep a sense of distance.
template <class Value>
void place_edges(const ColumnSummary& summary, const Values<Value>& sample, int64 column,
                 double* out) {
  constexpr size_t RANK_EDGES = 160;
  std::vector<double> values, edges;
  const double low = key_value(~summary.inverted_low), high = key_value(summary.high);
  const bool any_finite = summary.high != 0;
  if (summary.n_distinct <= ColumnSummary::MAX_DISTINCT) {
    for (uint64 key : summary.distinct) {
      if (key) values.push_back(key_value(key));
    }
    std::sort(values.begin(), values.end());
    for (size_t index = 1; index < values.size(); ++index) {
      edges.push_back(edge_between(values[index - 1], values[index]));
    }
  } else {
    values = sorted_finite(sample, column);
    edges = {edge_between(-HUGE_VAL, low), edge_between(high, HUGE_VAL)};
    add_rank_edges(values, RANK_EDGES, edges);
  }
  const size_t n_width_edges = any_finite && low < high ? N_EDGES - 1 - edges.size() : 0;
  for (size_t index = 0; index < n_width_edges; ++index) {
    const double part = double(index + 1) / double(n_width_edges + 1) + EDGE_EPSILON;
    edges.push_back(std::clamp(low * (1 - part) + high * part, low, high));
  }
  std::sort(edges.begin(), edges.end());
  edges.resize(N_EDGES, HUGE_VAL);
  std::copy(edges.begin(), edges.end(), out);
}
