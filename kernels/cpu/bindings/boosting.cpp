// The Python face of the kernels for boosted trees.
#include "../boosting/boosting.h"

#include "python.h"

namespace {

// Without `grows_fold`, all folds are grown.
void boost_all_rows(nb::bytes record, int64 min_thread_codes, int n_threads,
                    nb::handle grows_fold) {
  const auto job = from_record<Boosting>(record);
  std::vector<uint32> folds;
  for (uint32 fold = 0; fold < job.trees.n_folds; ++fold) {
    if (grows_fold.is_none() || nb::cast<bool>(grows_fold(fold))) folds.push_back(fold);
  }
  with_workers(n_threads, [&](Workers& workers) { boost(job, folds, min_thread_codes, workers); });
}

// Each given model is a tuple of the fields of a PeerModel.
void boost_split_rows(nb::list given, nb::callable all_reduce, int64 min_thread_codes,
                      uint32 n_threads) {
  std::vector<PeerModel> models;
  for (nb::handle one : given) {
    models.push_back({from_record<Boosting>(nb::cast<nb::bytes>(one[0])), nb::cast<uint32>(one[1]),
                      nb::cast<uint32>(one[2]),
                      nb::cast<Packed<const uint8>>(one[3], false).data()});
  }
  // Python gets an array of its own, since a traceback may keep it after a failure.
  auto reduce = [&](uint64* words, size_t count) {
    nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals()) throw nb::python_error();
    nb::bytearray copy(words, count * sizeof *words);
    all_reduce(copy);
    std::memcpy(words, copy.c_str(), smaller(copy.size(), count * sizeof *words));
  };
  nb::gil_scoped_release released;
  boost_with_peers(models, reduce, min_thread_codes, n_threads);
}

}  // namespace

void define_boosting(nb::module_& module) {
  module.def("boost", boost_all_rows, nb::arg(), nb::arg(), nb::arg(),
             nb::arg("grows_fold").none() = nb::none());
  module.def("boost_with_peers", boost_split_rows);
  module.def("sum_margins", [](nb::bytes record, int n_threads) {
    const auto job = from_record<MarginSums>(record);
    with_workers(n_threads, [&](Workers& workers) { sum_margins(job, workers); });
  });
  module.attr("BOOSTING_TILE") = BOOSTING_TILE;
  module.attr("MAX_RUN_ROWS") = MAX_RUN_ROWS;
}
