// The stored form of a tree: 8-byte nodes, children side by side, and a list of leaf shares.
#pragma once

#include "portable.h"

constexpr uint32 N_CODES = 256;
constexpr uint32 MISSING = 255;
constexpr uint32 TOP_CODE = 254;

// ---- Tests

// A row's value is the mean of two codes, the second mirrored for a difference. An axis split
// names the same feature twice.
struct Projection {
  uint32 first, second;
  bool subtract;
};

PORTABLE uint32 project(uint32 first, uint32 second, bool subtract) {
  uint32 value = (first + (subtract ? TOP_CODE - second : second) + 1) >> 1;
  return larger(first, second) == MISSING ? MISSING : value;
}

// Adding one wraps the missing code round to zero, below every threshold.
PORTABLE bool goes_right(uint32 value, uint32 threshold, uint32 missing_left) {
  return ((value + missing_left) & 255) > threshold + missing_left;
}

// From the low bit: threshold (8), missing_left (1), subtract (1), and 22 bits for the features:
// `first` in feature_bits, then `first ^ second` in the rest.
constexpr uint32 PAIR_BITS = 22;

struct Test {
  uint32 bits;

  PORTABLE static Test of(Projection projection, uint32 threshold, uint32 missing_left,
                          uint32 feature_bits) {
    uint32 pair = projection.first | (projection.first ^ projection.second) << feature_bits;
    return {threshold | missing_left << 8 | uint32(projection.subtract) << 9 | pair << 10};
  }
  PORTABLE uint32 threshold() const { return bits & 255; }
  PORTABLE uint32 missing_left() const { return bits >> 8 & 1; }
  PORTABLE uint32 axis_feature() const { return bits >> 10; }
  PORTABLE Projection projection(uint32 feature_bits) const {
    uint32 pair = bits >> 10, first = pair & ((1u << feature_bits) - 1);
    return {first, first ^ pair >> feature_bits, bool(bits >> 9 & 1)};
  }
  PORTABLE bool sends_right(uint32 value) const {
    return goes_right(value, threshold(), missing_left());
  }
};

// ---- Leaves

// A leaf's shares add up to exactly this.
constexpr uint32 WHOLE_SHARE = 1u << 15;

// The share of the class that holds rows begin .. end-1 of a leaf sorted by class.
// Rounding the two ends, not the difference, keeps the total exact.
PORTABLE uint32 class_share(uint32 begin, uint32 end, uint32 n_rows) {
  if (n_rows < WHOLE_SHARE) {
    return (end * WHOLE_SHARE + n_rows / 2) / n_rows - (begin * WHOLE_SHARE + n_rows / 2) / n_rows;
  }
  return uint32((uint64(end) * WHOLE_SHARE + n_rows / 2) / n_rows -
                (uint64(begin) * WHOLE_SHARE + n_rows / 2) / n_rows);
}

PORTABLE uint32 leaf_entry(uint32 label, uint32 share) {
  return label << 16 | share;
}

// ---- Nodes

// kind        link                          payload
// split       index of the left child       a Test
// pair leaf   LEAF | last class             the first class's entry; the last class has the rest
// list leaf   LEAF | LIST | entry count     index of its first entry
// Indices count from the start of the tree. A pure leaf is a pair leaf with one class twice.
constexpr uint32 LEAF = 1u << 31, LIST = 1u << 30;

struct alignas(8) Node {
  uint32 link, payload;

  PORTABLE static Node split(uint32 left_child, Test test) { return {left_child, test.bits}; }
  PORTABLE static Node pair_leaf(uint32 first_label, uint32 first_share, uint32 last_label) {
    return {LEAF | last_label, leaf_entry(first_label, first_share)};
  }
  PORTABLE static Node list_leaf(uint32 first_entry, uint32 n_entries) {
    return {LEAF | LIST | n_entries, first_entry};
  }
  PORTABLE bool is_leaf() const { return link & LEAF; }
  PORTABLE bool is_list() const { return link >= (LEAF | LIST); }

  // Calls add(label, share) for each class of this leaf.
  template <class Add>
  PORTABLE void for_each_share(const uint32* entries, Add add) const {
    uint32 low = link & 0xffff;
    if (is_list()) {
      for (uint32 index = 0; index < low; ++index) {
        uint32 entry = entries[payload + index];
        add(entry >> 16, entry & 0xffff);
      }
    } else {
      add(payload >> 16, payload & 0xffff);
      add(low, WHOLE_SHARE - (payload & 0xffff));
    }
  }
};

// The trees of all folds of one forest, end to end.
struct Forest {
  const Node* nodes;
  const uint32* entries;
  const int64* node_starts;   // by tree
  const int64* entry_starts;  // by tree
  const uint32* fold_starts;  // fold f has trees fold_starts[f] .. fold_starts[f+1]-1
  uint32 n_trees, n_classes, feature_bits, oblique;
};
