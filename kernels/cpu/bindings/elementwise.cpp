// Runs the kernels of kernels/elementwise on the CPU.
#include <vector>

#include "python.h"

namespace {

// A task takes `task_size` elements in the grid's order. With 0, one thread takes all.
template <class Kernel>
void for_each_element(nb::bytes record, int64 n_rows, int64 n_columns, int64 task_size,
                      int n_threads) {
  const auto given = from_record<Kernel>(record);
  const int64 size = n_rows * n_columns, step = task_size ? task_size : size;
  with_workers(n_threads, [&](Workers& workers) {
    workers.run((size + step - 1) / step, [&](int64 task, int) {
      run_tuned([&] {
        const Kernel kernel = given;  // a copy, which the compiler knows that no store changes
        const int64 width = n_columns, begin = task * step, end = smaller(begin + step, size);
        for (int64 row = begin / width; row * width < end; ++row) {
          const int64 last = smaller(end - row * width, width);
          for (int64 column = larger(begin - row * width, 0ll); column < last; ++column) {
            kernel(row, column);
          }
        }
      });
    });
  });
}

template <class Kernel>
void scatter_each_element(nb::bytes record, int64 n_rows, int64 n_columns, int64, int) {
  for_each_element<Kernel>(record, n_rows, n_columns, 0, 1);
}

struct Export {
  const char* name;
  void (*function)(nb::bytes, int64, int64, int64, int);
};
std::vector<Export> exports;

}  // namespace

#define EXPORT(name, function) \
  static const Export name##_export = exports.emplace_back(Export{#name, function});
#define ELEMENTWISE(name, Kernel) EXPORT(name, for_each_element<Kernel>)
#define SCATTERING(name, Kernel) EXPORT(name, scatter_each_element<Kernel>)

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
  for (const Export& kernel : exports) module.def(kernel.name, kernel.function);
}
