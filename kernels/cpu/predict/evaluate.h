// Sends rows down trees on the CPU, pooling their leaves as it goes.
#pragma once

#include "../../common/combining.h"
#include "../../common/evaluation.h"
#include "../parallel.h"

// Each fills an array of zeros, of shape (n_samples, n_cells) and then classes, targets or trees.
void sum_classes(const Evaluation& evaluation, uint64* sums, Workers& workers);
void sum_targets(const Evaluation& evaluation, Moments* moments, Workers& workers);
void find_leaves(const Evaluation& evaluation, uint32* leaves, Workers& workers);
