// Grows a forest on the CPU, one tree a thread.
#pragma once

#include <vector>

#include "../../common/candidates.h"
#include "../../common/sampling.h"
#include "../parallel.h"

struct GrownTree {
  std::vector<Node> nodes;
  std::vector<uint32> entries;
};

// Sizes at which the method changes. They never change a tree, and tests move them to prove it.
struct MethodSizes {
  uint32 direct_rows;  // up to here, best thresholds are found without a histogram
  int64 cached_bytes;  // a table's node is read by row once its rows fit in this, else by feature
  bool may_copy;       // whether there is memory for a copy of a table, stored by feature
};

std::vector<GrownTree> grow_trees(const View& view, const TrainingSet& training,
                                  const TreeSpec& spec, const std::vector<Job>& jobs,
                                  MethodSizes sizes, Workers& workers);

// Sets a bit for each sample that a tree draws, in (n_samples, words for all jobs).
void mark_in_bag(const View& view, const TrainingSet& training, const TreeSpec& spec,
                 const std::vector<Job>& jobs, uint32* in_bag, Workers& workers);
