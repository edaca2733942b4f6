// Runs tasks on threads, with the best instructions that this processor has.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <future>
#include <vector>

#include "../common/portable.h"

// Inlines all of `work` twice, and picks the AVX2 copy where it can run. The results are the same.
#ifdef __x86_64__
template <class Work>
__attribute__((target("avx2,bmi,bmi2,popcnt"), flatten)) void run_with_avx2(Work& work) {
  work();
}
#endif

template <class Work>
void run_tuned(Work work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) return run_with_avx2(work);
#endif
  work();
}

class Workers {
 public:
  // While threads work, the caller runs poll(share of tasks done) now and then. It throws to stop
  // them.
  Workers(int n_threads, std::function<void(double)> poll) : n_threads_(n_threads), poll_(poll) {}

  int n_threads() const { return n_threads_; }
  bool stopping() const { return stopping_.load(std::memory_order_relaxed); }

  // Calls task(index, thread) for every index. A lone task that is `brief` needs no thread.
  void run(int64 n_tasks, const std::function<void(int64, int)>& task, bool brief = true) {
    if (n_tasks == 1 && brief) return task(0, 0);
    std::atomic<int64> next{0}, n_done{0};
    auto drain = [&](int thread) {
      try {
        for (int64 index; !stopping() && (index = next++) < n_tasks; ++n_done) task(index, thread);
      } catch (...) {
        stopping_ = true;
        throw;
      }
    };
    std::vector<std::future<void>> threads;  // each waits for its thread when it is destroyed
    try {
      for (int thread = 0; thread < smaller<int64>(n_threads_, n_tasks); ++thread) {
        threads.push_back(std::async(std::launch::async, drain, thread));
      }
      for (auto& thread : threads) {
        while (thread.wait_for(POLL_INTERVAL) == std::future_status::timeout) {
          poll_(double(n_done) / double(n_tasks));
        }
        thread.get();
      }
    } catch (...) {
      stopping_ = true;
      throw;
    }
  }

 private:
  static constexpr std::chrono::milliseconds POLL_INTERVAL{100};

  int n_threads_;
  std::function<void(double)> poll_;
  std::atomic<bool> stopping_{false};
};
