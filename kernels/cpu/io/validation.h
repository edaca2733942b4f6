// Whether a tree from a file is safe to walk: every index in range, and no node reached twice.
#pragma once

#include "../inspect/inner_nodes.h"

inline bool is_valid_leaf(const StoredTree& tree, Node leaf, uint64 n_entries) {
  const Forest& forest = tree.forest;
  const uint32 low = leaf.link & 0xffff;
  if ((leaf.link >> 16 & 0x3fff) > ShortRows::of(1u << 30) || !leaf.n_rows()) return false;
  if (leaf.is_list()) {
    if (uint64(leaf.payload) + low + 2 * uint64(forest.n_targets) > n_entries) return false;
  } else if (forest.n_targets) {
    if (forest.n_targets > 1 || forest.n_classes || low > ShortDeviation::of(1u << 30))
      return false;
  }
  bool valid = true;
  uint64 total = 0;
  if (forest.n_classes) {
    leaf.for_each_share(tree.entries, [&](uint32 label, uint32 share) {
      valid &= label < forest.n_classes, total += share;
    });
  }
  for (uint32 target = 0; target < forest.n_targets; ++target) {
    const Gaussian own = leaf.target(tree.entries, target);
    valid &= larger(own.mean, own.deviation) <= 1u << 30;
  }
  return valid && total == (forest.n_classes ? WHOLE_SHARE : 0);
}

inline bool is_valid(const Forest& forest, int64 index) {
  const StoredTree tree(forest, index), next(forest, index + 1);
  const uint64 n_nodes = uint64(next.nodes - tree.nodes), n_slots = slots_per_split(forest.shape);
  if (!n_nodes || n_nodes > LEAF) return false;
  enum : uint8 { UNCLAIMED, NODE, CONIC };
  std::vector<uint8> roles(n_nodes);
  roles[0] = NODE;
  for (uint64 place = 0; place < n_nodes; ++place) {
    const Node node = tree.nodes[place];
    if (roles[place] == UNCLAIMED) return false;
    if (roles[place] == CONIC) continue;
    if (node.is_leaf()) {
      if (!is_valid_leaf(tree, node, uint64(next.entries - tree.entries))) return false;
      continue;
    }
    const Test test = {node.payload, 0};
    const Projection pair = test.projection(forest.feature_bits);
    const uint32 last =
        forest.shape == AXIS ? test.axis_feature() : larger(pair.first, pair.second);
    if (last >= forest.n_features || test.threshold() > TOP_CODE) return false;
    if (node.link <= place || node.link + n_slots > n_nodes) return false;
    for (uint32 slot = 0; slot < n_slots; ++slot) {
      if (std::exchange(roles[node.link + slot], slot < 2 ? NODE : CONIC)) return false;
    }
  }
  return true;
}
