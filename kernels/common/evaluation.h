// Which rows go down which trees, and where their leaves are added up.
#pragma once

#include "node.h"
#include "view.h"

// A window of a sample that is evaluated, and the cell to which it adds its vector.
struct Position {
  int32 offset;
  uint32 cell;
};

// Positions are sorted by cell. A table has no list: its one position is all zeros.
struct Pooling {
  const Position* positions;
  uint32 n_positions, n_cells;

  PORTABLE Position operator[](uint32 index) const {
    return positions ? positions[index] : Position{0, 0};
  }
};

// The trees that a sample meets: those of its fold, those that did not draw it, or else all.
struct Holdout {
  const uint32* folds;
  const uint32* in_bag;  // (n_samples, bag_words): a bit for each tree
  uint32 bag_words;

  PORTABLE bool was_drawn(uint32 sample, uint32 tree) const {
    return in_bag && in_bag[uint64(sample) * bag_words + tree / 32] >> tree % 32 & 1;
  }
};

struct Evaluation {
  Forest forest;
  View view;
  Pooling pooling;
  Holdout holdout;
};
