// From a class vector's integer sums to the next level's codes, and to the level's vote.
#pragma once

#include "node.h"

PORTABLE uint64 vector_total(const uint64* sums, uint32 n_classes) {
  uint64 total = 0;
  for (uint32 label = 0; label < n_classes; ++label) total += sums[label];
  return total;
}

// A square-root scale keeps small shares apart.
PORTABLE uint8 share_code(uint64 sum, uint64 total) {
  return uint8(square_root(float(sum) / float(total)) * float(TOP_CODE) + 0.5f);
}

// A forest's weight in its level's vote, however many trees it has.
constexpr float WHOLE_VOTE = 1 << 24;

PORTABLE uint64 share_vote(uint64 sum, uint64 total) {
  return uint64(float(sum) / float(total) * WHOLE_VOTE);
}

// Sample weights are fixed-point numbers with this mean.
constexpr uint64 MEAN_WEIGHT = 1 << 23;

// A vector's squared distance from its label's corner, times 2^8 times its weight.
PORTABLE uint64 weighted_error(const uint64* sums, uint32 n_classes, uint32 truth, uint64 weight) {
  const uint64 total = vector_total(sums, n_classes);
  uint64 error = 0;  // in units of 2^-48
  for (uint32 label = 0; label < n_classes; ++label) {
    const int64 miss =
        int64(share_vote(sums[label], total)) - (label == truth ? int64(WHOLE_VOTE) : 0);
    error += uint64(miss * miss);
  }
  return high_product(error << 14, weight << 10);
}
