// Runs the kernels of kernels/elementwise on the CPU.
#include <vector>

#include "python.h"

namespace {

// Unless a kernel scatters, its elements share nothing. GCC must be told so, or it would not
// vectorise one that reads and writes many arrays.
template <bool scatters, class Kernel>
void run_columns(const Kernel& kernel, int64 row, int64 first, int64 end) {
  if constexpr (scatters) {
    for (int64 column = first; column < end; ++column) kernel(row, column);
  } else {
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64 column = first; column < end; ++column) kernel(row, column);
  }
}

// Runs the elements from `begin` to `end`, in the order of a grid that is `n_columns` wide.
template <class Kernel, bool scatters>
void run_elements(const char* record, int64 n_columns, int64 begin, int64 end) {
  run_tuned([&] {
    Kernel kernel;  // a copy, which the compiler knows that no store changes
    std::memcpy(&kernel, record, sizeof kernel);
    const int64 width = n_columns, first = begin, last = end;
    for (int64 row = first / width; row * width < last; ++row) {
      const int64 stop = smaller(last - row * width, width);
      run_columns<scatters>(kernel, row, larger(first - row * width, 0ll), stop);
    }
  });
}

// All the rest is the same for every kernel, and so is compiled once.
struct Export {
  const char* name;
  void (*run)(const char* record, int64 n_columns, int64 begin, int64 end);
  size_t record_bytes;
  bool scatters;  // then one thread takes all

  // A task takes `task_size` elements in the grid's order.
  void operator()(nb::bytes record, int64 n_rows, int64 n_columns, int64 task_size,
                  int n_threads) const {
    if (record.size() != record_bytes) throw nb::value_error("a record has the wrong size");
    const char* fields = record.c_str();
    const int64 size = n_rows * n_columns, step = scatters ? size : task_size;
    with_workers(n_threads, [&](Workers& workers) {
      workers.run((size + step - 1) / step, [&](int64 task, int) {
        run(fields, n_columns, task * step, smaller((task + 1) * step, size));
      });
    });
  }
};
std::vector<Export> exports;

}  // namespace

#define EXPORT(name, Kernel, scatters)                      \
  static const Export name##_export = exports.emplace_back( \
      Export{#name, run_elements<Kernel, scatters>, sizeof(Kernel), scatters});
#define ELEMENTWISE(name, Kernel) EXPORT(name, Kernel, false)
#define SCATTERING(name, Kernel) EXPORT(name, Kernel, true)

#include "../../elementwise/blocks.h"
#include "../../elementwise/boosted.h"
#include "../../elementwise/brightness.h"
#include "../../elementwise/categories.h"
#include "../../elementwise/channel_ends.h"
#include "../../elementwise/class_maps.h"
#include "../../elementwise/classification.h"
#include "../../elementwise/design.h"
#include "../../elementwise/fern_fitting.h"
#include "../../elementwise/filter_maps.h"
#include "../../elementwise/levels.h"
#include "../../elementwise/position_inputs.h"
#include "../../elementwise/position_planes.h"
#include "../../elementwise/random_words.h"
#include "../../elementwise/ranges.h"
#include "../../elementwise/regression.h"
#include "../../elementwise/shapelets.h"
#include "../../elementwise/signals.h"
#include "../../elementwise/sparse.h"
#include "../../elementwise/spectrogram.h"
#include "../../elementwise/summaries.h"
#include "../../elementwise/sums.h"

void define_elementwise(nb::module_& module) {
  for (const Export& kernel : exports) module.def(kernel.name, kernel);
}
