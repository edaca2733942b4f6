#include "grow.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "leaf_lists.h"
#include "split_finder.h"

namespace {

// One thread's buffers, and the depth-first growth of a tree in them.
class Grower {
 public:
  Grower(const View& view, FoldColumns columns, const TreeSpec& spec, MethodSizes sizes)
      : view_(view),
        by_feature_(columns.codes != nullptr),
        spec_(spec),
        sizes_(sizes),
        targets_(spec.targets, spec.n_targets),
        finder_(view, columns, spec, sizes) {}

  GrownTree grow(const TrainingSet& training, Job job, const Workers& workers) {
    draw_rows(training, job);
    tree_.nodes.resize(1);
    tree_.entries.clear();
    lists_.start_tree();
    tasks_.assign(1, {job.key, 0, job.n_rows, uint32(runs_.size()), 0, 0, 0, by_feature_});
    while (!tasks_.empty() && !workers.stopping()) {
      Task task = tasks_.back();
      tasks_.pop_back();
      visit(task);
    }
    return tree_;
  }

 private:
  // A node to grow. Its runs are the last n_runs of runs_.
  struct Task {
    uint64 key;
    uint32 begin, n_rows, n_runs, node, depth, n_constants;
    bool by_feature;  // then rows_ holds sample numbers, else offsets into the view
  };

  void draw_rows(const TrainingSet& training, Job job) {
    const RowSampler sampler(training, spec_.n_classes, view_, job);
    rows_.resize(job.n_rows), spare_rows_.resize(job.n_rows);
    for (uint32 row = 0; row < job.n_rows; ++row) {
      rows_[row] = int64(sampler.slot(row, spec_.bootstrap));
    }
    if (spec_.bootstrap) sort_slots(sampler.n_slots());
    runs_.clear();
    targets_.clear();
    for (int64& row : rows_) {
      const auto place = sampler.locate(uint64(row), view_);
      row = by_feature_ ? place.sample : place.sample * view_.sample_stride + place.window_offset;
      if (runs_.empty() || runs_.back().label != place.label) runs_.push_back({place.label, 0});
      ++runs_.back().n_rows;
      if (spec_.n_targets) targets_.add(place.sample);
    }
  }

  // Only for the cache's sake: the order within a class changes no split.
  void sort_slots(uint64 n_slots) {
    if (n_slots > rows_.size()) return std::sort(rows_.begin(), rows_.end());
    std::vector<uint32> starts(n_slots + 1);
    for (int64 slot : rows_) ++starts[size_t(slot) + 1];
    for (size_t slot = 1; slot < n_slots; ++slot) starts[slot] += starts[slot - 1];
    for (int64 slot : rows_) spare_rows_[starts[size_t(slot)]++] = slot;
    rows_.swap(spare_rows_);
  }

  void visit(Task task) {
    const ClassRun* runs = &runs_[runs_.size() - task.n_runs];
    int64* rows = &rows_[task.begin];
    if (spec_.may_split(task.n_rows, task.depth) && is_mixed(task)) {
      if (task.by_feature && int64(task.n_rows) * spec_.n_features <= sizes_.cached_bytes) {
        switch_to_rows(rows, task.n_rows);
        task.by_feature = false;
      }
      finder_.constants.undo_to(task.n_constants);
      const auto found = finder_.find(
          {rows, runs, &targets_.steps(), task.n_rows, task.n_runs, task.by_feature}, task.key);
      if (found.split.worthwhile()) return divide(task, found);
    }
    tree_.nodes[task.node] = make_leaf(runs, task);
    runs_.resize(runs_.size() - task.n_runs);
  }

  // Small nodes read too few codes for their cache misses to overlap, so rows are fetched whole.
  void switch_to_rows(int64* rows, uint32 n_rows) {
    for (int64* row = rows; row < rows + n_rows; ++row) {
      *row *= view_.sample_stride;
      for (uint32 line = 0; line < spec_.n_features; line += CACHE_LINE) {
        __builtin_prefetch(view_.codes + *row + view_.feature_offsets[line], 0, 2);
      }
    }
  }

  bool is_mixed(const Task& task) {
    const bool targets_vary = spec_.n_targets && targets_.load(task.begin, task.n_rows);
    return targets_vary || task.n_runs > 1;
  }

  // The lowest value above the split's code, or MISSING.
  static uint32 next_code(const Found& found, uint32 n_rows) {
    const uint32 lowest = found.split.threshold() + 1;
    uint32 distance = MISSING - lowest;
    for (size_t row = 0; row < n_rows; ++row) {
      distance = smaller(distance, found.values[row * found.step] - lowest);  // lower values wrap
    }
    return lowest + distance;
  }

