// Threads for many brief steps. They sleep between steps, while the caller may run Python.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "../parallel.h"

class TaskPool {
 public:
  using Task = std::function<void(uint32 index, uint32 thread)>;

  // The caller is thread 0.
  explicit TaskPool(uint32 n_threads) {
    try {
      for (uint32 thread = 1; thread < n_threads; ++thread) {
        threads_.emplace_back([this, thread] { serve(thread); });
      }
    } catch (...) {
      close();
      throw;
    }
  }
  ~TaskPool() { close(); }

  uint32 n_threads() const { return uint32(threads_.size()) + 1; }

  // Returns once the task has run for every index, and throws what any of them threw.
  void run(uint32 n_tasks, const Task& task) {
    std::unique_lock lock(mutex_);
    task_ = &task, next_ = 0, n_tasks_ = n_unfinished_ = n_tasks;
    if (n_tasks > 1) has_work_.notify_all();
    while (next_ < n_tasks_) run_next(lock, 0);
    is_finished_.wait(lock, [&] { return !n_unfinished_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void serve(uint32 thread) {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [&] { return is_closed_ || next_ < n_tasks_; });
      if (is_closed_) return;
      run_next(lock, thread);
    }
  }

  void run_next(std::unique_lock<std::mutex>& lock, uint32 thread) {
    const uint32 index = next_++;
    std::exception_ptr failure;
    lock.unlock();
    try {
      (*task_)(index, thread);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) failure_ = failure;
    if (!--n_unfinished_) is_finished_.notify_one();
  }

  void close() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    has_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  std::mutex mutex_;  // guards all below but the threads
  std::condition_variable has_work_, is_finished_;
  const Task* task_ = nullptr;
  uint32 next_ = 0, n_tasks_ = 0, n_unfinished_ = 0;
  bool is_closed_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};
