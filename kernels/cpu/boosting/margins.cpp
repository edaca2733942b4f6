// Sends rows down boosted trees: by tiles, or one by one if they are few.
#include "boosting.h"

namespace {

constexpr uint32 MIN_TILED_ROWS = 24;

void sum_rows(const MarginSums& job, const uint32* samples, uint32 n_rows, uint32 first_fold,
              uint32 end_fold, const Workers& workers) {
  const BoostedTrees& trees = job.trees;
  auto code = [&](uint32 row, uint32 feature) {
    return job.codes[samples[row] * job.sample_stride + job.feature_offsets[feature]];
  };
  // A feature is copied out when it is first tested, since a wide table's trees test few.
  std::vector<uint8> columns;
  std::vector<int64> starts(n_rows < MIN_TILED_ROWS ? 0 : job.n_features, -1);
  auto column = [&](uint32 feature) {
    if (starts[feature] < 0) {
      starts[feature] = int64(columns.size());
      columns.resize(columns.size() + BOOSTING_TILE);
      for (uint32 row = 0; row < n_rows; ++row)
        columns[size_t(starts[feature] + row)] = code(row, feature);
    }
    return columns.data() + starts[feature];
  };
  for (uint32 output = 0; output < trees.n_outputs; ++output) {
    int64 sums[BOOSTING_TILE] = {};
    for (uint32 round = 0; round < trees.n_rounds && !workers.stopping(); ++round) {
      for (uint32 fold = first_fold; fold < end_fold; ++fold) {
        const int64 tree = trees.start(round, fold, output);
        if (n_rows < MIN_TILED_ROWS) {
          for (uint32 row = 0; row < n_rows; ++row) {
            sums[row] += trees.leaf_value(tree, [&](uint32 feature) { return code(row, feature); });
          }
          continue;
        }
        uint8 places[BOOSTING_TILE];
        find_tile_leaves(trees.tests + tree, trees.depth, column, places);
        const int32* leaves = trees.leaves + tree;
#pragma GCC unroll 8
        for (uint32 row = 0; row < n_rows; ++row) sums[row] += leaves[places[row]];
      }
    }
    for (uint32 row = 0; row < n_rows; ++row)
      job.sums[int64(samples[row]) * trees.n_outputs + output] = sums[row];
  }
}

}  // namespace

void sum_margins(const MarginSums& job, Workers& workers) {
  std::vector<std::vector<uint32>> groups(job.folds ? job.trees.n_folds : 1);
  for (uint32 sample = 0; sample < job.n_samples; ++sample) {
    groups[job.folds ? job.folds[sample] : 0].push_back(sample);
  }
  std::vector<std::pair<uint32, size_t>> tiles;
  for (uint32 group = 0; group < groups.size(); ++group) {
    for (size_t first = 0; first < groups[group].size(); first += BOOSTING_TILE)
      tiles.emplace_back(group, first);
  }
  workers.run(int64(tiles.size()), [&](int64 task, int) {
    const uint32 group = tiles[size_t(task)].first;
    const size_t first = tiles[size_t(task)].second;
    const auto n_rows = uint32(smaller<size_t>(BOOSTING_TILE, groups[group].size() - first));
    run_tuned([&] {
      sum_rows(job, &groups[group][first], n_rows, group, job.folds ? group + 1 : job.trees.n_folds,
               workers);
    });
  });
}
