// The Python face of the kernels for explanations, and of what prepares their trees.
#include "../explain/explain.h"
#include "../explain/leaf_paths.h"
#include "../explain/node_deltas.h"
#include "python.h"

namespace {

// Returns runs and deltas. Fills in where each tree's begin, (2, n_trees + 1), and its means.
nb::tuple node_deltas(nb::bytes record, bool of_classes, double scale, Packed<int64_t> starts,
                      Packed<double> means, int n_threads) {
  const auto forest = from_record<Forest>(record);
  std::vector<TreeDeltas> trees(forest.n_trees);
  with_workers(n_threads, [&](Workers& workers) {
    workers.run(forest.n_trees, [&](int64 tree, int) {
      double* own = means.data() + size_t(tree) * means.shape(1);
      trees[size_t(tree)].build({forest, tree, of_classes}, scale, own);
    });
    if (forest.shape != AXIS) share_splits(forest, trees);
  });
  nb::object runs = join(trees, &TreeDeltas::runs, starts.data());
  return nb::make_tuple(runs, join(trees, &TreeDeltas::deltas, starts.data() + starts.shape(1)));
}

template <class Item>
nb::object as_words(std::vector<Item>& items) {
  auto* kept = new std::vector<Item>(std::move(items));
  nb::capsule owner(kept, [](void* own) noexcept { delete static_cast<std::vector<Item>*>(own); });
  const size_t shape[] = {kept->size(), sizeof(Item) / sizeof(uint32)};
  return nb::ndarray<nb::numpy, uint32>(kept->data(), 2, shape, owner).cast();
}

// Takes trees from `first` until they fill about `max_bytes`, and adds their means.
// Returns the tree after those, and their paths, conditions and values.
template <class Read>
nb::tuple leaf_paths(Read read, int64 first, int64 n_trees, double scale, size_t max_bytes,
                     Packed<double> means) {
  LeafPaths found;
  {
    nb::gil_scoped_release released;
    do {
      found.add_tree(read(first++), scale, means.data());
    } while (first < n_trees && found.n_bytes() < max_bytes);
  }
  if (larger(found.conditions.size(), found.values.size()) > ~0u) {
    throw std::length_error("a tree is too large to explain");
  }
  return nb::make_tuple(first, as_words(found.paths), as_words(found.conditions),
                        as_words(found.values));
}

template <class Job>
void define_kernel(nb::module_& module, const char* name, void (*kernel)(const Job&, Workers&)) {
  module.def(name, [kernel](nb::bytes record, int n_threads) {
    const auto job = from_record<Job>(record);
    with_workers(n_threads, [&](Workers& workers) { kernel(job, workers); });
  });
}

}  // namespace

void define_explaining(nb::module_& module) {
  module.def("node_deltas", node_deltas);
  module.def("forest_paths", [](nb::bytes record, bool of_classes, int64 first, double scale,
                                size_t max_bytes, Packed<double> means) {
    const auto forest = from_record<Forest>(record);
    auto read = [&](int64 tree) { return ForestReader(forest, tree, of_classes); };
    return leaf_paths(read, first, forest.n_trees, scale, max_bytes, means);
  });
  module.def("boosted_paths", [](nb::bytes record, Packed<const uint16> covers, int64 first,
                                 double scale, size_t max_bytes, Packed<double> means) {
    const auto trees = from_record<BoostedTrees>(record);
    auto read = [&](int64 tree) { return BoostedReader(trees, covers.data(), tree); };
    return leaf_paths(read, first, int64(covers.size() >> trees.depth), scale, max_bytes, means);
  });
  define_kernel(module, "credit_forest", credit_forest);
  define_kernel(module, "credit_boosted", credit_boosted);
  define_kernel(module, "credit_paths", credit_paths);
  define_kernel(module, "credit_ferns", credit_ferns);
  define_kernel(module, "spread_lines", spread_lines);
}
