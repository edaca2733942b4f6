// Lists each leaf's path, as the conditions that shapley.h integrates.
#pragma once

#include <algorithm>

#include "readers.h"

// The paths of some trees. Indices count from the start of these.
struct LeafPaths {
  std::vector<LeafPath> paths;
  std::vector<Condition> conditions;
  std::vector<LeafValue> values;

  size_t n_bytes() const {
    return paths.size() * sizeof(LeafPath) + conditions.size() * sizeof(Condition) +
           values.size() * sizeof(LeafValue);
  }

  // Also adds the tree's expected value to `means`. Leaves' values are multiplied by `scale`.
  template <class Reader>
  void add_tree(const Reader& tree, double scale, double* means) {
    std::vector<double> covers(tree.n_nodes), own(tree.n_outputs);
    for (uint32 node = tree.n_nodes; node-- > Reader::ROOT;) {
      const uint32 left = tree.is_leaf(node) ? 0 : tree.split(node).left_child;
      covers[node] = left ? covers[left] + covers[left + 1] : tree.cover(node);
    }
    const size_t first_value = values.size();
    std::vector<double> exact;
    for_each_leaf(tree, covers, [&](uint32 leaf, const std::vector<Condition>& path, double share) {
      const size_t first = values.size();
      tree.for_each_value(leaf, [&](uint32 output, double value) {
        values.push_back({output, 0}), exact.push_back(value), own[output] += value * share;
      });
      paths.push_back({uint32(conditions.size()), uint32(path.size()), uint32(first),
                       uint32(values.size() - first)});
      conditions.insert(conditions.end(), path.begin(), path.end());
    });
    // A constant changes no Shapley value, and without it float32 keeps more of the rest.
    for (size_t index = 0; index < exact.size(); ++index) {
      LeafValue& leaf = values[first_value + index];
      leaf.value = float((exact[index] - (tree.is_sparse ? 0 : own[leaf.output])) * scale);
    }
    for (uint32 output = 0; output < tree.n_outputs; ++output) means[output] += own[output];
  }

 private:
  // Calls visit(leaf, conditions, its share of the cover), depth first.
  template <class Reader, class Visit>
  static void for_each_leaf(const Reader& tree, const std::vector<double>& covers, Visit visit) {
    struct Pending {
      uint32 node;
      double share;
      std::vector<Condition> path;
    };
    std::vector<Pending> pending = {{Reader::ROOT, 1, {}}};
    while (!pending.empty()) {
      Pending left = std::move(pending.back());
      pending.pop_back();
      while (!tree.is_leaf(left.node)) {
        const AxisSplit split = tree.split(left.node);
        const double whole = covers[left.node];
        left.node = split.left_child;
        if (split.left_end == MISSING && split.missing_left) continue;  // it is not split
        const double share = whole > 0 ? covers[left.node] / whole : 0.5;
        auto& path = left.path;
        size_t place = 0;
        while (place < path.size() && path[place].feature != split.feature) ++place;
        if (place == path.size()) path.push_back({split.feature, 1, 0, MISSING, 1, 0});
        pending.push_back({left.node + 1, left.share * (1 - share), path});
        Condition &on_left = path[place], &on_right = pending.back().path[place];
        on_left.end = smaller(on_left.end, split.left_end);
        on_right.low = larger(on_right.low, split.left_end);
        (split.missing_left ? on_right : on_left).takes_missing = 0;
        on_left.share = float(on_left.share * share);
        on_right.share = float(on_right.share * (1 - share));
        left.share *= share;
      }
      visit(left.node, left.path, left.share);
    }
  }
};
