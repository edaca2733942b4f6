// What the bindings share: records and arrays from Python, threads, and trees back to Python.
#pragma once

#include <malloc.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstring>

#include "../grow/grow.h"

namespace nb = nanobind;

template <class T>
using Packed = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
template <class T>
using Strided = nb::ndarray<T, nb::ndim<3>, nb::device::cpu>;

// Structs arrive as NumPy records, whose layouts deepforest_gpu/core/structs.py reads from the C++.
template <class Struct>
Struct from_record(const nb::bytes& record) {
  if (record.size() != sizeof(Struct)) throw nb::value_error("a record has the wrong size");
  Struct value;
  std::memcpy(&value, record.c_str(), sizeof value);
  return value;
}

// Runs work(workers) without the GIL, yet answers Ctrl-C, and calls any report(share done).
template <class Work>
void with_workers(int n_threads, Work work, nb::handle report = {}) {
  nb::gil_scoped_release released;
  Workers workers(n_threads, [report](double share) {
    nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals()) throw nb::python_error();
    if (report) report(share);
  });
  work(workers);
}

// glibc keeps what threads have freed, so a forest would be resident twice as it is joined.
inline void return_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

// glibc maps an allocation of `mapped_bytes` or more anew, and keeps `kept_bytes` that are free.
inline void set_malloc_thresholds([[maybe_unused]] int mapped_bytes,
                                  [[maybe_unused]] int kept_bytes) {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, mapped_bytes);
  mallopt(M_TRIM_THRESHOLD, kept_bytes);
#endif
}

// Joins one part of every tree into a flat array of words, freeing each tree's as it goes.
template <class Tree, class Item>
nb::object join(std::vector<Tree>& trees, std::vector<Item> Tree::* part, int64_t* starts) {
  constexpr size_t WORDS = sizeof(Item) / sizeof(uint32);
  starts[0] = 0;
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    starts[tree + 1] = starts[tree] + int64((trees[tree].*part).size());
  }
  const size_t n_items = size_t(starts[trees.size()]);
  Item* items = new Item[n_items];
  nb::capsule owner(items, [](void* data) noexcept { delete[] static_cast<Item*>(data); });
  const int64 step = larger<int64>(int64(n_items / 16), (3 << 20) / sizeof(Item));
  for (size_t tree = 0; tree < trees.size(); ++tree) {
    std::vector<Item>& own = trees[tree].*part;
    std::copy(own.begin(), own.end(), items + starts[tree]);
    std::vector<Item>().swap(own);
    if (starts[tree + 1] / step > starts[tree] / step) return_freed_memory();
  }
  return nb::ndarray<nb::numpy, uint32>(items, {n_items * WORDS}, owner).cast();
}

// Returns nodes and entries, and fills in where each tree's begin: (2, n_trees + 1).
inline nb::tuple join(std::vector<GrownTree>& trees, Packed<int64_t>& starts) {
  nb::object nodes = join(trees, &GrownTree::nodes, starts.data());
  return nb::make_tuple(nodes, join(trees, &GrownTree::entries, starts.data() + starts.shape(1)));
}

void define_tree_readers(nb::module_& module);
void define_linear(nb::module_& module);
void define_boosting(nb::module_& module);
void define_explaining(nb::module_& module);
void define_elementwise(nb::module_& module);
