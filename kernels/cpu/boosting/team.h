// The threads that grow one fold's trees together. Each has some of the rows.
#pragma once

#include <memory>
#include <thread>

#include "growing_tree.h"

// Waits are far shorter than a sleep, so they spin.
class Barrier {
 public:
  Barrier(uint32 n_threads, const Workers& workers) : n_threads_(n_threads), workers_(workers) {}

  // False if the work has been stopped, in which case others may never come.
  bool wait() {
    const uint64 goal = (arrivals_.fetch_add(1) / n_threads_ + 1) * n_threads_;
    for (uint32 spins = 0; arrivals_.load() < goal && !workers_.stopping(); ++spins) {
      if (spins > 2000) std::this_thread::yield();
    }
    return !workers_.stopping();
  }

 private:
  uint32 n_threads_;
  const Workers& workers_;
  alignas(64) std::atomic<uint64> arrivals_{0};
};

struct Team {
  struct Thread {
    std::vector<uint64> histograms;  // of its own rows; the first thread writes the team's
    std::vector<Choice> choices;     // by node of the level, among its own slots
  };

  Team(const Boosting& job, uint32 size, const Workers& workers)
      : barrier(size, workers), threads(size) {
    for (Thread& thread : threads) {
      thread.histograms.resize(GrowingTree::count_words(job));
      thread.choices.resize(size_t(1) << job.trees.depth);
    }
  }

  Barrier barrier;
  std::vector<Thread> threads;
  uint32 fold = 0, round = 0;  // that it is at
};