  // A stable partition, so that both children are still sorted by class.
  void divide(const Task& task, const Found& found) {
    const uint8* value = found.values;
    const size_t step = found.step;
    int64 *rows = &rows_[task.begin], *right_rows = spare_rows_.data();
    const uint32 code = found.split.threshold(), side = found.split.missing_left();
    uint32 n_left = 0, n_right = 0;
    if (spec_.n_targets) targets_.divide(task.begin, task.n_rows, value, step, code, side);

    // The right child's runs replace the node's, and the left child's go on top.
    const size_t base = runs_.size() - task.n_runs;
    runs_.resize(base + 2 * task.n_runs);
    ClassRun *right_runs = &runs_[base], *left_runs = right_runs + task.n_runs;
    uint32 n_right_runs = 0, n_left_runs = 0;
    for (uint32 index = 0; index < task.n_runs; ++index) {
      const ClassRun run = right_runs[index];
      const uint32 before = n_left;
      const int64 *row = rows + n_left + n_right, *end = row + run.n_rows;
      for (; row < end; ++row, value += step) {
        const uint32 right = goes_right(*value, code, side);
        rows[n_left] = right_rows[n_right] = *row;
        n_left += 1 - right, n_right += right;
      }
      left_runs[n_left_runs] = {run.label, n_left - before};
      right_runs[n_right_runs] = {run.label, run.n_rows - (n_left - before)};
      n_left_runs += n_left > before;
      n_right_runs += n_left - before < run.n_rows;
    }
    std::copy(right_rows, right_rows + n_right, rows + n_left);
    for (uint32 index = 0; index < n_left_runs; ++index) {
      right_runs[n_right_runs + index] = left_runs[index];
    }
    runs_.resize(base + n_right_runs + n_left_runs);

    const uint32 threshold =
        spec_.random_thresholds ? code : midway(code, next_code(found, task.n_rows));
    const uint32 missing_left = found.has_missing ? side : majority_is_left(n_left, task.n_rows);
    const uint32 child = uint32(tree_.nodes.size());
    const Test test = Test::of(found.projection, threshold, missing_left, spec_.feature_bits);
    tree_.nodes.resize(child + slots_per_split(spec_.shape), Node::conic(test));
    tree_.nodes[task.node] = Node::split(child, test);
    tasks_.push_back({child_key(task.key, 1), task.begin + n_left, n_right, n_right_runs, child + 1,
                      task.depth + 1, finder_.constants.size(), task.by_feature});
    tasks_.push_back({child_key(task.key, 0), task.begin, n_left, n_left_runs, child,
                      task.depth + 1, finder_.constants.size(), task.by_feature});
  }

  Node make_leaf(const ClassRun* runs, const Task& task) {
    const uint32 n_rows = task.n_rows,
                 n_classes = spec_.criteria == SQUARED_ERROR ? 0 : task.n_runs;
    if (!spec_.n_targets && n_classes <= 2) {
      const uint32 share = n_classes == 1 ? WHOLE_SHARE : class_share(0, runs[0].n_rows, n_rows);
      return Node::pair_leaf(n_rows, runs[0].label, share, runs[n_classes - 1].label);
    }
    if (spec_.n_targets == 1 && !n_classes) {
      return Node::target_leaf(n_rows, targets_.describe(task.begin, n_rows, 0));
    }
    const Node leaf = Node::list_leaf(n_rows, uint32(tree_.entries.size()), n_classes);
    for (uint32 run = 0, begin = 0; run < n_classes; begin += runs[run++].n_rows) {
      const uint32 share = class_share(begin, begin + runs[run].n_rows, n_rows);
      tree_.entries.push_back(leaf_entry(runs[run].label, share));
    }
    for (uint32 target = 0; target < spec_.n_targets; ++target) {
      const Gaussian own = targets_.describe(task.begin, n_rows, target);
      tree_.entries.insert(tree_.entries.end(), {own.mean, own.deviation});
    }
    return spec_.n_targets ? leaf : lists_.shared(leaf, tree_.entries);
  }

  const View view_;
  const bool by_feature_;
  const TreeSpec spec_;
  const MethodSizes sizes_;

  GrownTree tree_;
  LeafLists lists_;
  std::vector<Task> tasks_;
  std::vector<ClassRun> runs_;
  std::vector<int64> rows_, spare_rows_;
  RowTargets targets_;
  SplitFinder finder_;
};

}  // namespace

std::vector<GrownTree> grow_trees(const View& view, const TrainingSet& training,
                                  const TreeSpec& spec, const std::vector<Job>& jobs,
                                  MethodSizes sizes, Workers& workers) {
  std::optional<StoredColumns> columns;
  const bool is_large = int64(view.n_samples) * spec.n_features > sizes.cached_bytes;
  if (view.n_windows() == 1 && is_large && sizes.may_copy && !jobs.empty()) {
    columns.emplace(view, spec.n_features, jobs.back().fold + 1, workers);
  }
  std::vector<GrownTree> trees(jobs.size());
  std::vector<std::unique_ptr<Grower>> growers(size_t(workers.n_threads()));
  std::vector<uint32> folds(growers.size());  // whose features each grower reads
  auto grow_one = [&](int64 index, int thread) {
    auto& grower = growers[size_t(thread)];
    const uint32 fold = view.fold_stride ? jobs[size_t(index)].fold : 0;
    if (std::exchange(folds[size_t(thread)], fold) != fold) grower.reset();
    if (!grower) {
      const FoldColumns own = columns ? columns->of_fold(fold) : FoldColumns{};
      grower = std::make_unique<Grower>(view.of_fold(fold), own, spec, sizes);
    }
    run_tuned([&] { trees[size_t(index)] = grower->grow(training, jobs[size_t(index)], workers); });
  };
  workers.run(int64(jobs.size()), grow_one, /*brief=*/false);
  return trees;
}

void mark_in_bag(const View& view, const TrainingSet& training, const TreeSpec& spec,
                 const std::vector<Job>& jobs, uint32* in_bag, Workers& workers) {
  const size_t n_words = (jobs.size() + 31) / 32;
  auto mark_one = [&](int64 tree, int) {
    const Job job = jobs[size_t(tree)];
    const RowSampler sampler(training, spec.n_classes, view, job);
    for (uint32 row = 0; row < job.n_rows; ++row) {
      const uint32 sample = sampler.locate(sampler.slot(row, spec.bootstrap), view).sample;
      uint32* word = in_bag + sample * n_words + tree / 32;
      __atomic_fetch_or(word, 1u << tree % 32, __ATOMIC_RELAXED);
    }
  };
  workers.run(int64(jobs.size()), mark_one);
}
