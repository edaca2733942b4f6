// The Python face of the CPU kernels. Its callers, in deepforest_gpu, check shapes and indices.
#include <nanobind/stl/optional.h>

#include "../../common/combining.h"
#include "../../common/criteria.h"
#include "../../common/vectors.h"
#include "../binning.h"
#include "../grow/grow.h"
#include "../predict/evaluate.h"
#include "python.h"

namespace {

template <class Value>
Values<Value> as_values(const Strided<const Value>& array) {
  return {array.data(),    int64(array.shape(0)), int64(array.shape(1)), int64(array.shape(2)),
          array.stride(0), array.stride(1),       array.stride(2)};
}

template <class Value>
void define_binning(nb::module_& module) {
  module.def(
      "summarize",
      [](Strided<const Value> values, Packed<uint64_t> summaries, int n_threads) {
        with_workers(n_threads, [&](Workers& workers) {
          summarize_columns(as_values(values), reinterpret_cast<ColumnSummary*>(summaries.data()),
                            workers);
        });
      },
      nb::arg().noconvert(), nb::arg().noconvert(), nb::arg());
  module.def(
      "place_edges",
      [](Strided<const Value> sample, Packed<const uint64_t> summaries, Packed<double> edges,
         int n_threads) {
        const auto* summary = reinterpret_cast<const ColumnSummary*>(summaries.data());
        with_workers(n_threads, [&](Workers& workers) {
          workers.run(int64(sample.shape(2)), [&](int64 column, int) {
            place_edges(summary[column], as_values(sample), column,
                        edges.data() + column * N_EDGES);
          });
        });
      },
      nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(), nb::arg());
  module.def(
      "bin",
      [](Strided<const Value> values, Packed<const double> edges, Packed<uint8> codes,
         int n_threads) {
        with_workers(n_threads, [&](Workers& workers) {
          bin_values(as_values(values), edges.data(), codes.data(), workers);
        });
      },
      nb::arg().noconvert(), nb::arg(), nb::arg().noconvert(), nb::arg());
}

// What to grow, from a tuple of records.
struct Order {
  View view;
  TrainingSet training;
  TreeSpec spec;
  std::vector<Job> jobs;

