// From leaf counts to maps of credit. Every float has one owner, so no sum needs an atomic.
#include "../common/fern_credits.h"
#include "fern.cuh"
#include "warp.cuh"

constexpr uint32 MAPPING_THREADS = 256;

// Fills `tables`, (n_samples, n_codes, n_outputs), with each leaf's credit.
// A thread owns one output of one cell of one fern. The grid is (those, samples).
extern "C" __global__ void __launch_bounds__(MAPPING_THREADS, 2)
    tabulate_leaves(const FernCrediting job, float* tables) {
  const LeafCounting& counting = job.counting;
  const int64 index = int64(blockIdx.x) * MAPPING_THREADS + threadIdx.x;
  const int64 first = index / job.n_outputs << counting.depth;
  const int64 n_codes = job.first_code(counting.n_ferns, 0);
  if (first >= n_codes) return;
  const uint32 sample = blockIdx.y, n_leaves = 1u << counting.depth;
  const int64 start = first * job.n_outputs + index % job.n_outputs;
  const uint8* codes = counting.items<const uint8>(sample, 0) + first;
  const int16* weights = job.weights + sample * job.weights_stride + start;
  auto read = [&](uint32 leaf) {
    const ColumnScale scale = job.scales ? job.scales[first + leaf] : ColumnScale{0, 0};
    return CountedLeaf::of(codes[leaf], scale, job.scales);
  };
  int32 total_excess = 0, lost = 0;
  for (uint32 leaf = 0; leaf < n_leaves; ++leaf) {
    const CountedLeaf counted = read(leaf);
    total_excess += counted.excess, lost += counted.lost * weights[leaf * job.n_outputs];
  }
  float* table = tables + sample * n_codes * job.n_outputs + start;
  for (uint32 leaf = 0; leaf < n_leaves; ++leaf) {
    LeafCredit::of(read(leaf), total_excess)
        .write(float(weights[leaf * job.n_outputs]), float(lost), table[leaf * job.n_outputs]);
  }
}

struct alignas(16) OutputGroup {
  float items[OUTPUT_GROUP];
};

// A thread owns a group of outputs of one window, in one channel, and goes through that channel's
// ferns. The grid is (blocks of those for each channel in turn, samples). Shared memory holds a
// word for each cell.
extern "C" __global__ void __launch_bounds__(MAPPING_THREADS, 2)
    map_windows(const FernCrediting job, const float* tables) {
  DYNAMIC_SHARED(memory);
  uint32* totals = reinterpret_cast<uint32*>(memory);
  const LeafCounting& counting = job.counting;
  const uint32 sample = blockIdx.y, channel_blocks = gridDim.x / job.n_channels;
  const uint32 channel = blockIdx.x / channel_blocks, n_groups = job.n_outputs / OUTPUT_GROUP;
  const int32 first_fern = job.channel_starts[channel], end_fern = job.channel_starts[channel + 1];
  if (first_fern == end_fern) return;
  const FernWindows windows(counting, sample);
  if (threadIdx.x < counting.n_cells()) totals[threadIdx.x] = 0;
  __syncthreads();
  for (uint32 index = threadIdx.x; index < windows.size(); index += MAPPING_THREADS) {
    const FernWindow window = windows.distinct_at(counting, index);
#pragma unroll
    for (uint32 corner = 0; corner < 4; ++corner) {
      const uint32 weight = window.weights[corner];
      if (weight) atomicAdd(totals + WindowCells::cell(counting, window, corner), weight);
    }
  }
  __syncthreads();

  const uint32 index = blockIdx.x % channel_blocks * MAPPING_THREADS + threadIdx.x;
  if (index / n_groups >= windows.size()) return;
  const FernWindow window = windows.distinct_at(counting, index / n_groups);
  if (!window.weights[0]) return;
  const WindowCells cells = WindowCells::of(counting, window, totals);
  const int16* values = counting.planes + sample * counting.sample_stride + window.offset;
  const OutputGroup* table = reinterpret_cast<const OutputGroup*>(tables) + index % n_groups +
                             sample * job.first_code(counting.n_ferns, 0) * n_groups;
  OutputGroup* target = reinterpret_cast<OutputGroup*>(job.map(sample, channel)) +
                        int64(counting.window_index(window.offset)) * n_groups + index % n_groups;
  OutputGroup total = *target;
  for (int32 first = first_fern; first < end_fern; first += FERN_BATCH) {
    OutputGroup sums[4] = {};
    for (int32 place = first; place < smaller(first + int32(FERN_BATCH), end_fern); ++place) {
      const uint32 fern = job.order[place], leaf = Fern<4>(counting, fern).leaf(values);
#pragma unroll
      for (uint32 corner = 0; corner < 4; ++corner) {
        if (!window.weights[corner]) continue;
        const OutputGroup own =
            table[(job.first_code(fern, cells.cells[corner]) + leaf) * n_groups];
        for (uint32 lane = 0; lane < OUTPUT_GROUP; ++lane)
          sums[corner].items[lane] += own.items[lane];
      }
    }
#pragma unroll
    for (uint32 corner = 0; corner < 4; ++corner) {
      for (uint32 lane = 0; lane < OUTPUT_GROUP; ++lane) {
        total.items[lane] += sums[corner].items[lane] * cells.parts[corner];
      }
    }
  }
  *target = total;
}

// A thread owns one lane of one line.
extern "C" __global__ void __launch_bounds__(MAPPING_THREADS, 2) spread_lines(const Spreading job) {
  const int64 index = int64(blockIdx.x) * MAPPING_THREADS + threadIdx.x;
  if (index < job.n_lines * job.n_lanes) job.spread<1>(index / job.n_lanes, index % job.n_lanes);
}
