// Which rows a tree trains on.
#pragma once

#include "random.h"
#include "view.h"

struct Job {
  uint64 key;
  uint32 fold, n_rows;
};

// members lists each fold's training samples, sorted by class. For fold f, class c begins at
// members[class_starts[f * (n_classes + 1) + c]]. Without classes, every label is zero.
struct TrainingSet {
  const uint16* labels;
  const uint32* members;
  const int64* class_starts;
  const uint64* weight_starts;  // the sum of the weights of all earlier members, if there are any
};

// The windows of a fold's training samples stand in one line of slots, sorted by class, each as
// long as its weight. A tree cuts the line into n_rows equal stretches and takes a point in each,
// so its rows come out sorted by class, and are all of them when slots and stretches are equally
// long. A bootstrap then swaps each for any point of the same class.
struct RowSampler {
  static constexpr uint32 FRACTION_BITS = 24;  // the length of a slot without a weight

  const uint16* labels;
  const uint32* members;
  const int64* class_starts;
  const uint64* weight_starts;
  uint64 key, stretch;
  uint32 n_members, n_windows, n_rows, leftover;

  PORTABLE RowSampler(TrainingSet training, uint32 n_classes, const View& view, Job job)
      : labels(training.labels),
        class_starts(training.class_starts + int64(job.fold) * (n_classes + 1)),
        key(~job.key),
        n_windows(view.n_windows()) {
    members = training.members + class_starts[0];
    weight_starts = training.weight_starts ? training.weight_starts + class_starts[0] : nullptr;
    n_members = uint32(class_starts[n_classes] - class_starts[0]);
    n_rows = job.n_rows, stretch = start_of(n_members) / n_rows;
    leftover = uint32(start_of(n_members) - stretch * n_rows);
  }

  PORTABLE uint64 n_slots() const { return uint64(n_members) * n_windows; }

  PORTABLE uint64 slot(uint32 row, bool bootstrap) const {
    // Light samples can be so short that what the stretches leave over would hold whole classes.
    const uint64 begin_of_row =
        row * stretch + (weight_starts ? uint64(row) * leftover / n_rows : 0);
    uint64 slot = slot_at(begin_of_row + high_product(draw_64(key, 2ull * row), stretch));
    if (!bootstrap) return slot;
    const int64* range = class_starts + labels[members[member(slot)]];
    const uint64 begin = start_of(range[0] - class_starts[0]);
    const uint64 length = start_of(range[1] - class_starts[0]) - begin;
    return slot_at(begin + high_product(draw_64(key, 2ull * row + 1), length));
  }

  PORTABLE uint64 start_of(int64 member) const {
    if (!weight_starts) return uint64(member) * n_windows << FRACTION_BITS;
    return (weight_starts[member] - weight_starts[0]) * n_windows;
  }

  PORTABLE uint64 slot_at(uint64 point) const {
    if (!weight_starts) return point >> FRACTION_BITS;
    uint32 member = 0;
    for (uint32 count = n_members; count > 1; count -= count / 2) {
      member += start_of(member + count / 2) <= point ? count / 2 : 0;
    }
    if (n_windows == 1) return member;
    const uint64 weight = weight_starts[member + 1] - weight_starts[member];
    return uint64(member) * n_windows + (point - start_of(member)) / weight;
  }

  // Avoids 64-bit division where it can: that costs as much as several levels of the tree.
  PORTABLE uint32 member(uint64 slot) const {
    if (n_windows == 1) return uint32(slot);
    return slot >> 32 ? uint32(slot / n_windows) : uint32(slot) / n_windows;
  }

  struct Place {
    uint32 sample, label;
    int32 window_offset;
  };

  PORTABLE Place locate(uint64 slot, const View& view) const {
    uint32 index = member(slot), sample = members[index];
    if (n_windows == 1) return {sample, labels[sample], 0};
    uint32 window = uint32(slot - uint64(index) * n_windows), down = window / view.windows_across;
    return {sample, labels[sample], view.window_offset(down, window - down * view.windows_across)};
  }
};
