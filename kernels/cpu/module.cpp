// The Python face of the CPU kernels. Its callers, in deepforest_gpu, check shapes and indices.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <memory>

#include "../common/criteria.h"
#include "../common/vectors.h"
#include "binning.h"
#include "evaluate.h"
#include "grow.h"
#include "relatives.h"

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

// Returns nodes and entries, and fills in where each tree's begin: (2, n_trees + 1).
nb::tuple join(std::vector<GrownTree>& trees, Packed<int64_t>& starts) {
  nb::object nodes = join(trees, &GrownTree::nodes, starts.data());
  return nb::make_tuple(nodes, join(trees, &GrownTree::entries, starts.data() + starts.shape(1)));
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
               int n_threads) {
  const Order order(records);
  std::vector<GrownTree> trees;
  with_workers(n_threads, [&](Workers& workers) {
    trees = grow_trees(order.view, order.training, order.spec, order.jobs,
                       {direct_rows, cached_bytes}, workers);
  });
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
  module.def(name, [evaluate](nb::bytes record, Packed<Word> out, int n_threads) {
    const auto evaluation = from_record<Evaluation>(record);
    with_workers(n_threads, [&](Workers& workers) {
      evaluate(evaluation, reinterpret_cast<Item*>(out.data()), workers);
    });
  });
}

nb::tuple relatives(nb::bytes record, bool siblings, Packed<int64_t> starts, int n_threads) {
  const auto forest = from_record<Forest>(record);
  std::vector<GrownTree> trees(forest.n_trees);
  with_workers(n_threads, [&](Workers& workers) {
    workers.run(forest.n_trees, [&](int64 tree, int) {
      trees[size_t(tree)] = tree_of_relatives(forest, tree, siblings);
    });
  });
  return join(trees, starts);
}

void number_nodes(nb::bytes record, Packed<uint32> numbers, int n_threads) {
  const auto forest = from_record<Forest>(record);
  with_workers(n_threads, [&](Workers& workers) {
    workers.run(forest.n_trees, [&](int64 tree, int) {
      StoredTree(forest, tree).number_nodes(numbers.data() + forest.node_starts[tree]);
    });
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

void vote(Packed<const uint64_t> sums, Packed<uint64_t> votes) {
  uint64_t* out = votes.data();
  const int64 stride = int64(votes.shape(1));
  for_vectors(sums, [=](int64 sample, int64 label, uint64 sum, uint64 total) {
    out[sample * stride + label] += share_vote(sum, total);
  });
}

void tally_errors(Packed<const uint64_t> sums, Packed<const uint16> labels,
                  std::optional<Packed<const uint64_t>> weights, Packed<uint64_t> tallies) {
  nb::gil_scoped_release released;
  const uint32 n_classes = uint32(sums.shape(sums.ndim() - 1));
  const uint64* vector = reinterpret_cast<const uint64*>(sums.data());
  for (size_t sample = 0; sample < labels.size(); ++sample, vector += n_classes) {
    const Errors own = vector_errors(vector, n_classes, labels.data()[sample],
                                     weights ? weights->data()[sample] : MEAN_WEIGHT);
    tallies.data()[0] += own.right, tallies.data()[1] += own.squared;
  }
}

}  // namespace

NB_MODULE(_native, module) {
  define_binning<uint8>(module);
  define_binning<float>(module);
  define_binning<double>(module);
  module.def("grow", grow);
  module.def("mark_in_bag", mark_drawn);
  define_evaluation<uint64_t>(module, "sum_classes", sum_classes);
  define_evaluation<uint64_t>(module, "sum_targets", sum_targets);
  define_evaluation<uint32>(module, "find_leaves", find_leaves);
  module.def("relatives", relatives);
  module.def("number_nodes", number_nodes);
  module.def("fill_entropy_terms", fill_entropy_terms);
  module.def("encode", encode);
  module.def("vote", vote);
  module.def("tally_errors", tally_errors, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.attr("N_EDGES") = N_EDGES;
  module.attr("SUMMARY_WORDS") = sizeof(ColumnSummary) / sizeof(uint64);
}
