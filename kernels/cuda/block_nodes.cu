// split_in_blocks: splits nodes of up to 32,767 rows.
// Owns:   a block owns a node, and each of its warps one candidate of a round.
// Writes: the node, its rows into the other half, and its children onto the next queues.
// Why:    random thresholds go through the histogram too. Their range is only known after a pass,
//         and a second pass over the codes would cost more than the sweep.
#include "block_count.cuh"
#include "leaves.cuh"
#include "partition.cuh"

PORTABLE uint32 block_widest_range(const TreeSpec& spec, const Row* rows, uint32 n_rows) {
  __shared__ Extremes by_warp[MOST_BLOCK_WARPS];
  uint32 widest = 0;
  for (uint32 target = 0; target < spec.n_targets; ++target) {
    const Extremes own = Extremes::of(spec, target, rows, n_rows, warp_index() * WARP, blockDim.x);
    if (lane_index() == 0) by_warp[warp_index()] = own;
    __syncthreads();
    const Extremes all = by_warp[lane_index() % (blockDim.x / WARP)].across_warp();
    widest = larger(widest, all.high - all.low);
    __syncthreads();
  }
  return widest;
}

extern "C" __global__ void __launch_bounds__(MOST_BLOCK_WARPS* WARP, HAS_CLASSES ? 2 : 3)
    split_in_blocks(const Growth growth, const Queues next, const Task* tasks) {
  __shared__ BlockCounts counts;
  __shared__ Split splits[MOST_BLOCK_WARPS];
  __shared__ uint32 marks[NARROW_ROWS / WARP + 1], left_counts[MOST_BLOCK_WARPS];
  const uint32 lane = lane_index(), warp = warp_index(), n_warps = blockDim.x / WARP;
  const Task task = tasks[blockIdx.x];
  const TreeSpec& spec = growth.spec;
  const Row* rows = growth.rows + task.begin;
  const uint32 widest = HAS_TARGETS ? block_widest_range(spec, rows, task.n_rows) : 0;

  Split best = Split::none();
  const uint32 n_tries = growth.may_split(task, widest) ? spec.n_tries() : 0;
  for (uint32 n_tried = 0, size; n_tried < n_tries; n_tried += size) {
    if (n_tried >= spec.n_candidates && best.found()) break;
    size = spec.round_size(n_tried, n_warps);
    const Candidates candidates(spec, task.key);
    Sweep<int32> sweep({spec, task.n_rows, step_shift(widest)});
    for (uint32 pass = 0; pass < n_passes(spec); ++pass) {
      count_rows(growth, counts, rows, task.n_rows, candidates, n_tried, size,
                 {spec, pass, step_shift(widest), rows},
                 [&](uint32, Histogram& histogram) { sweep.add_class(histogram.take()); });
      if (HAS_TARGETS && warp < size) sweep.add_target(counts.sums[warp].take());
    }
    if (warp < size) {
      const Split own = sweep.best(candidates, n_tried + warp);
      if (lane == 0) splits[warp] = own;
    }
    __syncthreads();
    best.keep_better(warp_best(lane < size ? splits[lane] : Split::none()));
  }
  if (!best.worthwhile()) {
    if (warp == 0) write_leaf(growth, task);
    return;
  }

  const Test test = winning_test(spec, task.key, best);
  const Stretch stretch(task.n_rows);
  uint32* own_marks = marks + stretch.begin / WARP;
  const uint32 own_left = mark_left(growth, test, rows + stretch.begin, stretch.n_rows, own_marks);
  if (lane == 0) left_counts[warp] = own_left;
  __syncthreads();
  const uint32 running = warp_running_sum(lane < n_warps ? left_counts[lane] : 0);
  const uint32 n_left = from_lane(running, WARP - 1), before = from_lane(running, warp) - own_left;
  Row* moved = growth.rows + growth.other_half(task.begin);
  move_rows(rows + stretch.begin, stretch.n_rows, own_marks, moved + before,
            moved + n_left + (stretch.begin - before));
  if (warp == 0) write_split(growth, next, task, test, n_left);
}
