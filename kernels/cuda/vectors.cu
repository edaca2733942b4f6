// What happens to class vectors between levels, without leaving the device. A thread owns a vector.
#include "../common/combining.h"
#include "../common/vectors.h"
#include "warp.cuh"

PORTABLE uint64 thread_number() {
  return uint64(blockIdx.x) * blockDim.x + threadIdx.x;
}

// From sums, (n_samples, n_cells, n_classes), to some columns of a level's input.
extern "C" __global__ void encode_vectors(const uint64* sums, uint64 n_vectors, uint32 n_classes,
                                          uint8* codes, uint32 n_cells, int64 codes_stride) {
  const uint64 vector = thread_number(), sample = vector / n_cells;
  if (vector >= n_vectors) return;
  sums += vector * n_classes;
  codes += sample * codes_stride + (vector - sample * n_cells) * n_classes;
  const uint64 total = vector_total(sums, n_classes);
  for (uint32 label = 0; label < n_classes; ++label) codes[label] = share_code(sums[label], total);
}

// The sums of several members of a level, each (n_samples, n_classes), so that one launch reads
// all.
constexpr uint32 MEMBERS_AT_ONCE = 8;

struct MemberSums {
  const uint64* sums[MEMBERS_AT_ONCE];  // null past the last
  uint32 weights[MEMBERS_AT_ONCE];      // in a vote

  template <class Visit>
  PORTABLE void for_each(Visit visit) const {
#pragma unroll
    for (uint32 member = 0; member < MEMBERS_AT_ONCE; ++member) {
      if (sums[member]) visit(member, sums[member]);
    }
  }
};

extern "C" __global__ void add_votes(const MemberSums members, uint32 n_samples, uint32 n_classes,
                                     uint64* votes, uint32 floor) {
  if (thread_number() >= n_samples) return;
  const uint64 start = thread_number() * n_classes;
  members.for_each([&](uint32 member, const uint64* sums) {
    const uint64 total = vector_total(sums + start, n_classes);
    for (uint64 index = start; index < start + n_classes; ++index) {
      votes[index] += weighted_vote(sums[index], total, members.weights[member], floor);
    }
  });
}

extern "C" __global__ void normalize_vectors(const uint64* sums, uint64 n_vectors, uint32 n_classes,
                                             double* probabilities) {
  if (thread_number() >= n_vectors) return;
  sums += thread_number() * n_classes;
  probabilities += thread_number() * n_classes;
  const double total = double(vector_total(sums, n_classes));
  for (uint32 label = 0; label < n_classes; ++label) probabilities[label] = sums[label] / total;
}

// The first of equals wins, as in NumPy's argmax.
extern "C" __global__ void find_top_classes(const uint64* sums, uint64 n_vectors, uint32 n_classes,
                                            uint16* labels) {
  if (thread_number() >= n_vectors) return;
  sums += thread_number() * n_classes;
  uint32 top = 0;
  for (uint32 label = 1; label < n_classes; ++label) top = sums[label] > sums[top] ? label : top;
  labels[thread_number()] = uint16(top);
}

extern "C" __global__ void exponentiate_vectors(uint64* sums, uint64 n_vectors, uint32 n_classes) {
  if (thread_number() < n_vectors) exponentiate(sums + thread_number() * n_classes, n_classes);
}

// Adds to a tally for each member.
extern "C" __global__ void tally_errors(const MemberSums members, uint32 n_samples,
                                        uint32 n_classes, const uint16* labels,
                                        const uint64* weights, uint64* tallies) {
  const uint64 sample = thread_number();
  members.for_each([&](uint32 member, const uint64* sums) {
    uint64 error = 0;
    if (sample < n_samples) {
      error = weighted_error(sums + sample * n_classes, n_classes, labels[sample],
                             weights ? weights[sample] : MEAN_WEIGHT);
    }
    error = wide_warp_sum(error);
    if (lane_index() == 0) atomicAdd(&tallies[member], error);
  });
}
