// Credits a table's features with what trees predict. A task owns a tile of rows, and their sums.
#include <utility>

#include "../boosting/boosting.h"
#include "explain.h"

namespace {

constexpr uint32 MIN_TILED_ROWS = 24, WIDE_TILE = 64, NARROW_TILE = 8;

// Calls work(first row, number of rows) for tiles of at most `most` rows, on all threads.
template <class Work>
void for_each_tile(uint32 n_samples, uint32 least, uint32 most, bool brief, Workers& workers,
                   Work work) {
  const uint32 even = (n_samples - 1) / uint32(workers.n_threads()) + 1;
  const uint32 size = smaller(larger(even, least), most);
  auto task = [&](int64 tile, int) {
    const uint32 first = uint32(tile) * size;
    run_tuned([&] { work(first, smaller(size, n_samples - first)); });
  };
  workers.run((n_samples - 1) / size + 1, task, brief);
}

// A tile's codes by feature, each padded to `stride`.
std::vector<uint8> columns_of(const View& view, uint32 n_features, uint32 first, uint32 n_rows,
                              size_t stride) {
  std::vector<uint8> columns(n_features * stride);
  for (uint32 row = 0; row < n_rows; ++row) {
    const uint8* codes = view.codes + (first + row) * view.sample_stride;
    for (uint32 feature = 0; feature < n_features; ++feature) {
      columns[feature * stride + row] = codes[view.feature_offsets[feature]];
    }
  }
  return columns;
}

// All rows go down one tree a level at a time, so that their cache misses overlap.
// Sums of classes are kept in 32 bits for as long as they fit, which halves what a step touches.
template <Shape shape, class Sum>
void credit_trees(const ForestCrediting job, uint32 first, uint32 n_rows, const Workers& workers) {
  struct Step {
    uint32 row, node, child;
  };
  std::vector<Step> steps(n_rows);
  const View view = job.view;
  const auto row_stride = size_t(job.credits.row_stride);
  int64* const totals = job.credits.at(first, 0, 0);
  std::vector<Sum> tile(n_rows * row_stride);
  constexpr uint32 SAFE_STEPS = (1u << 31) / (TOP_CLASS_DELTA * WHOLE_SPLIT) - 1;
  uint32 n_steps = 0;
  auto flush = [&] {
    for (size_t at = 0; at < tile.size(); ++at) totals[at] += std::exchange(tile[at], 0);
  };
  for (uint32 tree = 0; tree < job.forest.n_trees && !workers.stopping(); ++tree) {
    const Node* root = job.forest.nodes + job.forest.node_starts[tree];
    const DeltaRun* runs = job.runs + job.forest.node_starts[tree];
    const int32* deltas = job.deltas + job.delta_starts[tree];
    for (uint32 row = 0; row < n_rows; ++row) steps[row] = {row, 0, 0};
    for (uint32 n_active = root->is_leaf() ? 0 : n_rows; n_active;) {
      for (uint32 index = 0; index < n_active; ++index) {
        Step& step = steps[index];
        const uint8* codes = view.codes + (first + step.row) * view.sample_stride;
        auto code = [&](uint32 feature) { return codes[view.feature_offsets[feature]]; };
        step.child = next_node<shape>(root, root[step.node], job.forest.feature_bits, code);
        __builtin_prefetch(root + step.child), __builtin_prefetch(runs + step.child);
        const int32* words = runs[step.node].words(deltas, step.child - root[step.node].link);
        const uint32 count = runs[step.node].count;
        __builtin_prefetch(words), __builtin_prefetch(words + count / 2),
            __builtin_prefetch(words + count);
      }
      uint32 n_kept = 0;
      for (uint32 index = 0; index < n_active; ++index) {
        const Step step = steps[index];
        Sum* sums = tile.data() + step.row * row_stride;
        job.credit_step<shape, Sum>(root[step.node], runs[step.node], deltas, step.child,
                                    [&](uint32 feature, uint64 output, Sum amount) {
                                      (sums + feature * job.credits.feature_stride)[output] +=
                                          amount;
                                    });
        steps[n_kept] = {step.row, step.child, 0};
        n_kept += !root[step.child].is_leaf();
      }
      n_active = n_kept;
      if (sizeof(Sum) == 4 && ++n_steps % SAFE_STEPS == 0) flush();
    }
  }
  flush();
}

void credit_boosted_tile(const BoostedCrediting job, uint32 first, uint32 n_rows,
                         const Workers& workers) {
  const BoostedTrees& trees = job.trees;
  const uint32 n_leaves = 1u << trees.depth, n_trees = trees.n_rounds * trees.n_folds;
  const auto columns = columns_of(job.view, job.n_features, first, n_rows, BOOSTING_TILE);
  auto column = [&](uint32 feature) { return columns.data() + size_t(feature) * BOOSTING_TILE; };
  for (uint32 output = 0; output < trees.n_outputs; ++output) {
    for (uint32 number = 0; number < n_trees && !workers.stopping(); ++number) {
      const int64 tree = trees.start(0, number, output);
      if (n_rows < MIN_TILED_ROWS) {
        for (uint32 row = 0; row < n_rows; ++row) {
          job.credit_row(
              tree, [&](uint32 feature) { return column(feature)[row]; },
              [&](uint32 feature, int64 amount) {
                *job.credits.at(first + row, feature, output) += amount;
              });
        }
        continue;
      }
      uint8 places[BOOSTING_TILE];
      find_tile_leaves(trees.tests + tree, trees.depth, column, places);
      for (uint32 n_nodes = n_leaves; n_nodes > 1; n_nodes /= 2) {
        struct {
          int64* sums;
          int64 delta;
        } steps[1 << MAX_BOOSTED_DEPTH];
        for (uint32 place = 0; place < n_nodes; ++place) {
          const BoostedTest test = {trees.tests[tree + (n_nodes + place) / 2]};
          steps[place] = {job.credits.at(first, test.feature(), output),
                          job.delta(tree, n_nodes + place)};
        }
#pragma GCC unroll 8
        for (size_t row = 0; row < n_rows; ++row) {
          const auto step = steps[places[row]];
          step.sums[row] += step.delta;
        }
        for (uint8& place : places) place = uint8(place / 2);
      }
    }
  }
}

template <uint32 ROWS>
void credit_paths_tile(const PathCrediting job, uint32 first, uint32 n_rows,
                       const Workers& workers) {
  const auto columns = columns_of(job.view, job.n_features, first, n_rows, ROWS);
  auto column = [&](uint32 feature) { return columns.data() + size_t(feature) * ROWS; };
  auto add = [&](uint32 feature, uint32 output, const int32* amounts) {
    int64* sums = job.credits.at(first, feature, output);
    for (uint32 row = 0; row < smaller(n_rows, ROWS); ++row) sums[row] += amounts[row];
  };
  for (uint32 path = 0; path < job.n_paths && !workers.stopping(); ++path) {
    job.credit_path<ROWS>(job.paths[path], column, add);
  }
}

}  // namespace

