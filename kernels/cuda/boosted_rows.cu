// The kernels of boosting in which a thread owns a row: gradients and predictions.
// Asking for four blocks a multiprocessor keeps the compiler from spilling registers to fit six.
#include "boosting.cuh"

// Adds the trees of the round before to the margins, and finds this round's gradients. A thread
// owns a row of one fold, and the grid is (rows, folds, models).
extern "C" __global__ void __launch_bounds__(BOOSTING_THREADS, 4)
    begin_round(const __grid_constant__ BoostedModels models, uint32 round) {
  const Boosting& job = models.jobs[blockIdx.z];
  const BoostingSpace& space = models.spaces[blockIdx.z];
  if (round > job.trees.n_rounds) return;
  const int64 row = int64(blockIdx.x) * BOOSTING_THREADS + threadIdx.x;
  const uint32 n_outputs = job.trees.n_outputs, fold = space.first_tree / n_outputs + blockIdx.y;
  int32* margins = job.margins_of(fold, 0) + row;
  int32 top = -(1 << 30);
  for (uint32 output = 0; output < n_outputs; ++output) {
    int32& margin = margins[output * job.stride];
    if (round) {
      auto code = [&](uint32 feature) { return __ldg(job.column(fold, feature) + row); };
      margin = moved(margin, job.trees.leaf_value(job.trees.start(round - 1, fold, output), code));
    }
    top = larger(top, margin);
  }
  const bool is_held_out = job.folds[row] == fold;
  if (round && round % LOSS_INTERVAL == 0) {
    const uint64 loss = wide_warp_sum(is_held_out ? row_loss(job, fold, row) : 0);
    if (lane_index() == 0 && loss) atomicAdd(&job.losses[round / LOSS_INTERVAL - 1], loss);
  }
  if (round == job.trees.n_rounds) return;
  const float weight = is_held_out ? 0.0f : job.weights[row];
  with_loss(job, [&](auto loss, auto softmax) {
    float total = 0;
    for (uint32 output = 0; softmax.value && output < n_outputs; ++output) {
      total += margin_power(margins[output * job.stride] - top);
    }
    for (uint32 output = 0; output < n_outputs; ++output) {
      const int32 margin = margins[output * job.stride];
      float share = 0,
            target = job.targets[(loss.value == LOG_LOSS ? 0 : output * job.stride) + row];
      if (softmax.value) {
        share = margin_power(margin - top) / total;
        target = target == float(output) ? 1.0f : 0.0f;
      }
      const uint32 draw = draw_32(job.tree_key(round, fold, output), job.first_row + uint32(row));
      space.gradients[(int64(blockIdx.y) * n_outputs + output) * job.stride + row] =
          row_gradient<decltype(loss)::value, decltype(softmax)::value>(job, margin, share, target,
                                                                        weight, draw);
    }
  });
}

// A thread sums one row's leaves over some rounds. The grid is (rows, stretches of rounds).
extern "C" __global__ void __launch_bounds__(BOOSTING_THREADS, 4)
    sum_margins(const MarginSums job, uint32 stretch) {
  const int64 row = int64(blockIdx.x) * BOOSTING_THREADS + threadIdx.x;
  if (row >= job.n_samples) return;
  const BoostedTrees& trees = job.trees;
  const uint8* codes = job.codes + row * job.sample_stride;
  auto code = [&](uint32 feature) { return __ldg(codes + __ldg(job.feature_offsets + feature)); };
  const uint32 first_fold = job.folds ? job.folds[row] : 0;
  const uint32 end_fold = job.folds ? first_fold + 1 : trees.n_folds;
  const uint32 end_round = smaller((blockIdx.y + 1) * stretch, trees.n_rounds);
  for (uint32 output = 0; output < trees.n_outputs; ++output) {
    int64 sum = 0;
    for (uint32 fold = first_fold; fold < end_fold; ++fold) {
      for (uint32 round = blockIdx.y * stretch; round < end_round; ++round) {
        sum += trees.leaf_value(trees.start(round, fold, output), code);
      }
    }
    atomicAdd(reinterpret_cast<uint64*>(job.sums) + row * trees.n_outputs + output, uint64(sum));
  }
}
