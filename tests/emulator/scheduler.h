// Runs a grid one block at a time, with a fiber for each thread.
#pragma once

#include <cstddef>
#include <functional>

using Word = unsigned long long;

struct Dimensions {
  unsigned x, y, z;
};
extern Dimensions threadIdx, blockIdx, blockDim, gridDim;

struct Launch {
  Dimensions grid, block;
  size_t n_arguments;
  const void* const* arguments;
  const size_t* sizes;
  Word seed;  // of the order of blocks, warps and lanes
};

struct Site {
  const char* file;
  int line;
};

// Returns null, or what went wrong.
const char* run_grid(const Launch& launch, const std::function<void()>& kernel);

void meet_block(Site site);

// Waits for all 32 lanes, and returns the words that they brought.
const Word* meet_warp(Site site, unsigned mask, Word word);
