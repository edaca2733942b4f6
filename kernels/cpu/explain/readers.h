// Trees of either kind as explanations read them: a leaf has a cover, and values for some outputs.
#pragma once

#include "../../common/combining.h"
#include "../../common/shapley.h"
#include "../inspect/inner_nodes.h"

// What a split does with one feature's codes.
struct AxisSplit {
  uint32 feature, left_child;
  uint8 left_end;  // the first code that goes right
  bool missing_left;
};

// The values are either the targets' means, or else the classes' shares or their logarithms.
class ForestReader {
 public:
  static constexpr uint32 ROOT = 0;

  ForestReader(const Forest& forest, int64 index, bool of_classes)
      : tree(forest, index),
        n_nodes(uint32(forest.node_starts[index + 1] - forest.node_starts[index])),
        n_outputs(of_classes ? forest.n_classes : forest.n_targets),
        is_sparse(of_classes) {}

  bool is_leaf(uint32 node) const { return tree.nodes[node].is_leaf(); }
  double cover(uint32 leaf) const { return tree.nodes[leaf].n_rows(); }

  AxisSplit split(uint32 node) const {
    const Test test = {tree.nodes[node].payload, 0};
    return {test.axis_feature(), tree.nodes[node].link, uint8(test.threshold() + 1),
            !test.sends_right(MISSING)};
  }

  // Calls add(output, value) for those that are not zero, if values are sparse; else for all.
  template <class Add>
  void for_each_value(uint32 leaf, Add add) const {
    const Node node = tree.nodes[leaf];
    if (is_sparse) {
      return node.for_each_share(tree.entries, [&](uint32 label, uint32 share) {
        if (share) add(label, double(tree.forest.product ? share_logarithm(share) : share));
      });
    }
    for (uint32 target = 0; target < n_outputs; ++target) {
      add(target, double(node.target(tree.entries, target).mean));
    }
  }

  const StoredTree tree;
  const uint32 n_nodes, n_outputs;
  const bool is_sparse;
};

class BoostedReader {
 public:
  static constexpr uint32 ROOT = 1;
  static constexpr bool is_sparse = false;

  BoostedReader(const BoostedTrees& trees, const uint16* covers, int64 index)
      : n_nodes(2u << trees.depth),
        n_outputs(trees.n_outputs),
        output_(uint32(index % trees.n_outputs)),
        tests_(trees.tests + (index << trees.depth)),
        leaves_(trees.leaves + (index << trees.depth)),
        covers_(covers + (index << trees.depth)) {}

  bool is_leaf(uint32 node) const { return node >= n_nodes / 2; }
  double cover(uint32 leaf) const { return covers_[leaf - n_nodes / 2]; }

  AxisSplit split(uint32 node) const {
    const BoostedTest test = {tests_[node]};
    const uint32 left_end = (test.bits & 255) + 1 - (test.bits >> 8 & 1);
    return {test.feature(), 2 * node, uint8(smaller(left_end, MISSING)),
            !test.sends_right(MISSING)};
  }

  template <class Add>
  void for_each_value(uint32 leaf, Add add) const {
    add(output_, double(leaves_[leaf - n_nodes / 2]));
  }

  const uint32 n_nodes, n_outputs;

 private:
  const uint32 output_;
  const uint32* tests_;
  const int32* leaves_;
  const uint16* covers_;
};
