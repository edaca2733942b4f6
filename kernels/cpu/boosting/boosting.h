// The CPU's kernels for boosted trees.
#pragma once

#include "../../common/boosting.h"
#include "../parallel.h"
#include "tile_leaves.h"

// Grows the job's rounds, and adds them to its margins. A thread gets at least `min_thread_codes`.
void boost(const Boosting& job, int64 min_thread_codes, Workers& workers);

void sum_margins(const MarginSums& job, Workers& workers);
