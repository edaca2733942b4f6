// The CPU's kernels for boosted trees.
#pragma once

#include "../../common/boosting.h"
#include "../parallel.h"

// Rows are read in tiles of this many, to which a Boosting's stride must be padded.
constexpr uint32 BOOSTING_TILE = 256;

// Grows the job's rounds, and adds them to its margins. A thread gets at least `min_thread_codes`.
void boost(const Boosting& job, int64 min_thread_codes, Workers& workers);

void sum_margins(const MarginSums& job, Workers& workers);

// Finds the leaves of a tile of rows. Each node is tested on all of them, which is a few vector
// instructions. column(feature) points at the tile's codes.
template <class Column>
void find_tile_leaves(const uint32* tests, uint32 depth, Column column,
                      uint8 (&places)[BOOSTING_TILE]) {
  for (uint8& place : places) place = 0;
  for (uint32 first = 1; first < 1u << depth; first *= 2) {
    uint8 rights[BOOSTING_TILE] = {};
    bool is_symmetric = true;
    for (uint32 node = first; node < 2 * first; ++node) is_symmetric &= tests[node] == tests[first];
    for (uint32 node = first; node < (is_symmetric ? first + 1 : 2 * first); ++node) {
      const BoostedTest test = {tests[node]};
      if (test.bits == BoostedTest::ALL_LEFT) continue;
      const uint8* __restrict codes = column(test.feature());
      const uint8 own = uint8(node - first), mask = is_symmetric ? 0 : 255;
      for (uint32 row = 0; row < BOOSTING_TILE; ++row) {
        const bool moves = test.sends_right(codes[row]) & ((places[row] & mask) == own);
        rights[row] = uint8(rights[row] | -moves);
      }
    }
    for (uint32 row = 0; row < BOOSTING_TILE; ++row)
      places[row] = uint8(2 * places[row] - rights[row]);
  }
}
