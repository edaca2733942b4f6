// The Python face of what is read from grown trees without any rows.
#include "../inspect/gains.h"
#include "../inspect/relatives.h"
#include "../io/preorder.h"
#include "../io/validation.h"
#include "python.h"

namespace {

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

// Row r of the gains takes trees r, r + n_rows, ..., so that threads never change the sums.
void feature_gains(nb::bytes record, bool entropy, double target_weight, bool squared,
                   Packed<double> gains, int n_threads) {
  const auto forest = from_record<Forest>(record);
  const int64 n_rows = int64(gains.shape(0));
  with_workers(n_threads, [&](Workers& workers) {
    workers.run(n_rows, [&](int64 row, int) {
      for (int64 tree = row; tree < forest.n_trees && !workers.stopping(); tree += n_rows) {
        add_gains(forest, tree, entropy, target_weight, squared,
                  gains.data() + row * forest.n_features);
      }
    });
  });
}

// Fills a row for each node of one tree: its count of rows, then its values.
void node_contents(nb::bytes record, int64 index, Packed<double> out) {
  const auto forest = from_record<Forest>(record);
  const StoredTree tree(forest, index);
  auto write = [&](uint32 node, const Contents& contents) {
    double* row = out.data() + node * out.shape(1);
    row[0] = contents.n_rows;
    std::copy(contents.values.begin(), contents.values.end(), row + 1);
  };
  if (Contents root; tree.nodes[0].is_leaf()) tree.read_leaf(tree.nodes[0], root), write(0, root);
  tree.for_each_split(
      [&](const Node& node, const Contents& left, const Contents& right, const Contents& both) {
        write(node.link, left), write(node.link + 1, right);
        if (&node == tree.nodes) write(0, both);
      });
}

// These two take as many trees as `starts` has room for.
nb::tuple to_preorder(nb::bytes record, int64 first, Packed<int64_t> starts) {
  const auto forest = from_record<Forest>(record);
  std::vector<GrownTree> trees(starts.shape(1) - 1);
  {
    nb::gil_scoped_release released;
    for (GrownTree& tree : trees) tree = in_preorder(forest, first++);
  }
  return join(trees, starts);
}

nb::tuple from_preorder(Packed<const uint64_t> nodes, Packed<const uint32> entries, uint32 shape,
                        uint32 n_targets, Packed<int64_t> starts) {
  std::vector<GrownTree> trees(starts.shape(1) - 1);
  {
    nb::gil_scoped_release released;
    PreorderReader reader(reinterpret_cast<const Node*>(nodes.data()), nodes.size(), entries.data(),
                          entries.size());
    for (GrownTree& tree : trees) tree = reader.read_tree(shape, n_targets);
    reader.finish();
  }
  return join(trees, starts);
}

bool are_valid(nb::bytes record) {
  const auto forest = from_record<Forest>(record);
  nb::gil_scoped_release released;
  for (uint32 tree = 0; tree < forest.n_trees; ++tree) {
    if (!is_valid(forest, tree)) return false;
  }
  return true;
}

}  // namespace

void define_tree_readers(nb::module_& module) {
  module.def("relatives", relatives);
  module.def("number_nodes", number_nodes);
  module.def("feature_gains", feature_gains);
  module.def("node_contents", node_contents);
  module.def("to_preorder", to_preorder);
  module.def("from_preorder", from_preorder);
  module.def("are_valid", are_valid);
}
