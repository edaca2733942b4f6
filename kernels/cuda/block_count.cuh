// Counts a run of rows into histograms, with a whole block: one candidate for each of its warps.
// All threads stage a tile of rows together, then each warp counts its own candidate's values.
#pragma once

#include "gather.cuh"
#include "sweep.cuh"

// Targets double the histograms, and too few blocks of 16 warps would fit on a multiprocessor.
constexpr uint32 CLASS_BLOCK_WARPS = 16, TARGET_BLOCK_WARPS = 8, TILE_ROWS = 256;
constexpr uint32 MOST_BLOCK_WARPS = HAS_TARGETS ? TARGET_BLOCK_WARPS : CLASS_BLOCK_WARPS;

// Two tiles in turn, so that one barrier a tile is enough.
struct BlockCounts {
  Histogram histograms[MOST_BLOCK_WARPS];
  Histogram sums[HAS_TARGETS ? MOST_BLOCK_WARPS : 1];
  StagedValues<TILE_ROWS> staged[2][MOST_BLOCK_WARPS];
  uint16 labels[2][TILE_ROWS], steps[2][HAS_TARGETS ? TILE_ROWS : 1];
};

// Warp w counts candidate first + w, if w < n_candidates. It calls absorb(label, histogram) after
// each class, which must leave the histogram clear. That is the first pass; every pass also leaves
// one target's steps in shared.sums[w]. Every thread of the block must call this.
template <class Absorb>
PORTABLE void count_rows(const Growth& growth, BlockCounts& shared, const Row* rows, uint32 n_rows,
                         const Candidates& candidates, uint32 first, uint32 n_candidates,
                         StepReader step_reader, Absorb absorb) {
  const uint32 lane = lane_index(), warp = warp_index();
  const Seat seat = {threadIdx.x % n_candidates, threadIdx.x / n_candidates,
                     blockDim.x / n_candidates};
  const Reader reader(growth.view, candidates[first + seat.candidate]);
  Histogram& histogram = shared.histograms[warp];
  uint32 label = rows[0].label();
  const bool first_pass = !HAS_TARGETS || step_reader.target == 0;
  histogram.clear();
  if (HAS_TARGETS) shared.sums[warp].clear();
  if (!first_pass) __syncthreads();  // the last pass's tiles may still be in use
  auto end_class = [&] {
    __syncwarp();
    absorb(label, histogram);
    __syncwarp();
  };

  for (uint32 begin = 0, turn = 0; begin < n_rows; begin += TILE_ROWS, turn ^= 1) {
    const uint32 size = smaller(TILE_ROWS, n_rows - begin);
    uint16* labels = shared.labels[turn];
    for (uint32 row = threadIdx.x; row < size; row += blockDim.x) {
      labels[row] = uint16(rows[begin + row].label());
      if (HAS_TARGETS) {
        shared.steps[turn][row] = uint16(step_reader.read(growth.spec, rows[begin + row]));
      }
    }
    if (seat.first_row < seat.row_step) {
      stage<TILE_ROWS / WARP>(reader, growth.spec.shape != AXIS, rows + begin, size, seat,
                              shared.staged[turn][seat.candidate].bytes);
    }
    __syncthreads();
    if (warp >= n_candidates) continue;

    const StagedValues<TILE_ROWS>& staged = shared.staged[turn][warp];
    for (uint32 row = lane; HAS_TARGETS && row < size; row += WARP) {
      atomicAdd(&shared.sums[warp].counts[staged.bytes[row]], uint32(shared.steps[turn][row]));
    }
    if (!first_pass) continue;
    if (size == TILE_ROWS && labels[TILE_ROWS - 1] == label) {
#pragma unroll
      for (uint32 part = 0; part < TILE_ROWS / WARP; ++part) {
        const uint32 word = staged.words[part / 4 * WARP + lane];
        atomicAdd(&histogram.counts[word >> part % 4 * 8 & 255], 1u);
      }
      continue;
    }
    for (uint32 row = lane; row - lane < size; row += WARP) {
      const uint32 own_label = row < size ? labels[row] : 0;
      while (true) {
        if (row < size && own_label == label) atomicAdd(&histogram.counts[staged.bytes[row]], 1u);
        const uint32 later = ballot(own_label > label);
        if (!later) break;
        end_class();
        label = from_lane(own_label, first_lane(later));
      }
    }
  }
  if (warp < n_candidates && first_pass) end_class();
  __syncwarp();
}
