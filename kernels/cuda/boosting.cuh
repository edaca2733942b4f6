// The working memory of a round. The trees of all models, folds and outputs share each launch.
#pragma once

#include "../common/atomics.h"
#include "../common/boosting.h"
#include "warp.cuh"

constexpr uint32 BOOSTING_THREADS = 256;

// A tree's number is fold * n_outputs + output. A launch grows `n_trees` from `first_tree` on:
// usually all, but if memory is short, those of a few folds or of a few outputs of one fold.
struct BoostingSpace {
  Gradient* gradients;  // (n_trees, stride); for begin_round, of the trees' whole folds
  uint8* places;        // (2, n_trees, stride): each row's node in its level, by the level's parity
  // (pairs, n_trees, n_slots, N_BINS): of the smaller sibling; else zero. Pairs come first, so that
  // a level's sums lie together when peers add theirs up.
  Gradient* built;
  Gradient* histograms;  // (n_trees, 2^depth, n_slots, N_BINS): by node
  GrowingNode* nodes;    // (n_trees, 2 * 2^depth)
  uint64* choices;       // (n_trees, 2^depth): by node; zero between levels
  uint32 first_tree, n_trees;
};

// The models that a launch serves, by blockIdx.z. They have the same rows, folds and outputs, but
// may differ in all else, so a block that its own model has no work for returns at once.
constexpr uint32 MODELS_AT_ONCE = 4;

struct BoostedModels {
  Boosting jobs[MODELS_AT_ONCE];
  BoostingSpace spaces[MODELS_AT_ONCE];
};

// One tree of a round, as a level's kernels see it.
struct BoostedTree {
  uint32 number;  // among those of the launch
  uint32 fold;
  uint64 round_key, key;
  int64 start;  // of its tests and leaves
  Gradient *built, *histograms;
  int64 pair_stride;  // of `built`
  GrowingNode* nodes;
  uint64* choices;

  PORTABLE BoostedTree(const Boosting& job, const BoostingSpace& space, uint32 round, uint32 tree)
      : number(tree) {
    const uint32 n_outputs = job.trees.n_outputs, in_round = space.first_tree + tree;
    const uint32 output = in_round % n_outputs;
    fold = in_round / n_outputs;
    const int64 first_node = int64(tree) << job.trees.depth;
    round_key = job.round_key(round, fold), key = job.tree_key(round, fold, output);
    start = job.trees.start(round, fold, output);
    built = space.built + int64(tree) * job.n_slots * N_BINS;
    pair_stride = int64(space.n_trees) * job.n_slots * N_BINS;
    histograms = space.histograms + first_node * job.n_slots * N_BINS;
    nodes = space.nodes + 2 * first_node;
    choices = space.choices + first_node;
  }

  PORTABLE Gradient& built_bin(uint32 pair, uint32 slot, uint32 bin) const {
    return built[pair * pair_stride + slot * N_BINS + bin];
  }

  // The child of a node whose histogram is built. Its sibling's is their parent's less that.
  PORTABLE uint32 smaller_side(uint32 parent) const {
    return nodes[2 * parent].sums.curvature >= nodes[2 * parent + 1].sums.curvature;
  }
};

// A level has half as many pairs of siblings as nodes. The root counts as one.
PORTABLE uint32 count_pairs(uint32 level) {
  return ((1u << level) + 1) / 2;
}
