// Works out how each split of a forest moves the expected value, for credits.h to add up.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "readers.h"

class TreeDeltas {
 public:
  std::vector<DeltaRun> runs;
  std::vector<int32> deltas;

  // Values are multiplied by `scale`, and must then be at most TOP_CLASS_DELTA if they are sparse.
  // The root's own are written to `means`.
  void build(const ForestReader& reader, double scale, double* means) {
    struct Sum {
      uint32 output;
      double total;
    };
    struct Subtree {
      size_t first, end;  // of its sums, which ascend by output
      double cover;
    };
    std::vector<Sum> sums;
    std::vector<Subtree> subtrees(reader.n_nodes);
    std::vector<int32> moves[2];
    runs.assign(reader.n_nodes, {0, 0, WHOLE_SPLIT});
    gains_.assign(reader.tree.forest.shape == AXIS ? 0 : reader.n_nodes, 0);
    for (uint32 node = reader.n_nodes; node--;) {  // children come after their parent
      const size_t first = sums.size();
      if (reader.is_leaf(node)) {
        const double cover = reader.cover(node);
        auto add = [&](uint32 output, double value) { sums.push_back({output, value * cover}); };
        if (cover > 0) reader.for_each_value(node, add);  // else it is a split's conic
        std::sort(sums.begin() + int64(first), sums.end(),
                  [](Sum one, Sum other) { return one.output < other.output; });
        subtrees[node] = {first, sums.size(), cover};
        continue;
      }
      const uint32 child = reader.tree.nodes[node].link;
      Subtree sides[2] = {subtrees[child], subtrees[child + 1]};
      const double cover = sides[0].cover + sides[1].cover;
      auto next = [&](Subtree side) {
        return side.first < side.end ? sums[side.first].output : ~0u;
      };
      auto rounded = [&](double total, double of) { return int32(total / of * scale + 0.5); };
      double gain = 0;
      moves[0].clear(), moves[1].clear();
      for (uint32 output; (output = smaller(next(sides[0]), next(sides[1]))) != ~0u;) {
        double totals[2];
        for (uint32 side = 0; side < 2; ++side) {
          totals[side] = next(sides[side]) == output ? sums[sides[side].first++].total : 0;
        }
        sums.push_back({output, totals[0] + totals[1]});
        const int32 own = rounded(totals[0] + totals[1], cover);
        for (uint32 side = 0; side < 2; ++side) {
          const int32 move = rounded(totals[side], sides[side].cover) - own;
          moves[side].push_back(move), gain += sides[side].cover * move * move;
        }
      }
      subtrees[node] = {first, sums.size(), cover};
      if (!gains_.empty()) gains_[node] = float(gain);
      // A vector addition takes several outputs at a time, so zeros are worth listing.
      const bool is_dense = 3 * moves[0].size() >= reader.n_outputs;
      const size_t count = is_dense ? reader.n_outputs : moves[0].size(), start = deltas.size();
      if (start + 2 * count > ~0u) throw std::length_error("a tree is too large to explain");
      runs[node].first = uint32(start), runs[node].count = uint16(count);
      deltas.resize(start + 2 * count);
      for (size_t index = 0; index < moves[0].size(); ++index) {
        const uint32 output = sums[first + index].output;
        for (uint32 side = 0; side < 2; ++side) {
          const int32 move = moves[side][index];
          deltas[start + side * count + (is_dense ? output : index)] =
              is_dense ? move : int32(uint32(move) << 16 | output);
        }
      }
    }
    for (size_t index = subtrees[0].first; index < subtrees[0].end; ++index) {
      means[sums[index].output] = sums[index].total / subtrees[0].cover;
    }
  }

  // Calls visit(its two features, gain, run) for each split, wherever the nodes lie in memory.
  template <class Visit>
  void for_each_split(const StoredTree& tree, Visit visit) {
    for (std::vector<uint32> pending = {0}; !pending.empty();) {
      const uint32 index = pending.back();
      const Node node = tree.nodes[index];
      pending.pop_back();
      if (node.is_leaf()) continue;
      visit(Test{node.payload, 0}.projection(tree.forest.feature_bits), gains_[index], runs[index]);
      pending.push_back(node.link + 1), pending.push_back(node.link);
    }
  }

 private:
  std::vector<float> gains_;  // by node
};

// A split on two features gains from the better one, however little the other tells. So they share
// it by their merits: the gains of all their splits, which are in turn shared by those merits.
inline void share_splits(const Forest& forest, std::vector<TreeDeltas>& trees) {
  constexpr int ROUNDS = 8;
  constexpr uint32 MAX_TREES = 64;  // more would hardly change the merits
  struct Gain {
    uint32 first, second;
    float gain;
  };
  std::vector<Gain> gains;
  for (uint32 tree = 0; tree < forest.n_trees; tree += (forest.n_trees - 1) / MAX_TREES + 1) {
    trees[tree].for_each_split({forest, tree}, [&](Projection pair, float gain, DeltaRun&) {
      gains.push_back({pair.first, pair.second, gain});
    });
  }
  std::vector<double> merits(forest.n_features, 1);
  auto first_part = [&](uint32 first, uint32 second) {
    return merits[first] / (merits[first] + merits[second]);
  };
  for (int round = 0; round < ROUNDS; ++round) {
    std::vector<double> totals(forest.n_features, 1);
    for (const Gain split : gains) {
      const double part = first_part(split.first, split.second);
      totals[split.first] += split.gain * part, totals[split.second] += split.gain * (1 - part);
    }
    merits.swap(totals);
  }
  for (uint32 tree = 0; tree < forest.n_trees; ++tree) {
    const Node* nodes = forest.nodes + forest.node_starts[tree];
    for (size_t node = 0; node < trees[tree].runs.size(); ++node) {
      if (nodes[node].is_leaf()) continue;
      const Projection pair = Test{nodes[node].payload, 0}.projection(forest.feature_bits);
      trees[tree].runs[node].first_part =
          uint16(first_part(pair.first, pair.second) * WHOLE_SPLIT + 0.5);
    }
  }
}
