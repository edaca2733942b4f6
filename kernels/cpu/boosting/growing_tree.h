// A boosted tree while it grows, a level at a time: its nodes, and the search of their histograms.
#pragma once

#include <algorithm>

#include "boosting.h"

class GrowingTree {
 public:
  static size_t count_words(const Boosting& job) {
    return (size_t(job.n_slots) * N_BINS << job.trees.depth) / 2;
  }

  // `histograms` has room for `count_words`.
  GrowingTree(const Boosting& job, PackedGradient* histograms)
      : job_(job), histograms_(histograms) {}

  uint32 tests[1 << MAX_BOOSTED_DEPTH] = {};

  void begin(const Slot* slots, uint64 key) {
    slots_ = slots, key_ = key;
    states_[1] = {0, true};
  }

  // Whether the node's histograms are summed from its rows, and not found from its sibling's.
  bool is_built(uint32 node) const {
    if (node == 1) return true;
    return states_[node].place != states_[node / 2].place &&
           (states_[node].is_open || states_[node ^ 1].is_open);
  }

  // Whether no row can reach the node, since its parent was not split.
  bool is_unreachable(uint32 node) const {
    return node > 1 && node % 2 && tests[node / 2] == BoostedTest::ALL_LEFT;
  }

  size_t offset(uint32 node, uint32 slot) const {
    return (size_t(states_[node].place) * job_.n_slots + slot) * N_BINS;
  }
  PackedGradient* words(uint32 node, uint32 slot) const { return histograms_ + offset(node, slot); }

  // Once a built node's histograms are whole, turns its parent's into its sibling's.
  void subtract(uint32 node, uint32 first_slot, uint32 end_slot) {
    if (node == 1) return;
    const PackedGradient* __restrict built = words(node, first_slot);
    PackedGradient* sibling = words(node ^ 1, first_slot);
    const size_t count = size_t(end_slot - first_slot) * N_BINS;
    for (size_t index = 0; index < count; ++index) sibling[index] -= built[index];
  }

  void sum_root() {
    nodes_[1] = {sum_up_to(histogram(1, 0), MISSING_BIN), -job_.max_leaf, job_.max_leaf};
  }

  // Finds the best choice among some slots, for each node of the level that begins with `first`.
  void choose(uint32 first, uint32 first_slot, uint32 end_slot, Choice* choices) const {
    if (job_.symmetric) {
      std::fill_n(choices, first, choose_for_level(first, first_slot, end_slot));
      return;
    }
    for (uint32 node = first; node < 2 * first; ++node) {
      choices[node - first] = choose_for_node(node, first_slot, end_slot);
    }
  }

  BinTest split(uint32 node, Choice choice) {
    const uint32 slot = choice.bits ? choice.slot() : 0;
    GrowingNode* children = &nodes_[2 * node];
    const BoostedTest test =
        split_node(job_, nodes_[node], choice, slots_[slot], key_, histogram(node, slot), children);
    tests[node] = test.bits;
    const SplitRules rules(job_, nodes_[1].sums);
    const bool left_is_smaller = children[0].sums.curvature < children[1].sums.curvature;
    for (uint32 side = 0; side < 2 && 2 * node < 1u << job_.trees.depth; ++side) {
      const bool is_open = int32(children[side].sums.curvature) / 2 >= rules.min_curvature;
      states_[2 * node + side] = {side == left_is_smaller ? states_[node].place : node, is_open};
    }
    if (!choice.bits) return {0, BinTest::ALL_BINS};
    const uint32 missing_left = uint32(!test.sends_right(MISSING)) << MISSING_BIN;
    return {slot, ((2u << choice.bin(key_)) - 1) | missing_left};
  }

  void find_leaves(int32* leaves) const {
    const uint32 n_leaves = 1u << job_.trees.depth;
    for (uint32 leaf = 0; leaf < n_leaves; ++leaf)
      leaves[leaf] = nodes_[n_leaves + leaf].leaf(job_);
  }

