#include "evaluate.h"

namespace {

// Advances many walks one level at a time. No step waits for another or hangs on a branch, so
// their cache misses overlap.
template <bool oblique>
class Walker {
 public:
  Walker(const Forest& forest, const View& view) : forest_(forest), view_(view) {}

  void add(uint32 tree, const uint8* row, uint64* sums) {
    const Node* root = forest_.nodes + forest_.node_starts[tree];
    walks_[n_walks_] = {root, row, forest_.entries + forest_.entry_starts[tree], sums};
    nodes_[n_walks_] = root;
    if (++n_walks_ == CAPACITY) finish();
  }

  void finish() {
    const int32* offsets = view_.feature_offsets;
    const uint32 feature_bits = forest_.feature_bits;
    uint32 active[CAPACITY], n_active = n_walks_;
    for (uint32 walk = 0; walk < n_walks_; ++walk) active[walk] = walk;
    while (n_active) {
      uint32 n_kept = 0;
      for (uint32 index = 0; index < n_active; ++index) {
        const uint32 walk = active[index];
        active[n_kept] = walk;
        n_kept += !nodes_[walk]->is_leaf();
      }
      n_active = n_kept;
      for (uint32 index = 0; index < n_active; ++index) {
        const uint32 walk = active[index];
        const Node node = *nodes_[walk];
        const Test test = {node.payload};
        const uint8* row = walks_[walk].row;
        uint32 value;
        if (oblique) {
          const Projection pair = test.projection(feature_bits);
          value = project(row[offsets[pair.first]], row[offsets[pair.second]], pair.subtract);
        } else {
          value = row[offsets[test.axis_feature()]];
        }
        nodes_[walk] = walks_[walk].root + node.link + test.sends_right(value);
        __builtin_prefetch(nodes_[walk]);
      }
    }
    for (uint32 walk = 0; walk < n_walks_; ++walk) {
      const Node leaf = *nodes_[walk];
      __builtin_prefetch(walks_[walk].entries + (leaf.is_list() ? leaf.payload : 0));
    }
    for (uint32 walk = 0; walk < n_walks_; ++walk) {
      uint64* sums = walks_[walk].sums;
      nodes_[walk]->for_each_share(walks_[walk].entries,
                                   [sums](uint32 label, uint32 share) { sums[label] += share; });
    }
    n_walks_ = 0;
  }

 private:
  static constexpr uint32 CAPACITY = 128;

  struct Walk {
    const Node* root;
    const uint8* row;
    const uint32* entries;
    uint64* sums;
  };

  const Forest& forest_;
  const View& view_;
  Walk walks_[CAPACITY];
  const Node* nodes_[CAPACITY];
  uint32 n_walks_ = 0;
};

struct Window {
  int32 offset;
  int64 first_sum;
};

// One tree at a time over many rows, so that the tree stays in cache.
template <bool oblique>
void evaluate_samples(const Forest& forest, const View& view, const std::vector<Window>& windows,
                      const std::vector<uint32>& samples, uint32 first_tree, uint32 end_tree,
                      uint64* sums, int64 sums_per_sample, const Workers& workers) {
  Walker<oblique> walker(forest, view);
  for (uint32 tree = first_tree; tree < end_tree && !workers.stopping(); ++tree) {
    for (uint32 sample : samples) {
      const uint8* codes = view.codes + sample * view.sample_stride;
      for (Window window : windows) {
        walker.add(tree, codes + window.offset, sums + sample * sums_per_sample + window.first_sum);
      }
    }
  }
  walker.finish();
}

}  // namespace

void evaluate_trees(const Forest& forest, const View& view, Pooling pooling, const uint32* folds,
                    uint64* sums, Workers& workers) {
  std::vector<Window> windows;
  for (uint32 down = 0; down < view.windows_down; ++down) {
    for (uint32 across = 0; across < view.windows_across; ++across) {
      windows.push_back(
          {view.window_offset(down, across), int64(pooling.cell(down, across)) * forest.n_classes});
    }
  }
  // A task is long enough to repay a thread and a cold tree, and short enough to share out evenly.
  constexpr int64 FEWEST_WALKS = 1 << 12, MOST_ROWS = 1 << 14, MOST_WINDOWS = 1 << 19;
  const int64 n_samples = view.n_samples, n_windows = view.n_windows();
  const int64 most = smaller(MOST_ROWS, MOST_WINDOWS / n_windows + 1);
  const int64 rounds = (n_samples - 1) / (most * workers.n_threads()) + 1;
  const int64 per_task = larger((n_samples - 1) / (rounds * workers.n_threads()) + 1,
                                FEWEST_WALKS / (n_windows * forest.n_trees));

  workers.run((n_samples + per_task - 1) / per_task, [&](int64 task, int) {
    std::vector<std::vector<uint32>> by_fold;
    for (int64 sample = task * per_task; sample < smaller(n_samples, (task + 1) * per_task);
         ++sample) {
      const size_t fold = folds ? folds[sample] : 0;
      by_fold.resize(larger(by_fold.size(), fold + 1));
      by_fold[fold].push_back(uint32(sample));
    }
    const int64 sums_per_sample = int64(pooling.n_cells) * forest.n_classes;
    for (size_t fold = 0; fold < by_fold.size(); ++fold) {
      const uint32 first = folds ? forest.fold_starts[fold] : 0;
      const uint32 end = folds ? forest.fold_starts[fold + 1] : forest.n_trees;
      run_tuned([&] {
        if (forest.oblique) {
          evaluate_samples<true>(forest, view, windows, by_fold[fold], first, end, sums,
                                 sums_per_sample, workers);
        } else {
          evaluate_samples<false>(forest, view, windows, by_fold[fold], first, end, sums,
                                  sums_per_sample, workers);
        }
      });
    }
  });
}
