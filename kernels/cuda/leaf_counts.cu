// A block counts one sample's leaves in 32 ferns. A lane owns a fern, and warps share the windows.
// So a warp's loads fall within one window, and each lane's tallies lie in a bank of their own.
#include "fern.cuh"
#include "warp.cuh"

constexpr uint32 COUNTING_THREADS = 256;

// With few ferns, a warp takes two or four windows at a time.
PORTABLE uint32 ferns_at_once(const LeafCounting& job) {
  return job.n_ferns <= 8 ? 8 : job.n_ferns <= 16 ? 16 : WARP;
}

template <uint32 MAX_TAPS>
PORTABLE void tally_leaves(const LeafCounting& job, uint32 sample, const Fern<MAX_TAPS> fern,
                           FernWindow* staged, uint32* tallies) {
  const int16* planes = job.planes + sample * job.sample_stride;
  const uint32 cell_stride = WARP << job.depth;
  const FernWindows positions(job, sample);
  for (uint32 first = 0; first < positions.size(); first += COUNTING_THREADS) {
    const uint32 n_staged = smaller(COUNTING_THREADS, positions.size() - first);
    if (threadIdx.x < n_staged) staged[threadIdx.x] = positions.at(job, first + threadIdx.x);
    __syncthreads();
    const uint32 group = ferns_at_once(job);
    for (uint32 index = threadIdx.x / group; index < n_staged; index += COUNTING_THREADS / group) {
      const FernWindow position = staged[index];
      if (!position.weights[0]) continue;
      const uint32 leaf = fern.leaf(planes + position.offset);
      uint32* tally = tallies + position.first_cell * cell_stride + leaf * WARP;
#pragma unroll
      for (uint32 corner = 0; corner < 4; ++corner) {
        const uint32 cell = corner / 2 * job.cells_across + corner % 2;
        const uint32 weight = position.weights[corner];
        if (weight) atomicAdd(tally + cell * cell_stride, weight);
      }
    }
    __syncthreads();
  }
}

// The grid is (samples, groups of ferns). Shared memory holds a word for each code of the group.
extern "C" __global__ void __launch_bounds__(COUNTING_THREADS, 2)
    count_leaves(const LeafCounting job) {
  __shared__ FernWindow staged[COUNTING_THREADS];
  DYNAMIC_SHARED(memory);
  uint32* tallies = reinterpret_cast<uint32*>(memory);  // by cell, leaf and lane
  const uint32 slot = threadIdx.x % ferns_at_once(job);
  const uint32 sample = blockIdx.x, fern = blockIdx.y * WARP + slot;
  const uint32 n_cells = job.n_cells(), n_leaves = 1u << job.depth;
  for (uint32 index = threadIdx.x; index < n_cells * n_leaves * WARP; index += COUNTING_THREADS) {
    tallies[index] = 0;
  }
  tallies += slot;
  const uint32 tested = smaller(fern, job.n_ferns - 1);
  if (job.max_taps == 4) {
    tally_leaves(job, sample, Fern<4>(job, tested), staged, tallies);
  } else {
    tally_leaves(job, sample, Fern<2>(job, tested), staged, tallies);
  }
  if (fern >= job.n_ferns || slot != lane_index()) return;
  uint8* codes = job.items<uint8>(sample, fern);
  for (uint32 cell = warp_index(); cell < n_cells; cell += COUNTING_THREADS / WARP) {
    const uint32* counts = tallies + cell * n_leaves * WARP;
    uint32 total = 0;
    for (uint32 leaf = 0; leaf < n_leaves; ++leaf) total += counts[leaf * WARP];
    const float scale = count_scale(total);
    // A fern has at least 16 leaves, so its codes suit the widest store if its row is aligned.
    for (uint32 first = 0; first < n_leaves; first += 16) {
      uint32 words[4] = {};
#pragma unroll
      for (uint32 leaf = 0; leaf < 16; ++leaf) {
        words[leaf / 4] |= uint32(count_code(counts[(first + leaf) * WARP], scale)) << leaf % 4 * 8;
      }
      uint8* out = codes + cell * n_leaves + first;
      if (reinterpret_cast<uint64>(out) % sizeof(uint4) == 0) {
        *reinterpret_cast<uint4*>(out) = make_uint4(words[0], words[1], words[2], words[3]);
        continue;
      }
#pragma unroll
      for (uint32 leaf = 0; leaf < 16; ++leaf) out[leaf] = uint8(words[leaf / 4] >> leaf % 4 * 8);
    }
  }
}

// A warp owns one fern on one sample, and its lanes take neighbouring windows, so that they write
// side by side. The grid is (samples, groups of ferns).
extern "C" __global__ void __launch_bounds__(COUNTING_THREADS, 2)
    credit_windows(const LeafCounting job, int16* out) {
  const uint32 sample = blockIdx.x, number = blockIdx.y * (COUNTING_THREADS / WARP) + warp_index();
  if (number >= job.n_ferns) return;
  const Fern<4> fern(job, number);  // taps that a test lacks cancel
  const int16* planes = job.planes + sample * job.sample_stride;
  const int16* credits = job.items<const int16>(sample, number);
  out += (int64(sample) * job.n_ferns + number) * job.height * job.width;
  const FernWindows positions(job, sample);
  for (uint32 index = lane_index(); index < positions.size(); index += WARP) {
    const FernWindow position = positions.at(job, index);
    const uint16* own = position.weights;
    if (!own[0]) continue;
    out[job.window_index(position.offset)] =
        window_credit(job, credits, position.first_cell, {own[0], own[1], own[2], own[3]},
                      fern.leaf(planes + position.offset));
  }
}
