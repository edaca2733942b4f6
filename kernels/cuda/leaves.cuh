// Makes leaves of any size. A whole warp calls each function, and every lane gets the result.
#pragma once

#include "growth.cuh"

// The number of rows with a lower label.
PORTABLE uint32 class_begin(const Row* rows, uint32 n_rows, uint32 label) {
  uint32 low = 0, high = n_rows;
  while (low < high) {
    const uint32 middle = (low + high) / 2;
    if (rows[middle].label() < label) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Counts the classes, and writes their entries if given a place. A lane searches for one's run.
PORTABLE uint32 list_classes(const Row* rows, uint32 n_rows, uint32* entries) {
  const uint32 lane = lane_index(), last = rows[n_rows - 1].label();
  uint32 n_classes = 0;
  for (uint32 base = rows[0].label(); base <= last; base += WARP) {
    const uint32 begin = class_begin(rows, n_rows, base + lane);
    const uint32 end = class_begin(rows, n_rows, base + lane + 1);
    const uint32 present = ballot(end > begin);
    if (entries && end > begin) {
      entries[n_classes + __popc(present & lanes_below(lane))] =
          leaf_entry(base + lane, class_share(begin, end, n_rows));
    }
    n_classes += __popc(present);
  }
  return n_classes;
}

PORTABLE Gaussian describe_target(const TreeSpec& spec, const Row* rows, uint32 n_rows,
                                  uint32 target) {
  if (n_rows == 1) return {rows[0].target(spec, target), 0};
  const Extremes extremes = Extremes::of(spec, target, rows, n_rows);
  if (extremes.low == extremes.high) return {extremes.low, 0};
  auto sum_of = [&](auto term) {
    uint64 sum = 0;
#pragma unroll 4
    for (uint32 row = lane_index(); row < n_rows; row += WARP) {
      sum += term(rows[row].target(spec, target));
    }
    return wide_warp_sum(sum);
  };
  const LeafSpread spread(sum_of([](uint32 value) { return value; }), n_rows,
                          extremes.high - extremes.low);
  return spread.gaussian(sum_of([&](uint32 value) { return spread.square(value); }), n_rows);
}

// Any entries go to the end of the tree's.
PORTABLE Node make_leaf(const Growth& growth, uint32 tree, const Row* rows, uint32 n_rows) {
  const TreeSpec& spec = growth.spec;
  if (!HAS_CLASSES && spec.n_targets == 1) {
    return Node::target_leaf(n_rows, describe_target(spec, rows, n_rows, 0));
  }
  if (!HAS_TARGETS) {
    const uint32 first = rows[0].label(), last = rows[n_rows - 1].label();
    const uint32 first_end = first == last ? n_rows : class_begin(rows, n_rows, first + 1);
    if (first == last || rows[first_end].label() == last) {
      return Node::pair_leaf(n_rows, first, class_share(0, first_end, n_rows), last);
    }
  }
  const uint32 n_classes = HAS_CLASSES ? list_classes(rows, n_rows, nullptr) : 0;
  uint32 first_entry = 0;
  if (lane_index() == 0) {
    first_entry = growth.reserve(tree, 0, n_classes + 2 * spec.n_targets).first_entry;
  }
  first_entry = from_lane(first_entry, 0);
  uint32* entries = growth.tree_entries(tree) + first_entry;
  if (HAS_CLASSES) list_classes(rows, n_rows, entries);
  for (uint32 target = 0; HAS_TARGETS && target < spec.n_targets; ++target) {
    const Gaussian own = describe_target(spec, rows, n_rows, target);
    const uint32 lane = lane_index();
    if (lane < 2) entries[n_classes + 2 * target + lane] = lane ? own.deviation : own.mean;
  }
  return Node::list_leaf(n_rows, first_entry, n_classes);
}

PORTABLE void write_leaf(const Growth& growth, const Task& task) {
  const Node leaf = make_leaf(growth, task.tree, growth.rows + task.begin, task.n_rows);
  if (lane_index() == 0) growth.tree_nodes(task.tree)[task.node] = leaf;
}
