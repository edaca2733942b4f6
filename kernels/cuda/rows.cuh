// The rows of a growing tree.
#pragma once

#include "warp.cuh"

template <class Count>
using NodeScorer = Scorer<CRITERIA, Count>;
constexpr bool HAS_CLASSES = NodeScorer<int32>::HAS_CLASSES;
constexpr bool HAS_TARGETS = NodeScorer<int32>::HAS_TARGETS;

// A node's rows lie together, sorted by label, and every partition is stable to keep them so. A
// class is then a run of rows, and can be counted and forgotten before the next: no method's
// memory grows with the classes.
struct LabelledRow {
  uint64 place;  // its offset into the view (48 bits), and its label (16)

  PORTABLE uint32 label() const { return uint32(place) & 0xffff; }
  PORTABLE uint64 offset() const { return place >> 16; }
  PORTABLE void take_targets(const TreeSpec&, uint32) {}
  PORTABLE uint32 target(const TreeSpec&, uint32) const { return 0; }
};

// The first target travels with its row, so that it is read in order.
struct alignas(16) TargetRow : LabelledRow {
  uint32 sample, first_target;

  PORTABLE void take_targets(const TreeSpec& spec, uint32 own_sample) {
    sample = own_sample, first_target = spec.targets[uint64(sample) * spec.n_targets];
  }
  PORTABLE uint32 target(const TreeSpec& spec, uint32 index) const {
    return index ? __ldg(spec.targets + uint64(sample) * spec.n_targets + index) : first_target;
  }
};

template <bool has_targets>
struct RowKind {
  using Type = LabelledRow;
};
template <>
struct RowKind<true> {
  using Type = TargetRow;
};
using Row = RowKind<HAS_TARGETS>::Type;

// The lowest and highest value of one target.
struct Extremes {
  uint32 low, high;

  // Over rows first + lane, first + lane + step, ... A whole warp calls it.
  PORTABLE static Extremes of(const TreeSpec& spec, uint32 target, const Row* rows, uint32 n_rows,
                              uint32 first = 0, uint32 step = WARP) {
    Extremes own = {~0u, 0};
#pragma unroll 4
    for (uint32 row = first + lane_index(); row < n_rows; row += step) {
      const uint32 value = rows[row].target(spec, target);
      own = {smaller(own.low, value), larger(own.high, value)};
    }
    return own.across_warp();
  }
  PORTABLE Extremes across_warp() const { return {warp_minimum(low), ~warp_minimum(~high)}; }
};

// The widest range of any target. A whole warp calls it.
PORTABLE uint32 widest_range(const TreeSpec& spec, const Row* rows, uint32 n_rows) {
  uint32 widest = 0;
  for (uint32 target = 0; HAS_TARGETS && target < spec.n_targets; ++target) {
    const Extremes extremes = Extremes::of(spec, target, rows, n_rows);
    widest = larger(widest, extremes.high - extremes.low);
  }
  return widest;
}

PORTABLE bool is_mixed(const Row* rows, uint32 n_rows, uint32 range) {
  return range || (HAS_CLASSES && rows[0].label() != rows[n_rows - 1].label());
}

// Reads one target of a node's rows as steps.
struct StepReader {
  uint32 target;
  Steps steps;

  PORTABLE StepReader(const TreeSpec& spec, uint32 target, uint32 shift, const Row* node_rows)
      : target(target), steps(shift, node_rows[0].target(spec, target)) {}
  PORTABLE uint32 read(const TreeSpec& spec, const Row& row) const {
    return steps(row.target(spec, target));
  }
};

// A pass over a node's rows counts its classes or sums a target. The first pass does both.
PORTABLE uint32 n_passes(const TreeSpec& spec) {
  return HAS_TARGETS ? spec.n_targets : 1;
}
