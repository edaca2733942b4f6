// A tree as a file holds it: depth first, left first, with a split's conic right after the split.
// The order implies every index, so a split's link and a list leaf's payload are zero.
#pragma once

#include <stdexcept>

#include "../grow/grow.h"
#include "../grow/leaf_lists.h"
#include "../inspect/inner_nodes.h"

inline uint64 n_entries_of(Node leaf, uint32 n_targets) {
  return leaf.is_list() ? (leaf.link & 0xffff) + 2 * uint64(n_targets) : 0;
}

inline GrownTree in_preorder(const Forest& forest, int64 index) {
  const StoredTree tree(forest, index);
  GrownTree listed;
  listed.nodes.reserve(size_t(forest.node_starts[index + 1] - forest.node_starts[index]));
  for (std::vector<uint32> waiting{0}; !waiting.empty();) {
    Node node = tree.nodes[waiting.back()];
    waiting.pop_back();
    if (node.is_list()) {
      const uint32* own = tree.entries + std::exchange(node.payload, 0);
      listed.entries.insert(listed.entries.end(), own, own + n_entries_of(node, forest.n_targets));
    }
    listed.nodes.push_back({node.is_leaf() ? node.link : 0, node.payload});
    if (node.is_leaf()) continue;
    if (forest.shape == QUADRATIC) listed.nodes.push_back(tree.nodes[node.link + 2]);
    waiting.insert(waiting.end(), {node.link + 1, node.link});
  }
  return listed;
}

// Reads trees that lie end to end in preorder, and lays each out as the CPU engine grows it.
class PreorderReader {
 public:
  PreorderReader(const Node* nodes, size_t n_nodes, const uint32* entries, size_t n_entries)
      : nodes_(nodes), end_(nodes + n_nodes), entries_(entries), n_entries_(n_entries) {}

  GrownTree read_tree(uint32 shape, uint32 n_targets) {
    GrownTree tree = {{Node{}}, {}};
    lists_.start_tree();
    for (std::vector<uint32> waiting{0}; !waiting.empty();) {
      const uint32 place = waiting.back();
      waiting.pop_back();
      Node node = take_node();
      if (!node.is_leaf()) {
        require(tree.nodes.size() < LEAF - 3);
        node.link = uint32(tree.nodes.size());
        tree.nodes.resize(node.link + 2);
        if (shape == QUADRATIC) tree.nodes.push_back(take_node());
        waiting.insert(waiting.end(), {node.link + 1, node.link});
      } else if (node.is_list()) {
        const uint64 count = n_entries_of(node, n_targets);
        require(count <= n_entries_);
        node.payload = uint32(tree.entries.size());
        tree.entries.insert(tree.entries.end(), entries_, entries_ + count);
        entries_ += count, n_entries_ -= count;
        if (!n_targets) node = lists_.shared(node, tree.entries);
      }
      tree.nodes[place] = node;
    }
    return tree;
  }

  void finish() const { require(nodes_ == end_ && !n_entries_); }

 private:
  static void require(bool condition) {
    if (!condition) throw std::invalid_argument("its trees make no sense");
  }

  Node take_node() {
    require(nodes_ != end_);
    return *nodes_++;
  }

  const Node *nodes_, *const end_;
  const uint32* entries_;
  uint64 n_entries_;
  LeafLists lists_;
};