void credit_forest(const ForestCrediting& job, Workers& workers) {
  // A tile's sums should stay in the cache, yet it must repay reading each tree anew.
  const auto most = uint32(larger<int64>(64, (1 << 18) / job.credits.row_stride));
  const bool brief = int64(job.view.n_samples) * job.forest.n_trees < 1 << 16;
  for_each_tile(job.view.n_samples, 8, most, brief, workers, [&](uint32 first, uint32 n_rows) {
    auto credit = [&](auto sum) {
      switch (job.forest.shape) {
        case AXIS:
          return credit_trees<AXIS, decltype(sum)>(job, first, n_rows, workers);
        case OBLIQUE:
          return credit_trees<OBLIQUE, decltype(sum)>(job, first, n_rows, workers);
        default:
          return credit_trees<QUADRATIC, decltype(sum)>(job, first, n_rows, workers);
      }
    };
    job.of_classes ? credit(int32()) : credit(int64());
  });
}

void credit_boosted(const BoostedCrediting& job, Workers& workers) {
  for_each_tile(
      job.view.n_samples, 128, BOOSTING_TILE, true, workers,
      [&](uint32 first, uint32 n_rows) { credit_boosted_tile(job, first, n_rows, workers); });
}

void credit_paths(const PathCrediting& job, Workers& workers) {
  for_each_tile(
      job.view.n_samples, NARROW_TILE, WIDE_TILE, true, workers, [&](uint32 first, uint32 n_rows) {
        n_rows <= NARROW_TILE ? credit_paths_tile<NARROW_TILE>(job, first, n_rows, workers)
                              : credit_paths_tile<WIDE_TILE>(job, first, n_rows, workers);
      });
}
