// Reads a node's values for up to 16 candidates at once: one vector a row, one lane a candidate.
#pragma once

#include "../../common/candidates.h"

constexpr uint32 N_LANES = 16, CACHE_LINE = 64;
using Bytes = uint8 __attribute__((vector_size(N_LANES)));

// Where each lane's codes lie, counted from a row's offset.
struct LaneOffsets {
  int64 first[N_LANES], second[N_LANES];
  Bytes subtract;  // 255 in the lanes that hold a difference
  uint32 conics[N_LANES];
  int64 prefetch_bytes;  // of each row, ahead of its turn; zero where rows are likely in cache
};

inline Bytes lane_minimum(Bytes a, Bytes b) {
  return a < b ? a : b;
}
inline Bytes lane_maximum(Bytes a, Bytes b) {
  return a > b ? a : b;
}

struct LaneRanges {
  Bytes low, above_high, top;

  void add(Bytes value) {
    low = lane_minimum(low, value);
    above_high = lane_maximum(above_high, value + 1);  // missing wraps to zero
    top = lane_maximum(top, value);
  }

  Range operator[](uint32 lane) const {
    return {low[lane], above_high[lane] ? above_high[lane] - 1u : 0u, top[lane] == MISSING};
  }
};

// project_line() in every lane, without leaving 8 bits.
inline Bytes project_lanes(Bytes first, Bytes second, Bytes subtract) {
  Bytes mirrored = (second ^ subtract) + subtract;
  Bytes mean = (first | mirrored) - ((first ^ mirrored) >> 1);
  return mean | Bytes(lane_maximum(first, second) == uint8(MISSING));
}

template <uint32 width>
Bytes read_lanes(const uint8* row, const int64* offsets) {
  // Starting from a whole word keeps the vector in a register, even with one lane.
  using Words = uint32 __attribute__((vector_size(N_LANES)));
  Bytes codes = Bytes(Words{row[offsets[0]], 0, 0, 0});
#pragma GCC unroll 16
  for (uint32 lane = 1; lane < width; ++lane) codes[lane] = row[offsets[lane]];
  return codes;
}

template <uint32 width, bool oblique>
LaneRanges gather_lanes(const uint8* codes, const int64* rows, uint32 n_rows,
                        const LaneOffsets& offsets, Bytes* __restrict values) {
  LaneRanges ranges = {~Bytes{}, {}, {}};
  auto read_row = [&](uint32 index) {
    const uint8* row = codes + rows[index];
    Bytes value = read_lanes<width>(row, offsets.first);
    if (oblique) {
      value = project_lanes(value, read_lanes<width>(row, offsets.second), offsets.subtract);
    }
    values[index] = value;
    ranges.add(value);
  };
  constexpr uint32 AHEAD = 6;
  uint32 index = 0;
  for (const int64 span = offsets.prefetch_bytes; span && index + AHEAD < n_rows; ++index) {
    const uint8* later_row = codes + rows[index + AHEAD];
    for (int64 line = 0; line < span; line += CACHE_LINE) __builtin_prefetch(later_row + line);
    read_row(index);
  }
  for (; index < n_rows; ++index) read_row(index);
  return ranges;
}

inline LaneRanges gather_conics(uint32 n_lanes, const uint8* codes, const int64* rows,
                                uint32 n_rows, const LaneOffsets& offsets,
                                Bytes* __restrict values) {
  LaneRanges ranges = {~Bytes{}, {}, {}};
  uint32 firsts[N_LANES] = {}, seconds[N_LANES] = {};
  for (uint32 index = 0; index < n_rows; ++index) {
    const uint8* row = codes + rows[index];
    for (uint32 lane = 0; lane < n_lanes; ++lane) {
      firsts[lane] = row[offsets.first[lane]], seconds[lane] = row[offsets.second[lane]];
    }
    uint8 lanes[N_LANES];
#pragma GCC unroll 1
    for (uint32 lane = 0; lane < N_LANES; ++lane) {
      const uint32 radius = project_conic(firsts[lane], seconds[lane], offsets.conics[lane]);
      lanes[lane] = uint8(offsets.conics[lane] ? radius : firsts[lane]);
    }
    __builtin_memcpy(&values[index], lanes, N_LANES);
    ranges.add(values[index]);
  }
  return ranges;
}

// Non-zero in the lanes that hold anything but their lowest and highest value.
inline Bytes beyond_two_values(const Bytes* values, uint32 n_rows, const LaneRanges& ranges) {
  const Bytes high = ranges.above_high - 1;
  Bytes other = {};
  for (uint32 row = 0; row < n_rows; ++row) {
    other |= lane_minimum(values[row] - ranges.low, high - values[row]);
  }
  return other;
}

// Picks the loop that is unrolled for exactly n_lanes.
template <uint32 width = 1>
LaneRanges gather(uint32 n_lanes, bool oblique, const uint8* codes, const int64* rows,
                  uint32 n_rows, const LaneOffsets& offsets, Bytes* values) {
  if constexpr (width < N_LANES) {
    if (n_lanes > width) {
      return gather<width + 1>(n_lanes, oblique, codes, rows, n_rows, offsets, values);
    }
  }
  return oblique ? gather_lanes<width, true>(codes, rows, n_rows, offsets, values)
                 : gather_lanes<width, false>(codes, rows, n_rows, offsets, values);
}
