// Which rows a tree trains on.
#pragma once

#include "random.h"
#include "view.h"

struct Job {
  uint64 key;
  uint32 fold, n_rows;
};

// members lists each fold's training samples, sorted by class. For fold f, class c begins at
// members[class_starts[f * (n_classes + 1) + c]].
struct TrainingSet {
  const uint16* labels;
  const uint32* members;
  const int64* class_starts;
};

// The windows of a fold's training samples stand in one line of slots, sorted by class. A tree
// cuts the line into n_rows equal stretches and takes one slot from each, so its rows come out
// sorted by class, and are all of them when there are as many rows as slots. A bootstrap then
// swaps each for any slot of the same class.
struct RowSampler {
  static constexpr uint32 FRACTION_BITS = 24;

  const uint16* labels;
  const uint32* members;
  const int64* class_starts;
  uint64 key, n_slots, stretch;
  uint32 n_windows;

  PORTABLE RowSampler(TrainingSet training, uint32 n_classes, const View& view, Job job)
      : labels(training.labels),
        class_starts(training.class_starts + int64(job.fold) * (n_classes + 1)),
        key(~job.key),
        n_windows(view.n_windows()) {
    members = training.members + class_starts[0];
    n_slots = uint64(class_starts[n_classes] - class_starts[0]) * n_windows;
    stretch = (n_slots << FRACTION_BITS) / job.n_rows;
  }

  PORTABLE uint64 slot(uint32 row, bool bootstrap) const {
    uint64 slot =
        (row * stretch + high_product(draw_64(key, 2ull * row), stretch)) >> FRACTION_BITS;
    if (!bootstrap) return slot;
    const int64* range = class_starts + labels[members[member(slot)]];
    return uint64(range[0] - class_starts[0]) * n_windows +
           high_product(draw_64(key, 2ull * row + 1), uint64(range[1] - range[0]) * n_windows);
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
