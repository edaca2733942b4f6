// Sends single rows down trees.
#pragma once

#include "../../common/evaluation.h"

struct Walk {
  const Node* root;
  const uint8* row;
  const uint32* entries;
  uint64 cell;  // counted over all samples
  uint32 tree;
};

// Advances many walks one level at a time. No step waits for another or hangs on a branch, so
// their cache misses overlap. Each ends in a call of arrive(walk, leaf).
template <Shape shape, class Arrive>
class Walker {
 public:
  Walker(const Forest& forest, const View& view, Arrive arrive)
      : forest_(forest), view_(view), arrive_(arrive) {}

  void add(uint32 tree, uint32 node, const uint8* row, uint64 cell) {
    const Node* root = forest_.nodes + forest_.node_starts[tree];
    walks_[n_walks_] = {root, row, forest_.entries + forest_.entry_starts[tree], cell, tree};
    nodes_[n_walks_] = root + node;
    if (++n_walks_ == CAPACITY) finish();
  }

  void finish() {
    const int32* offsets = view_.feature_offsets;
    const uint32 feature_bits = forest_.feature_bits;
    uint32 active[CAPACITY], n_active = n_walks_;
    for (uint32 walk = 0; walk < n_walks_; ++walk) active[walk] = walk;
    while (n_active) {
      uint32 n_kept = 0;
      for (uint32 index = 0; index < n_active; ++index) {
        const uint32 walk = active[index];
        active[n_kept] = walk;
        n_kept += !nodes_[walk]->is_leaf();
      }
      n_active = n_kept;
      for (uint32 index = 0; index < n_active; ++index) {
        const uint32 walk = active[index];
        const Node* root = walks_[walk].root;
        const uint8* row = walks_[walk].row;
        auto code = [=](uint32 feature) { return row[offsets[feature]]; };
        nodes_[walk] = root + next_node<shape>(root, *nodes_[walk], feature_bits, code);
        __builtin_prefetch(nodes_[walk]);
      }
    }
    for (uint32 walk = 0; walk < n_walks_; ++walk) {
      const Node leaf = *nodes_[walk];
      __builtin_prefetch(walks_[walk].entries + (leaf.is_list() ? leaf.payload : 0));
    }
    for (uint32 walk = 0; walk < n_walks_; ++walk) arrive_(walks_[walk], *nodes_[walk]);
    n_walks_ = 0;
  }

 private:
  static constexpr uint32 CAPACITY = 128;

  const Forest& forest_;
  const View& view_;
  const Arrive arrive_;
  Walk walks_[CAPACITY];
  const Node* nodes_[CAPACITY];
  uint32 n_walks_ = 0;
};
