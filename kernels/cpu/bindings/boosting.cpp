// The Python face of the kernels for boosted trees.
#include "../boosting/boosting.h"

#include "python.h"

void define_boosting(nb::module_& module) {
  module.def("boost", [](nb::bytes record, int64 min_thread_codes, int n_threads) {
    const auto job = from_record<Boosting>(record);
    with_workers(n_threads, [&](Workers& workers) { boost(job, min_thread_codes, workers); });
  });
  module.def("boost_with_peers",
             [](nb::bytes record, uint32 n_folds, uint32 n_outputs, Packed<const uint8> has_code,
                nb::callable all_reduce, int64 min_thread_codes, uint32 n_threads) {
               const auto job = from_record<Boosting>(record);
               // Python gets an array of its own, since a traceback may keep it after a failure.
               auto reduce = [&](uint64* words, size_t count) {
                 nb::gil_scoped_acquire held;
                 if (PyErr_CheckSignals()) throw nb::python_error();
                 nb::bytearray copy(words, count * sizeof *words);
                 all_reduce(copy);
                 std::memcpy(words, copy.c_str(), smaller(copy.size(), count * sizeof *words));
               };
               nb::gil_scoped_release released;
               boost_with_peers(
                   job, {n_folds, n_outputs, n_threads, min_thread_codes, has_code.data(), reduce});
             });
  module.def("sum_margins", [](nb::bytes record, int n_threads) {
    const auto job = from_record<MarginSums>(record);
    with_workers(n_threads, [&](Workers& workers) { sum_margins(job, workers); });
  });
  module.attr("BOOSTING_TILE") = BOOSTING_TILE;
  module.attr("MAX_RUN_ROWS") = MAX_RUN_ROWS;
}
