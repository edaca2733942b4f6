// Lets a tree's small leaves share their lists of classes. A few rows can fall among the classes in
// only a few ways, so in a large tree most such lists are repeats.
#pragma once

#include <algorithm>
#include <vector>

#include "../../common/node.h"

class LeafLists {
 public:
  void start_tree() { starts_.clear(); }

  // The leaf's list is the last in `entries`. If an earlier one is equal, the leaf gets that.
  Node shared(Node leaf, std::vector<uint32>& entries) {
    if (leaf.n_rows() > MAX_ROWS || leaf.payload < MIN_ENTRIES) return leaf;
    if (starts_.empty()) starts_.resize(size_t(1) << SLOT_BITS);
    const auto own = entries.begin() + leaf.payload;
    uint32 hash = 0;
    for (auto entry = own; entry != entries.end(); ++entry) hash = (hash ^ *entry) * 0x9e3779b1u;
    uint32& start = starts_[hash >> (32 - SLOT_BITS)];
    const bool lies_before = start + size_t(entries.end() - own) <= leaf.payload;
    if (lies_before && std::equal(own, entries.end(), entries.begin() + start)) {
      entries.resize(leaf.payload);
    } else {
      start = leaf.payload;
    }
    return {leaf.link, start};
  }

 private:
  static constexpr uint32 MAX_ROWS = 16, SLOT_BITS = 15;
  static constexpr uint32 MIN_ENTRIES = 512;  // a tree with fewer is not worth clearing the slots

  std::vector<uint32> starts_;  // of the latest list with each hash
};
