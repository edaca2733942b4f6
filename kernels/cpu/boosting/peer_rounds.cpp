// Grows rounds of boosted trees whose rows are split among peers. Several trees of each model grow
// in step, so that one sum over the peers serves a level of them all. Threads share rows, in runs.
#include <deque>
#include <list>

#include "growing_tree.h"
#include "row_run.h"
#include "task_pool.h"
#include "tree_rows.h"

namespace {

// A fold's slots in this round, and the bins of theirs that any peer's rows can fall in.
struct RoundSlots {
  std::vector<Slot> slots;
  std::vector<uint32> sent_bins;  // each as slot * N_BINS + bin

  void draw(const Boosting& job, const uint8* has_code, uint32 round, uint32 fold) {
    draw_slots(job, round, fold, slots);
    sent_bins.clear();
    for (uint32 slot = 0; slot < job.n_slots; ++slot) {
      const uint8* own = has_code + size_t(job.column_number(fold, slots[slot].feature)) * 256;
      uint32 bins = 0;
      for (uint32 code = 0; code < 256; ++code) {
        bins |= uint32(own[code]) << slots[slot].bin(uint8(code));
      }
      for (; bins; bins &= bins - 1)
        sent_bins.push_back(slot * N_BINS + uint32(__builtin_ctz(bins)));
    }
  }
};

struct SharedTree {
  explicit SharedTree(const Boosting& job)
      : histograms(GrowingTree::count_words(job)), tree(job, histograms.data()) {}

  bool is_sent(uint32 node) const { return tree.is_built(node) && !tree.is_unreachable(node); }

  std::vector<uint64> histograms;
  GrowingTree tree;
  std::vector<TreeRows<true>> rows;       // by run
  BinTest tests[1 << MAX_BOOSTED_DEPTH];  // by node, as are
  size_t places[1 << MAX_BOOSTED_DEPTH];  // the places of its sums in the message
};

struct Scratch {
  void reserve(size_t n_rows, size_t n_slots) {
    if (gradients.size() < n_rows) gradients.resize(n_rows), spare.resize(n_rows + 1);
    by_slot.resize(n_slots * N_BINS), by_byte.resize(n_slots * N_BINS);
  }

  std::vector<Gradient> gradients;
  std::vector<uint32> spare;
  std::vector<uint64> by_slot, by_byte;
};

// One model's part in a step, which grows a level of some of its trees.
class Stepping {
 public:
  virtual ~Stepping() = default;

  virtual bool is_done() const = 0;
  // Places its sums in the message from `start` on, and returns where they end.
  virtual size_t lay_out(size_t start) = 0;
  // Adds this peer's histograms to the message.
  virtual void build(uint64* message) = 0;
  // Splits the level by all peers' sums, and goes on to the next.
  virtual void split(const uint64* message) = 0;
};

template <class Bins>
class PeerGrower : public Stepping {
 public:
  PeerGrower(const PeerModel& model, int64 min_thread_codes, TaskPool& pool)
      : job_(model.job),
        model_(model),
        pool_(pool),
        n_runs_(count_runs(job_, pool.n_threads(), min_thread_codes)),
        slots_(model.n_folds),
        scratch_(pool.n_threads()) {
    for (uint32 index = 0; index < model.n_folds * n_runs_; ++index) {
      runs_.emplace_back(job_, index % n_runs_, n_runs_);
    }
    for (uint32 index = 0; index < model.n_folds * model.n_outputs; ++index) {
      SharedTree& shared = trees_.emplace_back(job_);
      for (uint32 run = 0; run < n_runs_; ++run) shared.rows.emplace_back(runs_[run].n_rows);
    }
    begin_trees();
  }

  bool is_done() const override { return first_fold_ == job_.trees.n_folds; }

  size_t lay_out(size_t start) override {
    for (uint32 index = 0; index < n_folds_ * n_outputs_; ++index) {
      for (uint32 node = first_node_; node < 2 * first_node_; ++node) {
        trees_[index].places[node] = start;
        if (trees_[index].is_sent(node)) start += slots_[index / n_outputs_].sent_bins.size();
      }
    }
    return start;
  }

  void build(uint64* message) override {
    pool_.run(n_folds_ * n_runs_, [&](uint32 index, uint32 thread) {
      Scratch& own = scratch_[thread];
      own.reserve(runs_[index].n_rows, job_.n_slots);
      run_tuned([&] { build_run(index / n_runs_, index % n_runs_, own, message); });
    });
  }

  void split(const uint64* message) override {
    pool_.run(n_folds_ * n_outputs_, [&](uint32 index, uint32) {
      run_tuned([&] { split_tree(index / n_outputs_, index % n_outputs_, message); });
    });
    if ((first_node_ *= 2) < 1u << job_.trees.depth) return;
    pool_.run(n_folds_ * n_runs_, [&](uint32 index, uint32) {
      run_tuned([&] { add_trees(index / n_runs_, index % n_runs_); });
    });
    // Some folds grow all their rounds before the next begin.
    if ((first_output_ += n_outputs_) == job_.trees.n_outputs) first_output_ = 0, ++round_;
    if (round_ == job_.trees.n_rounds) round_ = 0, first_fold_ += n_folds_;
    if (!is_done()) begin_trees();
  }

 private:
  static constexpr uint32 N_LOCKS = 61;

  // Each thread gets as many runs, unless they would be too short to repay their histograms.
  static uint32 count_runs(const Boosting& job, int64 n_threads, int64 min_thread_codes) {
    const int64 most_rows = n_threads * MAX_RUN_ROWS;
    const int64 wanted = (job.stride + most_rows - 1) / most_rows * n_threads;
    const int64 least = (job.stride + MAX_RUN_ROWS - 1) / MAX_RUN_ROWS;
    return uint32(larger(least, smaller(wanted, most_runs(job, min_thread_codes))));
  }

