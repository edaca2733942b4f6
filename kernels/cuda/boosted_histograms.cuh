// Sums the gradients of a level's smaller siblings by bin, in shared memory.
#pragma once

#include "boosting.cuh"

constexpr uint32 MAX_BLOCK_SLOTS = 16;
// Near the root, lanes would queue for few bins. So they share copies, up to this many histograms.
constexpr uint32 MIN_BLOCK_HISTOGRAMS = 8;

// One block moves the rows from `begin` to `end` down one level, and adds them to the histograms of
// up to `block_slots` slots. A thread reads four rows at a time. `memory` has 8 bytes for each bin.
template <bool HAS_ALL_ROWS>
PORTABLE void add_rows_to_histograms(const Boosting& job, const BoostingSpace& space,
                                     const BoostedTree& tree, uint32 level, uint32 first_slot,
                                     uint32 block_slots, int64 begin, int64 end, uint4* memory) {
  __shared__ Slot slots[MAX_BLOCK_SLOTS];  // each with its column in place of its feature
  __shared__ uint32 tests[1 << (MAX_BOOSTED_DEPTH - 2)];
  __shared__ uint32 tested_columns[1 << (MAX_BOOSTED_DEPTH - 2)];
  __shared__ uint8 smaller_sides[1 << (MAX_BOOSTED_DEPTH - 2)];
  const uint32 n_slots = smaller(block_slots, job.n_slots - first_slot);
  const uint32 n_pairs = count_pairs(level);
  const uint32 n_copies = larger(MIN_BLOCK_HISTOGRAMS / n_pairs, 1u);
  const uint32 slot_words = n_pairs * N_BINS * n_copies, n_words = n_slots * slot_words;
  uint32* curvatures = reinterpret_cast<uint32*>(memory);  // by slot, pair, bin and copy
  uint32* slopes = curvatures + n_words;
  for (uint32 index = threadIdx.x; index < 2 * n_words; index += blockDim.x) curvatures[index] = 0;
  if (threadIdx.x < n_slots) {
    const Slot slot = Slot::of(job, tree.round_key, first_slot + threadIdx.x);
    slots[threadIdx.x] = {job.column_number(tree.fold, slot.feature), slot.shift};
  }
  if (level && threadIdx.x < n_pairs) {
    const BoostedTest test = {job.trees.tests[tree.start + n_pairs + threadIdx.x]};
    tests[threadIdx.x] = test.bits;
    tested_columns[threadIdx.x] = job.column_number(tree.fold, test.feature());
    smaller_sides[threadIdx.x] = uint8(tree.smaller_side(n_pairs + threadIdx.x));
  }
  __syncthreads();

  const int64 offset = tree.number * job.stride, half = space.n_trees * job.stride;
  for (int64 row = begin + 4 * threadIdx.x; row < end; row += 4 * blockDim.x) {
    const uint8* earlier = space.places + (level + 1) % 2 * half + offset + row;
    const uint32 parents = level > 1 ? *reinterpret_cast<const uint32*>(earlier) : 0;
    uint32 places = 0, starts[4];
    Gradient gradients[4];
    bool any_counts = false;
#pragma unroll
    for (uint32 index = 0; index < 4; ++index) {
      const uint32 parent = parents >> 8 * index & 255;
      bool is_built = true;
      if (level) {
        const BoostedTest test = {tests[parent]};
        const uint32 side = test.sends_right(
            __ldg(job.columns + tested_columns[parent] * job.stride + row + index));
        places |= (2 * parent + side) << 8 * index;
        is_built = side == smaller_sides[parent];
      }
      gradients[index] = is_built ? space.gradients[offset + row + index] : Gradient{};
      any_counts |= !gradients[index].is_zero();
      starts[index] = parent * N_BINS * n_copies + threadIdx.x % n_copies;
    }
    if (level && first_slot == 0) {
      *reinterpret_cast<uint32*>(space.places + level % 2 * half + offset + row) = places;
    }
    if (!any_counts) continue;
#pragma unroll 2
    for (uint32 number = 0; number < n_slots; ++number) {
      const Slot slot = slots[number];
      const uint32 codes =
          __ldg(reinterpret_cast<const uint32*>(job.columns + slot.feature * job.stride + row));
#pragma unroll
      for (uint32 index = 0; index < 4; ++index) {
        if (gradients[index].is_zero()) continue;
        const uint32 word =
            number * slot_words + starts[index] + slot.bin(uint8(codes >> 8 * index)) * n_copies;
        atomicAdd(curvatures + word, gradients[index].curvature);
        atomicAdd(slopes + word, uint32(gradients[index].slope));
      }
    }
  }
  __syncthreads();

  for (uint32 entry = threadIdx.x; entry < n_slots * n_pairs * N_BINS; entry += blockDim.x) {
    uint32 curvature = 0, slope = 0;
    for (uint32 copy = 0; copy < n_copies; ++copy) {
      curvature += curvatures[entry * n_copies + copy], slope += slopes[entry * n_copies + copy];
    }
    const uint32 slot = first_slot + entry / (n_pairs * N_BINS), pair = entry / N_BINS % n_pairs;
    Gradient* sum = &tree.built_bin(pair, slot, entry % N_BINS);
    if constexpr (HAS_ALL_ROWS) {
      *sum = {curvature, int32(slope)};
    } else if (curvature | slope) {
      atomicAdd(reinterpret_cast<uint64*>(sum), uint64(slope) << 32 | curvature);
    }
  }
}
