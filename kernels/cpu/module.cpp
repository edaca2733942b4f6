// The Python face of the CPU kernels. Its callers, in deepforest_gpu, check shapes and indices.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <memory>

#include "../common/vectors.h"
#include "binning.h"
#include "evaluate.h"
#include "grow.h"

namespace nb = nanobind;

namespace {

template <class T>
using Packed = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
template <class T>
using Strided = nb::ndarray<T, nb::ndim<3>, nb::device::cpu>;

// Structs arrive as NumPy records, laid out in deepforest_gpu/trees/records.py.
template <class Struct>
Struct from_record(const nb::bytes& record) {
  if (record.size() != sizeof(Struct)) throw nb::value_error("a record has the wrong size");
  Struct value;
  std::memcpy(&value, record.c_str(), sizeof value);
  return value;
}

// Runs work(workers) without the GIL, yet answers Ctrl-C.
template <class Work>
void with_workers(int n_threads, Work work) {
  nb::gil_scoped_release released;
  Workers workers(n_threads, [] {
    nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals()) throw nb::python_error();
  });
  work(workers);
}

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

// Joins one part of every tree into a flat array of words, freeing each tree's as it goes.
template <class Item>
nb::object join(std::vector<GrownTree>& trees, std::vector<Item> GrownTree::* part,
                int64_t* starts) {
  constexpr size_t WORDS = sizeof(Item) / sizeof(uint32);
  starts[0] = 0;
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    starts[tree + 1] = starts[tree] + int64((trees[tree].*part).size());
  }
  const size_t n_items = size_t(starts[trees.size()]);
  Item* items = new Item[n_items];
  nb::capsule owner(items, [](void* data) noexcept { delete[] static_cast<Item*>(data); });
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    const std::vector<Item> own = std::move(trees[tree].*part);
    std::copy(own.begin(), own.end(), items + starts[tree]);
  }
  return nb::ndarray<nb::numpy, uint32>(items, {n_items * WORDS}, owner).cast();
}

nb::tuple grow(nb::bytes view, nb::bytes training, nb::bytes spec, nb::bytes job_records,
               Packed<int64_t> node_starts, Packed<int64_t> entry_starts, uint32 direct_rows,
               int64 cached_bytes, int n_threads) {
  std::vector<Job> jobs(job_records.size() / sizeof(Job));
  std::memcpy(jobs.data(), job_records.c_str(), jobs.size() * sizeof(Job));
  const auto own_view = from_record<View>(view);
  const auto own_training = from_record<TrainingSet>(training);
  const auto own_spec = from_record<TreeSpec>(spec);
  std::vector<GrownTree> trees;
  with_workers(n_threads, [&](Workers& workers) {
    trees =
        grow_trees(own_view, own_training, own_spec, jobs, {direct_rows, cached_bytes}, workers);
  });
  nb::object nodes = join(trees, &GrownTree::nodes, node_starts.data());
  return nb::make_tuple(nodes, join(trees, &GrownTree::entries, entry_starts.data()));
}

void evaluate(nb::bytes forest, nb::bytes view, nb::bytes pooling,
              std::optional<Packed<const uint32>> folds, Packed<uint64_t> sums, int n_threads) {
  const auto own_forest = from_record<Forest>(forest);
  const auto own_view = from_record<View>(view);
  const auto own_pooling = from_record<Pooling>(pooling);
  with_workers(n_threads, [&](Workers& workers) {
    evaluate_trees(own_forest, own_view, own_pooling, folds ? folds->data() : nullptr,
                   reinterpret_cast<uint64*>(sums.data()), workers);
  });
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

void vote(Packed<const uint64_t> sums, Packed<uint64_t> votes) {
  uint64_t* out = votes.data();
  const int64 stride = int64(votes.shape(1));
  for_vectors(sums, [=](int64 sample, int64 label, uint64 sum, uint64 total) {
    out[sample * stride + label] += share_vote(sum, total);
  });
}

void tally_errors(Packed<const uint64_t> sums, Packed<const uint16> labels,
                  Packed<uint64_t> tallies) {
  nb::gil_scoped_release released;
  const uint32 n_classes = uint32(sums.shape(sums.ndim() - 1));
  const uint64* vector = reinterpret_cast<const uint64*>(sums.data());
  for (size_t sample = 0; sample < labels.size(); ++sample, vector += n_classes) {
    tallies.data()[0] += leading_class(vector, n_classes) == labels.data()[sample];
    tallies.data()[1] += squared_error(vector, n_classes, labels.data()[sample]);
  }
}

}  // namespace

NB_MODULE(_native, module) {
  define_binning<uint8>(module);
  define_binning<float>(module);
  define_binning<double>(module);
  module.def("grow", grow);
  module.def("evaluate", evaluate);
  module.def("encode", encode);
  module.def("vote", vote);
  module.def("tally_errors", tally_errors);
  module.attr("N_EDGES") = N_EDGES;
  module.attr("SUMMARY_WORDS") = sizeof(ColumnSummary) / sizeof(uint64);
}
