// Grows rounds of boosted trees. Folds are shared among teams, and a fold's rows within its team.
#include <mutex>
#include <utility>

#include "row_run.h"
#include "team.h"
#include "tree_rows.h"

namespace {

// One thread's part in its team's rounds. It sums a run of the rows, and searches some slots.
template <class Bins>
class RoundGrower {
 public:
  RoundGrower(const Boosting& job, Team& team, uint32 rank)
      : job_(job),
        team_(team),
        rank_(rank),
        first_slot_(uint32(uint64(job.n_slots) * rank / team.threads.size())),
        end_slot_(uint32(uint64(job.n_slots) * (rank + 1) / team.threads.size())),
        run_(job, rank, uint32(team.threads.size())),
        gradients_(run_.n_rows),
        drawn_(run_.n_rows),
        spare_(new uint32[run_.n_rows + 1]),
        by_byte_(size_t(job.n_slots) * N_BINS),
        tree_(job, team.threads[0].histograms.data()) {}

  // False if the work has been stopped.
  bool grow(uint32 round, uint32 fold) {
    draw_slots(job_, round, fold, slots_);
    run_.begin_round(round, fold, slots_);
    for (uint32 output = 0; output < job_.trees.n_outputs; ++output) {
      run_.find_gradients(output, gradients_.data());
      drawn_.draw(gradients_.data());
      tree_.begin(slots_.data(), job_.tree_key(round, fold, output));
      for (uint32 first = 1; first < 1u << job_.trees.depth; first *= 2) {
        if (!grow_level(first)) return false;
      }
      if (!team_.barrier.wait()) return false;
      if (rank_ == 0) tree_.store(job_.trees.start(round, fold, output));
      int32 leaves[1 << MAX_BOOSTED_DEPTH];
      tree_.find_leaves(leaves);
      run_.add_tree(output, tree_.tests, leaves);
    }
    run_.end_round();
    return true;
  }

 private:
  PackedGradient* words(size_t thread, uint32 node, uint32 slot) const {
    return team_.threads[thread].histograms.data() + tree_.offset(node, slot);
  }

  bool grow_level(uint32 first) {
    for (uint32 node = first; node < 2 * first; ++node) {
      if (tree_.is_built(node))
        drawn_.build(run_.bins, node, words(rank_, node, 0), by_byte_.data());
    }
    if (!team_.barrier.wait()) return false;
    for (uint32 node = first; node < 2 * first; ++node) {
      if (tree_.is_built(node)) merge(node);
    }
    if (first == 1) {
      // The other threads may still be merging their slots.
      if (!team_.barrier.wait()) return false;
      tree_.sum_root();
    }
    tree_.choose(first, first_slot_, end_slot_, team_.threads[rank_].choices.data());
    if (!team_.barrier.wait()) return false;
    for (uint32 node = first; node < 2 * first; ++node) {
      Choice choice = {};
      for (const Team::Thread& thread : team_.threads) {
        choice.bits = larger(choice.bits, thread.choices[node - first].bits);
      }
      const BinTest test = tree_.split(node, choice);
      if (2 * first < 1u << job_.trees.depth) drawn_.partition(run_.bins, node, test, spare_.get());
    }
    return true;
  }

  // For this thread's slots: adds up all threads' histograms, and subtracts for the sibling's.
  void merge(uint32 node) {
    const size_t count = size_t(end_slot_ - first_slot_) * N_BINS;
    PackedGradient* built = words(0, node, first_slot_);
    for (size_t thread = 1; thread < team_.threads.size(); ++thread) {
      const PackedGradient* other = words(thread, node, first_slot_);
      for (size_t index = 0; index < count; ++index) built[index] += other[index];
    }
    tree_.subtract(node, first_slot_, end_slot_);
  }

  const Boosting& job_;
  Team& team_;
  const uint32 rank_, first_slot_, end_slot_;
  std::vector<Slot> slots_;
  RowRun<Bins> run_;
  std::vector<Gradient> gradients_;
  TreeRows<false> drawn_;
  std::unique_ptr<uint32[]> spare_;
  std::vector<uint64> by_byte_;  // a node's histograms, before they are unpacked
  GrowingTree tree_;
};

// Gives a team the next round of the fold that is furthest behind, so that all end together.
class Schedule {
 public:
  Schedule(const BoostedTrees& trees, const std::vector<uint32>& folds)
      : n_rounds_(trees.n_rounds), next_(trees.n_folds, n_rounds_) {
    for (uint32 fold : folds) next_.at(fold) = 0;
  }

  // Takes back the team's round, if it has one. It gets `n_rounds` if none is left.
  void advance(Team& team, bool has_round) {
    const std::lock_guard lock(mutex_);
    if (has_round) next_[team.fold] = team.round + 1;
    const auto behind = std::min_element(next_.begin(), next_.end());
    team.fold = uint32(behind - next_.begin());
    team.round = std::exchange(*behind, n_rounds_);
  }

 private:
  std::mutex mutex_;
  uint32 n_rounds_;
  std::vector<uint32> next_;  // by fold; `n_rounds` while a team has it, or if it is not to grow
};

template <class Bins>
void take_part(const Boosting& job, Team& team, uint32 rank, Schedule& schedule) {
  run_tuned([&] {
    RoundGrower<Bins> grower(job, team, rank);
    for (bool has_round = false;; has_round = true) {
      if (rank == 0) schedule.advance(team, has_round);
      if (!team.barrier.wait() || team.round == job.trees.n_rounds) return;
      if (!grower.grow(team.round, team.fold) || !team.barrier.wait()) return;
    }
  });
}

}  // namespace

void boost(const Boosting& job, const std::vector<uint32>& folds, int64 min_thread_codes,
           Workers& workers) {
  if (folds.empty()) return;
  const uint32 n_teams = smaller(uint32(folds.size()), uint32(workers.n_threads()));
  const auto size = uint32(
      smaller<int64>(uint32(workers.n_threads()) / n_teams, most_runs(job, min_thread_codes)));
  std::vector<std::unique_ptr<Team>> teams;
  for (uint32 team = 0; team < n_teams; ++team)
    teams.push_back(std::make_unique<Team>(job, size, workers));
  Schedule schedule(job.trees, folds);
  const auto work = job.row_stride ? take_part<TableBins> : take_part<RowBins>;
  // There is a thread for each task, and none of a team's can end before all have begun.
  workers.run(
      n_teams * size,
      [&](int64 task, int) {
        work(job, *teams[size_t(task / size)], uint32(task % size), schedule);
      },
      false);
}
