// The stored form of a tree: 8-byte nodes, children side by side, and a list of leaf entries.
#pragma once

#include "projection.h"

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

// A number up to 2^30 as a small float: its `digits` + 1 leading bits, and five for the rest.
template <uint32 digits>
struct Shortened {
  PORTABLE static uint32 of(uint32 value) {
    const uint32 shift = bit_length(value >> (digits + 1));
    return (shift << digits) + ((value + (1u << shift >> 1)) >> shift);
  }
  PORTABLE static uint32 value(uint32 code) {
    const uint32 shift = larger(code >> digits, 1u) - 1;
    return (code - (shift << digits)) << shift;
  }
};
using ShortRows = Shortened<9>;
using ShortDeviation = Shortened<11>;

// One target's distribution in a leaf, in fixed point.
struct Gaussian {
  uint32 mean, deviation;
};

// kind         link                                       payload
// split        index of the left child                    a Test's bits
// pair leaf    LEAF | rows << 16 | last class             the first class's entry
// target leaf  LEAF | rows << 16 | deviation              the mean
// list leaf    LEAF | LIST | rows << 16 | class count     index of its first entry
// conic        LEAF                                       a Test's conic
//
// Indices count from the start of the tree, and children come after their parent. In a quadratic
// tree, a split's conic follows its two children.
// The last class of a pair leaf has the rest of the shares; a pure leaf has one class twice.
// A target leaf serves a forest with one target and no classes. A list leaf has an entry for each
// of its classes, and then a mean and a deviation for each target. Leaves may share a list.
constexpr uint32 LEAF = 1u << 31, LIST = 1u << 30;

PORTABLE uint32 slots_per_split(uint32 shape) {
  return shape == QUADRATIC ? 3 : 2;
}

struct alignas(8) Node {
  uint32 link, payload;

  PORTABLE static Node split(uint32 left_child, Test test) { return {left_child, test.bits}; }
  PORTABLE static Node conic(Test test) { return {LEAF, test.conic}; }
  PORTABLE static Node pair_leaf(uint32 n_rows, uint32 first_label, uint32 first_share,
                                 uint32 last_label) {
    return {LEAF | ShortRows::of(n_rows) << 16 | last_label, leaf_entry(first_label, first_share)};
  }
  PORTABLE static Node target_leaf(uint32 n_rows, Gaussian target) {
    return {LEAF | ShortRows::of(n_rows) << 16 | ShortDeviation::of(target.deviation), target.mean};
  }
  PORTABLE static Node list_leaf(uint32 n_rows, uint32 first_entry, uint32 n_classes) {
    return {LEAF | LIST | ShortRows::of(n_rows) << 16 | n_classes, first_entry};
  }
  PORTABLE bool is_leaf() const { return link & LEAF; }
  PORTABLE bool is_list() const { return link >= (LEAF | LIST); }
  PORTABLE uint32 n_rows() const { return ShortRows::value(link >> 16 & 0x3fff); }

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

  PORTABLE Gaussian target(const uint32* entries, uint32 index) const {
    if (!is_list()) return {payload, ShortDeviation::value(link & 0xffff)};
    const uint32* own = entries + payload + (link & 0xffff) + 2 * index;
    return {own[0], own[1]};
  }
};

// The trees of all folds of one forest, end to end.
struct Forest {
  const Node* nodes;
  const uint32* entries;
  const int64* node_starts;   // by tree
  const int64* entry_starts;  // by tree
  const uint32* fold_starts;  // fold f has trees fold_starts[f] .. fold_starts[f+1]-1
  uint32 n_trees, n_features, n_classes, n_targets, feature_bits, shape;
  uint32 product;        // whether the trees' distributions are multiplied, not averaged
  float least_variance;  // what a product adds to each leaf's variance
};

// The child of a split that a row goes to. code(feature) reads the row.
template <Shape shape, class Code>
PORTABLE uint32 next_node(const Node* root, Node node, uint32 feature_bits, Code code) {
  const Test test = {node.payload, shape == QUADRATIC ? root[node.link + 2].payload : 0};
  if (shape == AXIS) return node.link + test.sends_right(code(test.axis_feature()));
  const Projection pair = test.projection(feature_bits);
  return node.link +
         test.sends_right(project(code(pair.first), code(pair.second), pair.subtract, pair.conic));
}
