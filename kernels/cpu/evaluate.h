// Sends rows down trees on the CPU, pooling their leaves as it goes.
#pragma once

#include "../common/node.h"
#include "../common/view.h"
#include "parallel.h"

// Adds to sums, (n_samples, n_cells, n_classes). With folds, a sample meets only its fold's trees.
void evaluate_trees(const Forest& forest, const View& view, Pooling pooling, const uint32* folds,
                    uint64* sums, Workers& workers);
