#include "evaluate.h"

#include <optional>

#include "partition_predictor.h"

namespace {

// One tree at a time over many rows, so that the tree stays in cache.
template <Shape shape, class Arrive>
void walk_samples(const Evaluation& evaluation, const std::vector<uint32>& samples, size_t fold,
                  Arrive arrive, const Workers& workers) {
  const auto [forest, view, pooling, holdout] = evaluation;
  const uint32 first = holdout.folds ? forest.fold_starts[fold] : 0;
  const uint32 end = holdout.folds ? forest.fold_starts[fold + 1] : forest.n_trees;
  Walker<shape, Arrive> walker(evaluation.forest, evaluation.view, arrive);
  std::optional<PartitionPredictor> partitioner;
  if (PartitionPredictor::suits(evaluation, samples)) partitioner.emplace(evaluation, samples);
  for (uint32 tree = first; tree < end && !workers.stopping(); ++tree) {
    if (partitioner) {
      partitioner->descend(tree, walker);
      continue;
    }
    for (uint32 sample : samples) {
      if (holdout.was_drawn(sample, tree)) continue;
      const uint8* codes = view.codes + sample * view.sample_stride;
      for (uint32 index = 0; index < pooling.n_positions; ++index) {
        const Position position = pooling[index];
        walker.add(tree, 0, codes + position.offset,
                   uint64(sample) * pooling.n_cells + position.cell);
      }
    }
  }
  walker.finish();
}

template <class Arrive>
void walk_all(const Evaluation& evaluation, Workers& workers, Arrive arrive) {
  // A task is long enough to repay a thread and a cold tree, and short enough to share out evenly.
  constexpr int64 MIN_WALKS = 1 << 12, MAX_ROWS = 1 << 14, MAX_WINDOWS = 1 << 19;
  constexpr int64 BRIEF_WALKS = 1 << 20, MIN_ROWS = 1 << 10;
  const int64 n_samples = evaluation.view.n_samples, n_windows = evaluation.pooling.n_positions;
  int64 most = smaller(MAX_ROWS, MAX_WINDOWS / n_windows + 1);
  if (n_windows == 1 && !evaluation.holdout.folds) {
    // Every tree reads a task's codes again, so a wide table's should stay in the cache.
    const int64 cached =
        PartitionPredictor::CACHED_BYTES * 3 / 4 / larger<int64>(1, evaluation.view.sample_stride);
    most = smaller(most, larger(cached, MIN_ROWS));
  }
  const int64 rounds = (n_samples - 1) / (most * workers.n_threads()) + 1;
  const int64 per_task = larger((n_samples - 1) / (rounds * workers.n_threads()) + 1,
                                MIN_WALKS / (n_windows * evaluation.forest.n_trees));

  auto walk_task = [&](int64 task, int) {
    const uint32* folds = evaluation.holdout.folds;
    std::vector<std::vector<uint32>> by_fold;
    for (int64 sample = task * per_task; sample < smaller(n_samples, (task + 1) * per_task);
         ++sample) {
      const size_t fold = folds ? folds[sample] : 0;
      by_fold.resize(larger(by_fold.size(), fold + 1));
      by_fold[fold].push_back(uint32(sample));
    }
    for (size_t fold = 0; fold < by_fold.size(); ++fold) {
      const std::vector<uint32>& samples = by_fold[fold];
      run_tuned([&] {
        switch (evaluation.forest.shape) {
          case AXIS:
            return walk_samples<AXIS>(evaluation, samples, fold, arrive, workers);
          case OBLIQUE:
            return walk_samples<OBLIQUE>(evaluation, samples, fold, arrive, workers);
          default:
            return walk_samples<QUADRATIC>(evaluation, samples, fold, arrive, workers);
        }
      });
    }
  };
  const bool brief = n_samples * n_windows * evaluation.forest.n_trees < BRIEF_WALKS;
  workers.run((n_samples + per_task - 1) / per_task, walk_task, brief);
}

}  // namespace

void sum_classes(const Evaluation& evaluation, uint64* sums, Workers& workers) {
  const uint32 n_classes = evaluation.forest.n_classes;
  auto add_up = [&](auto amount) {
    walk_all(evaluation, workers, [=](const Walk& walk, const Node& leaf) {
      uint64* own = sums + walk.cell * n_classes;
      leaf.for_each_share(walk.entries,
                          [=](uint32 label, uint32 share) { own[label] += amount(share); });
    });
  };
  if (!evaluation.forest.product) return add_up([](uint32 share) { return share; });
  add_up([](uint32 share) { return share_logarithm(share); });
  const uint64 n_cells = uint64(evaluation.view.n_samples) * evaluation.pooling.n_cells;
  for (uint64 cell = 0; cell < n_cells; ++cell) exponentiate(sums + cell * n_classes, n_classes);
}

void sum_targets(const Evaluation& evaluation, Moments* moments, Workers& workers) {
  const Forest& forest = evaluation.forest;
  walk_all(evaluation, workers, [&forest, moments](const Walk& walk, const Node& leaf) {
    for (uint32 target = 0; target < forest.n_targets; ++target) {
      moments[walk.cell * forest.n_targets + target].add(forest, leaf.target(walk.entries, target));
    }
  });
}

void find_leaves(const Evaluation& evaluation, uint32* leaves, Workers& workers) {
  const uint32 n_trees = evaluation.forest.n_trees;
  walk_all(evaluation, workers, [=](const Walk& walk, const Node& leaf) {
    leaves[walk.cell * n_trees + walk.tree] = uint32(&leaf - walk.root);
  });
}
