// Makes a twin of a tree, in which each leaf holds its parent's distribution, or its sibling's.
// Any engine can then evaluate those vectors as it does the leaves' own.
#pragma once

#include "../grow/grow.h"
#include "inner_nodes.h"

// For a forest with classes or with targets, not both. Targets keep only their means.
inline Node leaf_of(const Forest& forest, const Contents& contents, std::vector<uint32>& entries) {
  const uint32 n_rows = uint32(contents.n_rows), first_entry = uint32(entries.size());
  auto mean = [&](double sum) { return uint32(std::llround(sum / contents.n_rows)); };
  if (forest.n_targets == 1) return Node::target_leaf(n_rows, {mean(contents.values[0]), 0});
  if (forest.n_targets) {
    for (double sum : contents.values) entries.insert(entries.end(), {mean(sum), 0});
    return Node::list_leaf(n_rows, first_entry, 0);
  }
  double running = 0;
  for (uint32 label = 0, begin = 0; label < forest.n_classes; ++label) {
    running += contents.values[label];
    const uint32 end = mean(running * WHOLE_SHARE);
    if (end > begin) entries.push_back(leaf_entry(label, end - begin));
    begin = end;
  }
  const uint32 n_classes = uint32(entries.size()) - first_entry;
  if (n_classes > 2) return Node::list_leaf(n_rows, first_entry, n_classes);
  const uint32 first = entries[first_entry], last = entries.back();
  entries.resize(first_entry);
  return Node::pair_leaf(n_rows, first >> 16, first & 0xffff, last >> 16);
}

// A lone leaf is its own parent and sibling.
inline GrownTree tree_of_relatives(const Forest& forest, int64 index, bool siblings) {
  const StoredTree tree(forest, index), next(forest, index + 1);
  GrownTree twin = {{tree.nodes, next.nodes}, {}};
  if (tree.nodes[0].is_leaf()) twin.entries.assign(tree.entries, next.entries);
  tree.for_each_split(
      [&](Node split, const Contents& left, const Contents& right, const Contents& parent) {
        for (uint32 side = 0; side < 2; ++side) {
          if (!tree.nodes[split.link + side].is_leaf()) continue;
          const Contents& relative = !siblings ? parent : side ? left : right;
          twin.nodes[split.link + side] = leaf_of(forest, relative, twin.entries);
        }
      });
  return twin;
}
