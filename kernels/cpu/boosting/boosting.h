// The CPU's kernels for boosted trees.
#pragma once

#include "../../common/boosting.h"
#include "../parallel.h"
#include "tile_leaves.h"

// A Gradient as one word, which a single addition updates. Curvatures never carry into slopes.
using PackedGradient = uint64 __attribute__((may_alias));

// A node's test, on the bins of a round.
struct BinTest {
  static constexpr uint32 ALL_BINS = ~0u;  // go left in a node that is not split

  uint32 slot, left_bins;  // the second is a mask
};

// With peers, a thread takes at most so many rows at a time. Their bins then stay in its cache.
constexpr int64 MAX_RUN_ROWS = 1 << 16;

// A model whose rows are split among peers.
struct PeerModel {
  Boosting job;
  uint32 n_folds, n_outputs;  // whose trees grow in step. They must be the same on all peers
  const uint8* has_code;      // (n_columns, 256): 1 if any peer's rows have that code, else 0
};

// Replaces words by their sums over all peers. The calling thread runs it, and it may throw.
using AllReduce = std::function<void(uint64*, size_t)>;

// Grows the job's rounds in those folds, and adds them to its margins. A thread gets at least
// `min_thread_codes`.
void boost(const Boosting& job, const std::vector<uint32>& folds, int64 min_thread_codes,
           Workers& workers);

// Does the same for several models, on this peer's rows. Their losses are of those rows alone.
void boost_with_peers(const std::vector<PeerModel>& models, const AllReduce& all_reduce,
                      int64 min_thread_codes, uint32 n_threads);

void sum_margins(const MarginSums& job, Workers& workers);
