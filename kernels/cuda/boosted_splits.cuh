// Turns a level's histograms into splits. A lane owns a bin.
#pragma once

#include "boosting.cuh"

static_assert(N_BINS == WARP);

PORTABLE uint64 packed(Gradient gradient) {
  return uint64(uint32(gradient.slope)) << 32 | gradient.curvature;
}
PORTABLE Gradient unpacked(uint64 word) {
  return {uint32(word), int32(word >> 32)};
}

// Records the best of the lanes' candidates for a node.
PORTABLE void offer(const BoostedTree& tree, uint32 node, uint32 slot, const float (&gains)[2]) {
  uint64 best = 0;
  if (lane_index() < MISSING_BIN - 1) {
    best = larger(Choice::of(gains[0], slot, false, lane_index(), tree.key).bits,
                  Choice::of(gains[1], slot, true, lane_index(), tree.key).bits);
  }
  best = ~warp_best({~best}).bits;
  if (lane_index() == 0 && best) atomic_raise(&tree.choices[node], best);
}

// One warp's item: a slot of one pair of siblings, or in a symmetric tree of all pairs.
PORTABLE void score_item(const Boosting& job, const BoostedTree& tree, uint32 level, uint32 item) {
  const uint32 slot = item % job.n_slots, first_pair = item / job.n_slots,
               n_pairs = count_pairs(level);
  const float direction =
      job.monotonic ? job.monotonic[Slot::of(job, tree.round_key, slot).feature] : 0;
  auto at = [&](uint32 index) {
    return (int64(index) * job.n_slots + slot) * N_BINS + lane_index();
  };
  float totals[2] = {};
  for (uint32 pair = first_pair; pair < (job.symmetric ? n_pairs : first_pair + 1); ++pair) {
    const Gradient built = tree.built_bin(pair, slot, lane_index());
    tree.built_bin(pair, slot, lane_index()) = {};
    const uint32 parent = level ? n_pairs + pair : 0;
    for (uint32 side = level ? 0 : 1; side < 2; ++side) {
      const uint32 node = 2 * parent + side;
      const bool is_built = !level || side == tree.smaller_side(parent);
      const Gradient own = is_built ? built : tree.histograms[at(parent)] - built;
      tree.histograms[at(node)] = own;
      const uint64 running = warp_running_sum(packed(own));
      const Gradient total = unpacked(from_lane(running, MISSING_BIN));
      const Gradient missing = unpacked(from_lane(packed(own), MISSING_BIN));
      if (!level && item == 0 && lane_index() == 0)
        tree.nodes[1] = {total, -job.max_leaf, job.max_leaf};
      if (total.is_zero()) continue;
      const SplitRules rules(job, level ? tree.nodes[1].sums : total);
      const Gradient lefts[2] = {unpacked(running), unpacked(running) + missing};
      float gains[2];
#pragma unroll
      for (uint32 index = 0; index < 2; ++index) {
        gains[index] =
            rules.gain(lefts[index], total - lefts[index], rules.score(total), direction);
        totals[index] += gains[index];
      }
      if (!job.symmetric && is_offered(job, tree.key, node, slot)) offer(tree, node, slot, gains);
    }
  }
  if (job.symmetric && is_offered(job, tree.key, 1u << level, slot))
    offer(tree, 1u << level, slot, totals);
}

PORTABLE uint32 count_items(const Boosting& job, uint32 level) {
  return job.n_slots * (job.symmetric ? 1 : count_pairs(level));
}

// One block splits all nodes of a level. With `scores`, it first scores their items.
PORTABLE void split_nodes(const Boosting& job, const BoostedTree& tree, uint32 level, bool scores) {
  const uint32 n_items = scores ? count_items(job, level) : 0;
  for (uint32 item = warp_index(); item < n_items; item += blockDim.x / WARP) {
    score_item(job, tree, level, item);
  }
  __syncthreads();
  const uint32 first = 1u << level, node = first + threadIdx.x;
  const bool has_node = threadIdx.x < first;
  const Choice choice = {has_node ? atomic_read(&tree.choices[job.symmetric ? first : node]) : 0};
  __syncthreads();
  if (!has_node) return;
  tree.choices[node] = 0;
  const uint32 slot = choice.bits ? choice.slot() : 0;
  const Gradient* histogram = tree.histograms + (int64(node) * job.n_slots + slot) * N_BINS;
  GrowingNode* children = &tree.nodes[2 * node];
  job.trees.tests[tree.start + node] =
      split_node(job, tree.nodes[node], choice, Slot::of(job, tree.round_key, slot), tree.key,
                 histogram, children)
          .bits;
  for (uint32 side = 0; level + 1 == job.trees.depth && side < 2; ++side) {
    job.trees.leaves[tree.start + 2 * threadIdx.x + side] = children[side].leaf(job);
    job.covers[tree.start + 2 * threadIdx.x + side] = children[side].sums.curvature;
  }
}
