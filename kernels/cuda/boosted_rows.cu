// The kernels of boosting that pass over the rows: gradients, histograms and predictions.
#include "boosting.cuh"

// Adds the trees of the round before to the margins, and finds this round's gradients. A thread
// owns a row of one fold, and the grid is (rows, folds).
extern "C" __global__ void __launch_bounds__(BOOSTING_THREADS)
    begin_round(const Boosting job, const BoostingSpace space, uint32 round) {
  const int64 row = int64(blockIdx.x) * BOOSTING_THREADS + threadIdx.x;
  const uint32 fold = blockIdx.y, n_outputs = job.trees.n_outputs;
  int32* margins = job.margins_of(fold, 0) + row;
  int32 top = -(1 << 30);
  for (uint32 output = 0; output < n_outputs; ++output) {
    int32& margin = margins[output * job.stride];
    if (round) {
      auto code = [&](uint32 feature) { return __ldg(job.columns + feature * job.stride + row); };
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
      const uint32 draw = draw_32(job.tree_key(round, fold, output), uint32(row));
      space.gradients[(int64(fold) * n_outputs + output) * job.stride + row] =
          row_gradient<decltype(loss)::value, decltype(softmax)::value>(job, margin, share, target,
                                                                        weight, draw);
    }
  });
}

constexpr uint32 MAX_BLOCK_SLOTS = 16;
// Near the root, lanes would queue for few bins. So they share copies, up to this many histograms.
constexpr uint32 MIN_BLOCK_HISTOGRAMS = 8;

// Moves rows down one level, and sums the smaller siblings' histograms in shared memory. A thread
// reads four rows at a time. The grid is (trees times groups of slots, chunks of rows).
extern "C" __global__ void __launch_bounds__(BOOSTING_THREADS)
    build_histograms(const Boosting job, const BoostingSpace space, uint32 round, uint32 level,
                     uint32 block_slots, int64 chunk_rows, uint32 first_chunk) {
  __shared__ Slot slots[MAX_BLOCK_SLOTS];
  __shared__ uint32 tests[1 << (MAX_BOOSTED_DEPTH - 2)];
  __shared__ uint8 smaller_sides[1 << (MAX_BOOSTED_DEPTH - 2)];
  DYNAMIC_SHARED(memory);
  const BoostedTree tree(job, space, round, blockIdx.x % space.n_trees);
  const uint32 first_slot = blockIdx.x / space.n_trees * block_slots;
  const uint32 n_slots = smaller(block_slots, job.n_slots - first_slot),
               n_pairs = count_pairs(level);
  const uint32 n_copies = larger(MIN_BLOCK_HISTOGRAMS / n_pairs, 1u);
  const uint32 slot_words = n_pairs * N_BINS * n_copies, n_words = n_slots * slot_words;
  uint32* curvatures = reinterpret_cast<uint32*>(memory);  // by slot, pair, bin and copy
  uint32* slopes = curvatures + n_words;
  for (uint32 index = threadIdx.x; index < 2 * n_words; index += BOOSTING_THREADS)
    curvatures[index] = 0;
  if (threadIdx.x < n_slots)
    slots[threadIdx.x] = Slot::of(job, tree.round_key, first_slot + threadIdx.x);
  if (level && threadIdx.x < n_pairs) {
    tests[threadIdx.x] = job.trees.tests[tree.start + n_pairs + threadIdx.x];
    smaller_sides[threadIdx.x] = uint8(tree.smaller_side(n_pairs + threadIdx.x));
  }
  __syncthreads();

  const int64 offset = tree.number * job.stride, half = space.n_trees * job.stride;
  const int64 begin = (first_chunk + blockIdx.y) * chunk_rows;
  const int64 end = smaller(begin + chunk_rows, job.stride);
  for (int64 row = begin + 4 * threadIdx.x; row < end; row += 4 * BOOSTING_THREADS) {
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
        const uint32 side =
            test.sends_right(__ldg(job.columns + test.feature() * job.stride + row + index));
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

  for (uint32 entry = threadIdx.x; entry < n_slots * n_pairs * N_BINS; entry += BOOSTING_THREADS) {
    uint32 curvature = 0, slope = 0;
    for (uint32 copy = 0; copy < n_copies; ++copy) {
      curvature += curvatures[entry * n_copies + copy], slope += slopes[entry * n_copies + copy];
    }
    const uint32 slot = first_slot + entry / (n_pairs * N_BINS), pair = entry / N_BINS % n_pairs;
    Gradient* sum = tree.built + (int64(pair) * job.n_slots + slot) * N_BINS + entry % N_BINS;
    if (curvature | slope)
      atomicAdd(reinterpret_cast<uint64*>(sum), uint64(slope) << 32 | curvature);
  }
}

// A thread sums one row's leaves over some rounds. The grid is (rows, stretches of rounds).
// Asking for four blocks a multiprocessor keeps CUDA 12 from spilling registers to fit six.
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
