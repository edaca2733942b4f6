// Reads codes: the main cost of growing a tree.
#pragma once

#include "growth.cuh"

// Keeps a pointer whole in registers. The compiler would else add up its parts anew at each load.
template <class T>
PORTABLE const T* summed_once(const T* global_pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(global_pointer));
  __builtin_assume(__isGlobal(global_pointer));
#endif
  return global_pointer;
}

// Reads one projection's value from any row.
struct Reader {
  const uint8 *first, *second;
  bool subtract;
  uint32 conic;

  PORTABLE Reader(const View& view, Projection projection)
      : first(summed_once(view.codes + __ldg(view.feature_offsets + projection.first))),
        second(summed_once(view.codes + __ldg(view.feature_offsets + projection.second))),
        subtract(projection.subtract),
        conic(projection.conic) {}

  // Loading is apart from projecting, so that no branch stands between two loads.
  template <bool paired>
  PORTABLE uint32 load(const Row& row) const {
    const uint32 code = __ldg(first + row.offset());
    return paired ? code | __ldg(second + row.offset()) << 8 : code;
  }
  template <bool paired>
  PORTABLE uint32 value(uint32 loaded) const {
    if (!paired) return loaded;
    if (SHAPE == QUADRATIC && conic) return project_conic(loaded & 255, loaded >> 8, conic);
    return project_line<HAS_MISSING>(loaded & 255, loaded >> 8, subtract);
  }

  // Calls use(index, value) for rows begin, begin + step, ... below end. Loads go out in groups,
  // so that their latencies overlap.
  template <uint32 at_once, bool paired, class Use>
  PORTABLE void read_each(const Row* rows, uint32 begin, uint32 end, uint32 step, Use use) const {
    for (uint32 base = begin; base < end; base += at_once * step) {
      uint32 values[at_once];
#pragma unroll
      for (uint32 part = 0; part < at_once; ++part) {
        values[part] = load<paired>(rows[smaller(base + part * step, end - 1)]);
      }
#pragma unroll
      for (uint32 part = 0; part < at_once; ++part) {
        if (base + part * step < end) use(base + part * step, value<paired>(values[part]));
      }
    }
  }
};

// A team of threads laid out as (row, candidate), with the candidate running fastest. Neighbouring
// lanes then read codes of the same row, which share cache lines.
struct Seat {
  uint32 candidate, first_row, row_step;
};

// One candidate's values for up to `capacity` rows. An odd count of words keeps the candidates of
// a tile in different banks.
template <uint32 capacity>
union StagedValues {
  uint32 words[capacity / 4 + 1];
  uint8 bytes[capacity];
};

// Copies this thread's share of a candidate's values to shared memory, and returns their range.
// A `spare` is an axis, whatever the forest's shape.
template <uint32 at_once>
PORTABLE Range stage(const Reader& reader, bool spare, const Row* rows, uint32 n_rows, Seat seat,
                     uint8* staged) {
  uint32 low = MISSING, above_high = 0, top = 0;
  auto keep = [&](uint32 index, uint32 value) {
    staged[index] = uint8(value);
    low = smaller(low, value);
    above_high = larger(above_high, (value + 1) & 255);  // missing wraps to zero
    top = larger(top, value);
  };
  if (SHAPE != AXIS && !spare) {
    reader.read_each<at_once, true>(rows, seat.first_row, n_rows, seat.row_step, keep);
  } else {
    reader.read_each<at_once, false>(rows, seat.first_row, n_rows, seat.row_step, keep);
  }
  if (!HAS_MISSING) return {low, top, false};
  return {low, larger(above_high, 1u) - 1, top == MISSING};
}
