// Works out what a grown tree's inner nodes held, from its leaves and their row counts.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "../../common/node.h"

// The rows under a node. A class's value is its count of rows; a target's is its sum.
struct Contents {
  double n_rows;
  std::vector<double> values;  // classes, then targets
};

struct StoredTree {
  const Forest& forest;
  const Node* nodes;
  const uint32* entries;

  StoredTree(const Forest& forest, int64 tree)
      : forest(forest),
        nodes(forest.nodes + forest.node_starts[tree]),
        entries(forest.entries + forest.entry_starts[tree]) {}

  void read_leaf(Node leaf, Contents& contents) const {
    const double n_rows = contents.n_rows = leaf.n_rows();
    contents.values.assign(forest.n_classes + forest.n_targets, 0);
    if (forest.n_classes) {
      leaf.for_each_share(entries, [&](uint32 label, uint32 share) {
        contents.values[label] += n_rows * share / WHOLE_SHARE;
      });
    }
    for (uint32 target = 0; target < forest.n_targets; ++target) {
      contents.values[forest.n_classes + target] = n_rows * leaf.target(entries, target).mean;
    }
  }

  // Calls visit(split, left, right, both) for each split after those below it, in an order that
  // ignores where the nodes lie in memory. Trees can be too deep to recurse.
  template <class Visit>
  void for_each_split(Visit visit) const {
    std::vector<std::pair<uint32, bool>> pending = {{0, false}};  // with children done or not
    std::vector<Contents> done;
    size_t n_done = 0;
    Contents both;
    while (!pending.empty()) {
      const auto [index, children_done] = pending.back();
      const Node& node = nodes[index];
      pending.pop_back();
      if (node.is_leaf()) {
        done.resize(larger(done.size(), n_done + 1));
        read_leaf(node, done[n_done++]);
      } else if (!children_done) {
        pending.insert(pending.end(), {{index, true}, {node.link + 1, false}, {node.link, false}});
      } else {
        Contents &left = done[n_done - 2], &right = done[n_done - 1];
        both = left;
        both.n_rows += right.n_rows;
        for (size_t at = 0; at < both.values.size(); ++at) both.values[at] += right.values[at];
        visit(node, left, right, both);
        std::swap(left, both);
        --n_done;
      }
    }
  }

  // Numbers the nodes depth first, which is the same wherever they lie in memory.
  void number_nodes(uint32* numbers) const {
    std::vector<uint32> pending = {0};
    for (uint32 number = 0; !pending.empty(); ++number) {
      const uint32 index = pending.back();
      pending.pop_back();
      numbers[index] = number;
      if (!nodes[index].is_leaf()) {
        pending.insert(pending.end(), {nodes[index].link + 1, nodes[index].link});
      }
    }
  }
};
