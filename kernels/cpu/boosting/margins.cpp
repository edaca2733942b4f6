// Sends rows down boosted trees: by tiles, or one by one if they are few.
#include <memory>

#include "boosting.h"

namespace {

constexpr uint32 MIN_ROWS_TO_TILE = 24;

// Adds several trees' leaves at a time, so that a row's sum is written less often.
class LeafAdder {
 public:
  explicit LeafAdder(uint32 n_rows) : n_rows_(n_rows) {}

  int64 sums[BOOSTING_TILE] = {};

  // Where to write the rows' places among these leaves.
  TilePlaces& next(const int32* leaves) {
    if (n_trees_ == CAPACITY) flush();
    leaves_[n_trees_] = leaves;
    return places_[n_trees_++];
  }

  void flush() {
    if (n_trees_ == CAPACITY) add<CAPACITY>(0), n_trees_ = 0;
    while (n_trees_) add<1>(--n_trees_);
  }

 private:
  static constexpr uint32 CAPACITY = 8;

  template <uint32 COUNT>
  void add(uint32 first) {
    for (size_t row = 0; row < n_rows_; ++row) {
      int64 sum = 0;
      for (uint32 tree = 0; tree < COUNT; ++tree) {
        sum += leaves_[first + tree][places_[first + tree][row]];
      }
      asm("" : "+r"(sum));  // a vectorised loop would gather its lanes one by one
      sums[row] += sum;
    }
  }

  const size_t n_rows_;
  uint32 n_trees_ = 0;
  const int32* leaves_[CAPACITY];
  TilePlaces places_[CAPACITY];
};

// One row's sum over some folds' trees. It goes down several trees at once, a level at a time, so
// that no step waits for the one before.
int64 sum_row(const MarginSums& job, uint32 sample, uint32 first_fold, uint32 end_fold,
              uint32 output) {
  constexpr uint32 AT_ONCE = 16;
  const BoostedTrees& trees = job.trees;
  const uint8* codes = job.codes + sample * job.sample_stride;
  const int64 step = trees.start(1, 0, 0), n_leaves = int64(1) << trees.depth;
  int64 sum = 0;
  for (uint32 round = 0; round < trees.n_rounds; round += AT_ONCE) {
    const uint32 n_trees = smaller(AT_ONCE, trees.n_rounds - round);
    for (uint32 fold = first_fold; fold < end_fold; ++fold) {
      const int64 first = trees.start(round, fold, output);
      uint32 nodes[AT_ONCE];
      for (uint32& node : nodes) node = 1;
      for (uint32 level = 0; level < trees.depth; ++level) {
        for (uint32 tree = 0; tree < n_trees; ++tree) {
          uint32& node = nodes[tree];
          const BoostedTest test = {trees.tests[first + tree * step + node]};
          node += node + test.sends_right(codes[job.feature_offsets[test.feature()]]);
        }
      }
      for (uint32 tree = 0; tree < n_trees; ++tree) {
        sum += trees.leaves[first + tree * step + nodes[tree] - n_leaves];
      }
    }
  }
  return sum;
}

void sum_rows(const MarginSums& job, const uint32* samples, uint32 n_rows, uint32 first_fold,
              uint32 end_fold, const Workers& workers) {
  const BoostedTrees& trees = job.trees;
  if (n_rows < MIN_ROWS_TO_TILE) {
    for (uint32 output = 0; output < trees.n_outputs && !workers.stopping(); ++output) {
      for (const uint32* sample = samples; sample < samples + n_rows; ++sample) {
        job.sums[int64(*sample) * trees.n_outputs + output] =
            sum_row(job, *sample, first_fold, end_fold, output);
      }
    }
    return;
  }
  auto code = [&](uint32 row, uint32 feature) {
    return job.codes[samples[row] * job.sample_stride + job.feature_offsets[feature]];
  };
  // Neighbouring pixels already lie side by side. Otherwise a feature is copied out when it is
  // first tested, since a wide table's trees test few.
  const bool is_in_place = job.sample_stride == 1 && n_rows == BOOSTING_TILE &&
                           samples[n_rows - 1] - samples[0] == n_rows - 1;
  std::vector<std::unique_ptr<uint8[]>> columns(is_in_place ? 0 : job.n_features);
  auto column = [&](uint32 feature) -> const uint8* {
    if (is_in_place) return job.codes + samples[0] + job.feature_offsets[feature];
    if (!columns[feature]) {
      columns[feature] = std::make_unique<uint8[]>(BOOSTING_TILE);
      for (uint32 row = 0; row < n_rows; ++row) columns[feature][row] = code(row, feature);
    }
    return columns[feature].get();
  };
  for (uint32 output = 0; output < trees.n_outputs; ++output) {
    LeafAdder adder(n_rows);
    for (uint32 round = 0; round < trees.n_rounds && !workers.stopping(); ++round) {
      for (uint32 fold = first_fold; fold < end_fold; ++fold) {
        const int64 tree = trees.start(round, fold, output);
        find_tile_leaves(trees.tests + tree, trees.depth, column, adder.next(trees.leaves + tree));
      }
    }
    adder.flush();
    for (uint32 row = 0; row < n_rows; ++row)
      job.sums[int64(samples[row]) * trees.n_outputs + output] = adder.sums[row];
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
