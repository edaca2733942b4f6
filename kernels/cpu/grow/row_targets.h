// The targets of a tree's rows, kept in the rows' order.
#pragma once

#include <algorithm>
#include <vector>

#include "../../common/criteria.h"
#include "gather.h"

// The current node's targets as steps.
struct NodeSteps {
  std::vector<uint16> steps;  // (n_targets, n_rows)
  std::vector<Centre<int64>> centres;
  size_t n_rows = 0;
  uint32 shift = 0;

  const uint16* of(uint32 target) const { return &steps[target * n_rows]; }

  template <class Count>
  Centre<Count> centre(uint32 target) const {
    return {Count(centres[target].mean), Count(centres[target].rest)};
  }
};

class RowTargets {
 public:
  RowTargets(const uint32* targets, uint32 n_targets) : targets_(targets), n_targets_(n_targets) {
    node_.centres.resize(n_targets);
  }

  const NodeSteps& steps() const { return node_; }
  void clear() { carried_.clear(); }
  void add(uint32 sample) { carried_.push_back(n_targets_ == 1 ? targets_[sample] : sample); }

  // Makes these rows the current node. Returns whether any target varies among them.
  bool load(uint32 begin, uint32 n_rows) {
    const uint32* columns = read(begin, n_rows, 0, n_targets_);
    uint32 widest = 0;
    for (size_t target = 0; target < n_targets_; ++target) {
      widest = larger(widest, range(columns + target * n_rows, n_rows));
    }
    node_.n_rows = n_rows, node_.shift = step_shift(widest);
    node_.steps.resize(larger(node_.steps.size(), size_t(n_targets_) * n_rows));
    for (size_t target = 0; target < n_targets_; ++target) {
      const uint32* column = columns + target * n_rows;
      const Steps step_of(node_.shift, column[0]);
      uint16* steps = &node_.steps[target * n_rows];
      int64 sum = 0;
      for (uint32 row = 0; row < n_rows; ++row) sum += steps[row] = uint16(step_of(column[row]));
      if (n_rows <= NARROW_ROWS) {  // a 64-bit division costs as much as a tiny node's search
        const auto centre = Centre<int32>::of(int32(sum), int32(n_rows));
        node_.centres[target] = {centre.mean, centre.rest};
      } else {
        node_.centres[target] = Centre<int64>::of(sum, n_rows);
      }
    }
    return widest;
  }

  // The same stable partition as the rows get. Values are `step` apart.
  void divide(uint32 begin, uint32 n_rows, const uint8* values, size_t step, uint32 threshold,
              uint32 side) {
    spare_.resize(carried_.size());
    uint32 *left = &carried_[begin], *right = spare_.data();
    for (size_t row = 0; row < n_rows; ++row) {
      const bool moves = goes_right(values[row * step], threshold, side);
      *left = *right = carried_[begin + row];
      left += !moves, right += moves;
    }
    std::copy(spare_.data(), right, left);
  }

  Gaussian describe(uint32 begin, uint32 n_rows, uint32 target) {
    const uint32* column = read(begin, n_rows, target, 1);
    const uint32 own_range = range(column, n_rows);
    if (!own_range) return {column[0], 0};
    uint64 sum = 0, squares = 0;
    for (uint32 row = 0; row < n_rows; ++row) sum += column[row];
    const LeafSpread spread(sum, n_rows, own_range);
    for (uint32 row = 0; row < n_rows; ++row) squares += spread.square(column[row]);
    return spread.gaussian(squares, n_rows);
  }

 private:
  static uint32 range(const uint32* column, uint32 n_rows) {
    uint32 low = ~0u, high = 0;
    for (uint32 row = 0; row < n_rows; ++row) {
      low = smaller(low, column[row]), high = larger(high, column[row]);
    }
    return high - low;
  }

  // Some targets of some rows, as (count, n_rows).
  const uint32* read(uint32 begin, size_t n_rows, uint32 first, uint32 count) {
    if (n_targets_ == 1) return &carried_[begin];
    columns_.resize(larger(columns_.size(), count * n_rows));
    for (size_t row = 0; row < n_rows; ++row) {
      const uint32* own = targets_ + size_t(carried_[begin + row]) * n_targets_ + first;
      for (uint32 target = 0; target < count; ++target)
        columns_[target * n_rows + row] = own[target];
    }
    return columns_.data();
  }

  const uint32* const targets_;
  const uint32 n_targets_;
  std::vector<uint32> carried_, spare_;  // each row's only target, or else its sample
  std::vector<uint32> columns_;
  NodeSteps node_;
};
