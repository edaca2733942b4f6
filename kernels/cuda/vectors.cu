// What happens to class vectors between levels, without leaving the device. A thread owns a vector.
#include "../common/combining.h"
#include "../common/vectors.h"
#include "warp.cuh"

PORTABLE uint64 thread_number() {
  return uint64(blockIdx.x) * blockDim.x + threadIdx.x;
}

// From sums, (n_samples, n_cells, n_classes), to some columns of a level's input.
extern "C" __global__ void encode_vectors(const uint64* sums, uint32 n_samples, uint32 n_cells,
                                          uint32 n_classes, uint8* codes, int64 codes_stride) {
  const uint64 vector = thread_number(), sample = vector / n_cells;
  if (sample >= n_samples) return;
  sums += vector * n_classes;
  codes += sample * codes_stride + (vector - sample * n_cells) * n_classes;
  const uint64 total = vector_total(sums, n_classes);
  for (uint32 label = 0; label < n_classes; ++label) codes[label] = share_code(sums[label], total);
}

extern "C" __global__ void add_votes(const uint64* sums, uint32 n_samples, uint32 n_classes,
                                     uint64* votes) {
  if (thread_number() >= n_samples) return;
  sums += thread_number() * n_classes;
  votes += thread_number() * n_classes;
  const uint64 total = vector_total(sums, n_classes);
  for (uint32 label = 0; label < n_classes; ++label) votes[label] += share_vote(sums[label], total);
}

extern "C" __global__ void exponentiate_vectors(uint64* sums, uint32 n_samples, uint32 n_classes) {
  if (thread_number() < n_samples) exponentiate(sums + thread_number() * n_classes, n_classes);
}

extern "C" __global__ void tally_errors(const uint64* sums, const uint16* labels,
                                        const uint64* weights, uint32 n_samples, uint32 n_classes,
                                        uint64* tally) {
  const uint64 sample = thread_number();
  uint64 error = 0;
  if (sample < n_samples) {
    error = weighted_error(sums + sample * n_classes, n_classes, labels[sample],
                           weights ? weights[sample] : MEAN_WEIGHT);
  }
  error = wide_warp_sum(error);
  if (lane_index() == 0) atomicAdd(tally, error);
}
