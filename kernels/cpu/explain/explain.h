// The CPU's kernels for explanations.
#pragma once

#include "../../common/fern_credits.h"
#include "../../common/shapley.h"
#include "../parallel.h"

// Its credits must be in C order.
void credit_forest(const ForestCrediting& job, Workers& workers);

// The credits of these two must have a row stride of 1.
void credit_boosted(const BoostedCrediting& job, Workers& workers);
void credit_paths(const PathCrediting& job, Workers& workers);

void credit_ferns(const FernCrediting& job, Workers& workers);
void spread_lines(const Spreading& job, Workers& workers);
