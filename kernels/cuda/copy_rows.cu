// copy_rows: a fold's rows or windows as a float matrix, for a learner that cannot read a view.
// Owns:   a warp owns a row. Rows are spread evenly over the fold, and come out sorted by class.
// Writes: X, float32 (job.n_rows, n_features); y, int32 (job.n_rows).
#include "../common/sampling.h"
#include "warp.cuh"

extern "C" __global__ void copy_rows(const View view, const TrainingSet training, const Job job,
                                     uint32 n_features, uint32 n_classes, float* X, int32* y) {
  const uint32 row = blockIdx.x * (blockDim.x / WARP) + warp_index();
  if (row >= job.n_rows) return;
  const RowSampler sampler(training, n_classes, view, job);
  const auto place = sampler.locate(sampler.slot(row, false), view);
  const uint8* codes = view.codes + place.sample * view.sample_stride + place.window_offset;
  for (uint32 feature = lane_index(); feature < n_features; feature += WARP) {
    X[uint64(row) * n_features + feature] = codes[view.feature_offsets[feature]];
  }
  if (lane_index() == 0) y[row] = int32(place.label);
}