  // Writes the finished tree to the job's arrays, from that index on.
  void store(int64 start) const {
    const uint32 n_leaves = 1u << job_.trees.depth;
    std::copy_n(tests, n_leaves, job_.trees.tests + start);
    find_leaves(job_.trees.leaves + start);
    for (uint32 leaf = 0; leaf < n_leaves; ++leaf) {
      job_.covers[start + leaf] = nodes_[n_leaves + leaf].sums.curvature;
    }
  }

 private:
  struct State {
    uint32 place;  // of its histograms. The larger child takes over its parent's
    bool is_open;  // whether it may still be split
  };

  const Gradient* histogram(uint32 node, uint32 slot) const {
    return reinterpret_cast<const Gradient*>(words(node, slot));
  }

  using Gains = float[2][N_BINS];  // by whether missing values go left, and the last bin to do so

  // Returns how many of the two sides it has filled in: one, if no value is missing.
  uint32 find_gains(uint32 node, uint32 slot, const SplitRules& rules, Gains& gains) const {
    const float direction = job_.monotonic ? job_.monotonic[slots_[slot].feature] : 0;
    const PackedGradient* bins = words(node, slot);
    uint64 running[N_BINS], sum = 0;
#pragma GCC unroll 32
    for (uint32 bin = 0; bin < N_BINS; ++bin)
      running[bin] = sum += bin < MISSING_BIN ? bins[bin] : 0;
    const Gradient total = nodes_[node].sums;
    const float parent_score = rules.score(total);
    const uint32 n_sides = bins[MISSING_BIN] ? 2 : 1;
    for (uint32 side = 0; side < n_sides; ++side) {
      const uint64 missing = side ? bins[MISSING_BIN] : 0;
      for (uint32 bin = 0; bin < N_BINS; ++bin) {
        const uint64 word = running[bin] + missing;
        const Gradient left = {uint32(word), int32(word >> 32)};
        gains[side][bin] = rules.gain(left, total - left, parent_score, direction);
      }
    }
    return n_sides;
  }

  void offer(const Gains& gains, uint32 n_sides, uint32 slot, Choice& best) const {
    for (uint32 side = 0; side < n_sides; ++side) {
      int32 top = 0;
      for (float gain : gains[side]) top = larger(top, int32(float_bits(gain)));
      if (top <= int32(best.bits >> 32)) continue;
      for (uint32 bin = 0; bin < MISSING_BIN - 1; ++bin) {
        best.bits = larger(best.bits, Choice::of(gains[side][bin], slot, side, bin, key_).bits);
      }
    }
  }

  Choice choose_for_node(uint32 node, uint32 first_slot, uint32 end_slot) const {
    const SplitRules rules(job_, nodes_[1].sums);
    Choice best = {};
    for (uint32 slot = first_slot; states_[node].is_open && slot < end_slot; ++slot) {
      if (!is_offered(job_, key_, node, slot)) continue;
      Gains gains;
      offer(gains, find_gains(node, slot, rules, gains), slot, best);
    }
    return best;
  }

  Choice choose_for_level(uint32 first, uint32 first_slot, uint32 end_slot) const {
    const SplitRules rules(job_, nodes_[1].sums);
    Choice best = {};
    for (uint32 slot = first_slot; slot < end_slot; ++slot) {
      if (!is_offered(job_, key_, first, slot)) continue;
      Gains totals = {}, gains;
      for (uint32 node = first; node < 2 * first; ++node) {
        if (nodes_[node].sums.is_zero()) continue;
        const uint32 last_side = find_gains(node, slot, rules, gains) - 1;
        for (uint32 bin = 0; bin < N_BINS; ++bin) {
          totals[0][bin] += gains[0][bin];
          totals[1][bin] += gains[last_side][bin];
        }
      }
      offer(totals, 2, slot, best);
    }
    return best;
  }

  const Boosting& job_;
  PackedGradient* histograms_;
  const Slot* slots_ = nullptr;
  uint64 key_ = 0;
  GrowingNode nodes_[2 << MAX_BOOSTED_DEPTH];
  State states_[1 << MAX_BOOSTED_DEPTH];
};
