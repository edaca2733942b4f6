// Path attribution: each step of a row down a tree moves the tree's expected value, and that move
// is credited to the feature that was tested.
#pragma once

#include "boosted_trees.h"
#include "view.h"

// Integer sums, for each row of a table, feature and output. Strides count items.
struct Credits {
  int64* sums;
  int64 row_stride, feature_stride, output_stride;

  PORTABLE int64* at(int64 row, uint32 feature, uint32 output) const {
    return sums + row * row_stride + feature * feature_stride + output * output_stride;
  }
};

constexpr uint32 WHOLE_SPLIT = 64;           // of which each of a split's two features has a part
constexpr uint32 TOP_CLASS_DELTA = 1 << 14;  // so that one fits half a word

// Where a split lists its children's values less its own: `count` words for each child in turn.
// If there is one for each output, a word is the difference. Else its high half is, and its low
// half is the output.
struct DeltaRun {
  uint32 first;
  uint16 count, first_part;

  PORTABLE const int32* words(const int32* tree_deltas, uint32 side) const {
    return tree_deltas + first + side * count;
  }
};

struct ForestCrediting {
  Forest forest;
  View view;
  Credits credits;
  const DeltaRun* runs;  // one for each of the forest's nodes
  const int32* deltas;
  const int64* delta_starts;  // by tree
  uint32 n_outputs, of_classes;

  // Calls add(feature, output, amount) for a step from a split to its child.
  template <Shape shape, class Amount, class Add>
  PORTABLE void credit_step(Node split, DeltaRun run, const int32* tree_deltas, uint32 child,
                            Add add) const {
    const int32* words = run.words(tree_deltas, child - split.link);
    const Test test = {split.payload, 0};
    auto credit = [&](uint32 feature, int32 part) {
      if (run.count == n_outputs) {
        for (uint64 at = 0; at < n_outputs; ++at) add(feature, at, Amount(words[at]) * part);
      } else {
        for (uint32 at = 0; at < run.count; ++at) {
          add(feature, words[at] & 0xffff, (words[at] >> 16) * part);
        }
      }
    };
    if (shape == AXIS) return credit(test.axis_feature(), WHOLE_SPLIT);
    const Projection pair = test.projection(forest.feature_bits);
    if (pair.first == pair.second) return credit(pair.first, WHOLE_SPLIT);
    credit(pair.first, run.first_part), credit(pair.second, WHOLE_SPLIT - run.first_part);
  }
};

struct BoostedCrediting {
  BoostedTrees trees;
  View view;
  Credits credits;
  const int32* means;  // like the tests: the expected value of each inner node
  uint32 n_features;

  PORTABLE int64 delta(int64 tree, uint32 child) const {
    const uint32 n_leaves = 1u << trees.depth;
    const int64 own =
        child < n_leaves ? means[tree + child] : trees.leaves[tree + child - n_leaves];
    return own - means[tree + child / 2];
  }

  // Calls add(feature, amount) for each step. code(feature) reads the row.
  template <class Code, class Add>
  PORTABLE void credit_row(int64 tree, Code code, Add add) const {
    for (uint32 level = 0, node = 1; level < trees.depth; ++level) {
      const BoostedTest test = {trees.tests[tree + node]};
      node += node + test.sends_right(code(test.feature()));
      add(test.feature(), delta(tree, node));
    }
  }
};