  // Folds and outputs are counted from the first that is growing.
  SharedTree& tree_of(uint32 fold, uint32 output) { return trees_[fold * n_outputs_ + output]; }
  int64 start_of(uint32 fold, uint32 output) const {
    return job_.trees.start(round_, first_fold_ + fold, first_output_ + output);
  }

  void begin_trees() {
    n_folds_ = smaller(model_.n_folds, job_.trees.n_folds - first_fold_);
    n_outputs_ = smaller(model_.n_outputs, job_.trees.n_outputs - first_output_);
    first_node_ = 1;
    for (uint32 fold = 0; fold < n_folds_; ++fold) {
      if (!first_output_) slots_[fold].draw(job_, model_.has_code, round_, first_fold_ + fold);
      for (uint32 output = 0; output < n_outputs_; ++output) {
        const uint64 key = job_.tree_key(round_, first_fold_ + fold, first_output_ + output);
        tree_of(fold, output).tree.begin(slots_[fold].slots.data(), key);
      }
    }
  }

  // Moves a run's rows down to the level, and adds their histograms to the message.
  void build_run(uint32 fold, uint32 run, Scratch& own, uint64* message) {
    const uint32 first = first_node_;
    RowRun<Bins>& rows = runs_[fold * n_runs_ + run];
    if (first == 1 && first_output_ == 0) {
      rows.begin_round(round_, first_fold_ + fold, slots_[fold].slots);
    }
    for (uint32 output = 0; output < n_outputs_; ++output) {
      SharedTree& shared = tree_of(fold, output);
      TreeRows<true>& drawn = shared.rows[run];
      if (first == 1) {
        rows.find_gradients(first_output_ + output, own.gradients.data());
        drawn.draw(own.gradients.data());
      }
      for (uint32 node = first; node < 2 * first; ++node) {
        if (node % 2 == 0) {
          drawn.partition(rows.bins, node / 2, shared.tests[node / 2], own.spare.data());
        }
        if (!shared.is_sent(node) || drawn.is_empty(node)) continue;
        drawn.build(rows.bins, node, own.by_slot.data(), own.by_byte.data());
        const uint64* __restrict built = own.by_slot.data();
        uint64* __restrict sums = message + shared.places[node];
        const std::lock_guard lock(locks_[(fold * n_outputs_ + output + node) % N_LOCKS]);
        for (uint32 bin : slots_[fold].sent_bins) *sums++ += built[bin];
      }
    }
  }

  void split_tree(uint32 fold, uint32 output, const uint64* message) {
    const uint32 first = first_node_;
    SharedTree& shared = tree_of(fold, output);
    GrowingTree& tree = shared.tree;
    for (uint32 node = first; node < 2 * first; ++node) {
      if (!tree.is_built(node)) continue;
      PackedGradient* built = tree.words(node, 0);
      std::fill_n(built, size_t(job_.n_slots) * N_BINS, 0);
      if (!shared.is_sent(node)) continue;
      const uint64* sums = message + shared.places[node];
      for (uint32 bin : slots_[fold].sent_bins) built[bin] = *sums++;
      tree.subtract(node, 0, job_.n_slots);
    }
    if (first == 1) tree.sum_root();
    Choice choices[1 << (MAX_BOOSTED_DEPTH - 1)];
    tree.choose(first, 0, job_.n_slots, choices);
    for (uint32 node = first; node < 2 * first; ++node) {
      shared.tests[node] = tree.split(node, choices[node - first]);
    }
    if (2 * first == 1u << job_.trees.depth) tree.store(start_of(fold, output));
  }

  void add_trees(uint32 fold, uint32 run) {
    RowRun<Bins>& rows = runs_[fold * n_runs_ + run];
    for (uint32 output = 0; output < n_outputs_; ++output) {
      const int64 start = start_of(fold, output);
      rows.add_tree(first_output_ + output, job_.trees.tests + start, job_.trees.leaves + start);
    }
    if (first_output_ + n_outputs_ == job_.trees.n_outputs) rows.end_round();
  }

  const Boosting& job_;
  const PeerModel& model_;
  TaskPool& pool_;
  const uint32 n_runs_;
  uint32 round_ = 0, first_fold_ = 0, n_folds_ = 0, first_output_ = 0, n_outputs_ = 0;
  uint32 first_node_ = 1;          // of the level
  std::vector<RoundSlots> slots_;  // by fold
  std::deque<RowRun<Bins>> runs_;  // by fold, then run
  std::deque<SharedTree> trees_;   // by fold, then output
  std::mutex locks_[N_LOCKS];      // each for some nodes' sums
  std::vector<Scratch> scratch_;   // by thread
};

}  // namespace

void boost_with_peers(const std::vector<PeerModel>& models, const AllReduce& all_reduce,
                      int64 min_thread_codes, uint32 n_threads) {
  TaskPool pool(n_threads);
  std::list<std::unique_ptr<Stepping>> growing;
  for (const PeerModel& model : models) {
    if (model.job.row_stride) {
      growing.push_back(std::make_unique<PeerGrower<TableBins>>(model, min_thread_codes, pool));
    } else {
      growing.push_back(std::make_unique<PeerGrower<RowBins>>(model, min_thread_codes, pool));
    }
  }
  std::vector<uint64> message;  // the sums of each level's built nodes, in their sent bins
  while (!growing.empty()) {
    size_t size = 0;
    for (auto& model : growing) size = model->lay_out(size);
    message.assign(size, 0);
    for (auto& model : growing) model->build(message.data());
    if (size) all_reduce(message.data(), size);
    for (auto& model : growing) model->split(message.data());
    growing.remove_if([](auto& model) { return model->is_done(); });
  }
}
