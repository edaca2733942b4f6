// The Python face of the kernels for boosted trees.
#include "../boosting/boosting.h"

#include "python.h"

void define_boosting(nb::module_& module) {
  module.def("boost", [](nb::bytes record, int64 min_thread_codes, int n_threads) {
    const auto job = from_record<Boosting>(record);
    with_workers(n_threads, [&](Workers& workers) { boost(job, min_thread_codes, workers); });
  });
  module.def("sum_margins", [](nb::bytes record, int n_threads) {
    const auto job = from_record<MarginSums>(record);
    with_workers(n_threads, [&](Workers& workers) { sum_margins(job, workers); });
  });
  module.attr("BOOSTING_TILE") = BOOSTING_TILE;
}