  explicit Order(const nb::tuple& records)
      : view(from_record<View>(nb::bytes(records[0]))),
        training(from_record<TrainingSet>(nb::bytes(records[1]))),
        spec(from_record<TreeSpec>(nb::bytes(records[2]))) {
    const nb::bytes job_records(records[3]);
    jobs.resize(job_records.size() / sizeof(Job));
    std::memcpy(jobs.data(), job_records.c_str(), jobs.size() * sizeof(Job));
  }
};

nb::tuple grow(nb::tuple records, Packed<int64_t> starts, uint32 direct_rows, int64 cached_bytes,
               bool may_copy, int n_threads, nb::callable report) {
  const Order order(records);
  std::vector<GrownTree> trees;
  with_workers(
      n_threads,
      [&](Workers& workers) {
        trees = grow_trees(order.view, order.training, order.spec, order.jobs,
                           {direct_rows, cached_bytes, may_copy}, workers);
      },
      report);
  return join(trees, starts);
}

void mark_drawn(nb::tuple records, Packed<uint32> in_bag, int n_threads) {
  const Order order(records);
  with_workers(n_threads, [&](Workers& workers) {
    mark_in_bag(order.view, order.training, order.spec, order.jobs, in_bag.data(), workers);
  });
}

template <class Word, class Item>
void define_evaluation(nb::module_& module, const char* name,
                       void (*evaluate)(const Evaluation&, Item*, Workers&)) {
  module.def(name,
             [evaluate](nb::bytes record, Packed<Word> out, int n_threads, nb::callable report) {
               const auto evaluation = from_record<Evaluation>(record);
               with_workers(
                   n_threads,
                   [&](Workers& workers) {
                     evaluate(evaluation, reinterpret_cast<Item*>(out.data()), workers);
                   },
                   report);
             });
}

void fill_entropy_terms(Packed<int32> terms) {
  for (uint32 count = 0; count < terms.size(); ++count) {
    terms.data()[count] = int32(entropy_term(count));
  }
}

// Calls visit(sample, column, sum, total of its vector) for all sums, (n_samples, n_cells,
// n_classes).
template <class Visit>
void for_vectors(const Packed<const uint64_t>& sums, Visit visit) {
  nb::gil_scoped_release released;
  const uint32 n_classes = uint32(sums.shape(2));
  const uint64* vector = reinterpret_cast<const uint64*>(sums.data());
  for (size_t sample = 0; sample < sums.shape(0); ++sample) {
    for (size_t cell = 0; cell < sums.shape(1); ++cell, vector += n_classes) {
      const uint64 total = vector_total(vector, n_classes);
      for (uint32 label = 0; label < n_classes; ++label) {
        visit(int64(sample), int64(cell * n_classes + label), vector[label], total);
      }
    }
  }
}

void encode(Packed<const uint64_t> sums, nb::ndarray<uint8, nb::ndim<2>, nb::device::cpu> codes) {
  uint8* out = codes.data();
  const int64 stride = codes.stride(0);
  for_vectors(sums, [=](int64 sample, int64 column, uint64 sum, uint64 total) {
    out[sample * stride + column] = share_code(sum, total);
  });
}

void vote(Packed<const uint64_t> sums, uint32 weight, uint32 floor, Packed<uint64_t> votes) {
  uint64_t* out = votes.data();
  const int64 stride = int64(votes.shape(1));
  for_vectors(sums, [=](int64 sample, int64 label, uint64 sum, uint64 total) {
    out[sample * stride + label] += weighted_vote(sum, total, weight, floor);
  });
}

void tally_errors(Packed<const uint64_t> sums, Packed<const uint16> labels,
                  std::optional<Packed<const uint64_t>> weights, Packed<uint64_t> tallies) {
  nb::gil_scoped_release released;
  const uint32 n_classes = uint32(sums.shape(sums.ndim() - 1));
  const uint64* vector = reinterpret_cast<const uint64*>(sums.data());
  for (size_t sample = 0; sample < labels.size(); ++sample, vector += n_classes) {
    *tallies.data() += weighted_error(vector, n_classes, labels.data()[sample],
                                      weights ? weights->data()[sample] : MEAN_WEIGHT);
  }
}

void exponentiate_vectors(Packed<uint64_t> sums) {
  nb::gil_scoped_release released;
  const uint32 n_classes = uint32(sums.shape(sums.ndim() - 1));
  for (size_t start = 0; start < sums.size(); start += n_classes) {
    exponentiate(reinterpret_cast<uint64*>(sums.data()) + start, n_classes);
  }
}

// Where an array's first item lies. NumPy's own way to tell takes ten times as long.
uintptr_t address(nb::handle array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES)) throw nb::python_error();
  const auto first = reinterpret_cast<uintptr_t>(buffer.buf);
  PyBuffer_Release(&buffer);
  return first;
}

}  // namespace

NB_MODULE(_native, module) {
  define_binning<uint8>(module);
  define_binning<float>(module);
  define_binning<double>(module);
  module.def("address", address);
  module.def("grow", grow);
  module.def("return_freed_memory", return_freed_memory);
  module.def("set_malloc_thresholds", set_malloc_thresholds);
  module.def("mark_in_bag", mark_drawn);
  define_evaluation<uint64_t>(module, "sum_classes", sum_classes);
  define_evaluation<uint64_t>(module, "sum_targets", sum_targets);
  define_evaluation<uint32>(module, "find_leaves", find_leaves);
  define_tree_readers(module);
  module.def("fill_entropy_terms", fill_entropy_terms);
  module.def("encode", encode);
  module.def("vote", vote);
  module.def("tally_errors", tally_errors, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("exponentiate", exponentiate_vectors, nb::arg().noconvert());
  define_linear(module);
  define_boosting(module);
  define_explaining(module);
  define_elementwise(module);
  module.attr("N_EDGES") = N_EDGES;
  module.attr("SUMMARY_WORDS") = sizeof(ColumnSummary) / sizeof(uint64);
}
