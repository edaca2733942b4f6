// The CPU's kernels for leaf counts and linear models.
#pragma once

#include "../../common/ferns.h"
#include "../../common/products.h"
#include "../parallel.h"

void count_leaves(const LeafCounting& job, Workers& workers);

// Fills `out`, (n_samples, n_ferns, height, width), with each window's window_credit.
void credit_windows(const LeafCounting& job, int16* out, Workers& workers);

// It uses the widest vectors that the processor has, up to `max_vector_bits`.
void multiply(const Product& product, uint32 max_vector_bits, Workers& workers);

// The dual of a ridge, for a block of samples. Arrays are (n_outputs, n_samples) but for the first.
struct DualBlock {
  const float* kernel;  // (n_samples, n_samples)
  const float* targets;
  const float* penalties;  // infinite where an output holds the sample out
  float* scores;
  float* duals;
  int64 n_samples, n_outputs;
  bool hinge;  // whether a score beyond its target of 1 or -1 costs nothing
};

// Improves the duals by coordinate descent, and keeps the scores in step with them.
void descend(const DualBlock& block, int n_sweeps, Workers& workers);
