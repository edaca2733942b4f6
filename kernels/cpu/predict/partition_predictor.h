// Sends many rows down the top of a tree together, by partitioning it at each node. A step
// then reads no node. Small groups go on as walks.
#pragma once

#include <utility>
#include <vector>

#include "walker.h"

class PartitionPredictor {
 public:
  static constexpr int64 CACHED_BYTES = 1 << 21;

  // Rows are read out of order, so all their codes must fit in the cache.
  static bool suits(const Evaluation& evaluation, const std::vector<uint32>& samples) {
    const uint64 n_rows = samples.size() * evaluation.pooling.n_positions;
    if (evaluation.holdout.in_bag || n_rows < MIN_ROWS || n_rows > MAX_ROWS) return false;
    const int64 stride = evaluation.view.sample_stride, span = samples.back() - samples[0] + 1;
    return int64(samples.size()) * stride <= CACHED_BYTES && span * stride < 1ll << 31;
  }

  PartitionPredictor(const Evaluation& evaluation, const std::vector<uint32>& samples)
      : evaluation_(evaluation), first_sample_(samples[0]) {
    const Pooling& pooling = evaluation.pooling;
    for (uint32 sample : samples) {
      const uint32 own = sample - samples[0], start = own * uint32(evaluation.view.sample_stride);
      for (uint32 index = 0; index < pooling.n_positions; ++index) {
        rows_.push_back(
            {start + uint32(pooling[index].offset), own * pooling.n_cells + pooling[index].cell});
      }
    }
    rights_.resize(rows_.size());
  }

  template <Shape shape, class Arrive>
  void descend(uint32 tree, Walker<shape, Arrive>& walker) {
    const Forest& forest = evaluation_.forest;
    const View& view = evaluation_.view;
    const Node* root = forest.nodes + forest.node_starts[tree];
    const uint8* codes = view.codes + first_sample_ * view.sample_stride;
    const uint64 first_cell = uint64(first_sample_) * evaluation_.pooling.n_cells;
    parted_ = rows_;  // in the order of their codes again, for the cache
    Row* rows = parted_.data();
    groups_.assign(1, {0, 0, uint32(rows_.size())});
    while (!groups_.empty()) {
      const Group group = groups_.back();
      groups_.pop_back();
      const Node node = root[group.node];
      if (node.is_leaf() || group.end - group.begin < SMALLEST_GROUP) {
        for (uint32 row = group.begin; row < group.end; ++row) {
          walker.add(tree, group.node, codes + rows[row].offset, first_cell + rows[row].cell);
        }
        continue;
      }
      __builtin_prefetch(root + node.link);
      const Test test = {node.payload, shape == QUADRATIC ? root[node.link + 2].payload : 0};
      const Projection pair = test.projection(forest.feature_bits);
      const uint8* first = codes + view.feature_offsets[pair.first];
      const uint8* second = codes + view.feature_offsets[pair.second];
      // Only the rows that go right are moved. On sparse features they are few.
      uint32 middle = group.end;
      auto part = [&](auto value_of) {
        uint32* rights = rights_.data();
        size_t n_right = 0;
        for (uint32 row = group.begin; row < group.end; ++row) {
          rights[n_right] = row;
          n_right += test.sends_right(value_of(rows[row].offset));
        }
        while (n_right) std::swap(rows[rights[--n_right]], rows[--middle]);
      };
      if (shape == AXIS || (first == second && !pair.subtract && !pair.conic)) {
        part([&](uint32 at) { return first[at]; });
      } else if (shape == QUADRATIC) {
        part([&](uint32 at) { return project(first[at], second[at], pair.subtract, pair.conic); });
      } else if (pair.subtract) {
        part([&](uint32 at) { return project_line(first[at], second[at], true); });
      } else {
        part([&](uint32 at) { return project_line(first[at], second[at], false); });
      }
      groups_.push_back({node.link + 1, middle, group.end});
      groups_.push_back({node.link, group.begin, middle});
    }
  }

 private:
  static constexpr uint64 MIN_ROWS = 512, MAX_ROWS = 1 << 21;
  static constexpr uint32 SMALLEST_GROUP = 8;

  struct Row {
    uint32 offset, cell;  // from the first sample's
  };
  struct Group {
    uint32 node, begin, end;
  };

  const Evaluation& evaluation_;
  const uint32 first_sample_;
  std::vector<Row> rows_, parted_;
  std::vector<uint32> rights_;
  std::vector<Group> groups_;
};
