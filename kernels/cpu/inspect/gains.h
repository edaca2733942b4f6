// How much impurity each feature's splits removed.
#pragma once

#include "inner_nodes.h"

// Rows times the drop in impurity.
inline double split_gain(const Forest& forest, bool entropy, double target_weight,
                         const Contents& left, const Contents& right) {
  const double n_rows = left.n_rows + right.n_rows;
  double gain = 0;
  for (size_t index = 0; index < left.values.size(); ++index) {
    const double on_left = left.values[index], on_right = right.values[index];
    const bool is_class = index < forest.n_classes;
    if (is_class && entropy) {
      const double share = (on_left + on_right) / n_rows;
      if (on_left > 0) gain += on_left * std::log2(on_left / left.n_rows / share);
      if (on_right > 0) gain += on_right * std::log2(on_right / right.n_rows / share);
    } else {  // Gini impurity is the variance of a class's indicator, summed over classes
      const double gap = on_left / left.n_rows - on_right / right.n_rows;
      gain += gap * gap * left.n_rows * right.n_rows / n_rows * (is_class ? 1 : target_weight);
    }
  }
  return larger(gain, 0.0);
}

// Adds one tree's gains for each of its rows. The two features of a split share its gain.
// With `squared` it adds their squares, in which the many small gains of noise hardly count.
inline void add_gains(const Forest& forest, int64 index, bool entropy, double target_weight,
                      bool squared, double* gains) {
  std::vector<std::pair<Projection, double>> splits;
  double n_rows = 0;
  StoredTree(forest, index)
      .for_each_split(
          [&](const Node& node, const Contents& left, const Contents& right, const Contents& both) {
            splits.emplace_back(Test{node.payload, 0}.projection(forest.feature_bits),
                                split_gain(forest, entropy, target_weight, left, right));
            n_rows = both.n_rows;  // the root comes last
          });
  for (const auto& [pair, gain] : splits) {
    const double half = gain / n_rows / 2 * (squared ? gain / n_rows : 1);
    gains[pair.first] += half, gains[pair.second] += half;
  }
}
