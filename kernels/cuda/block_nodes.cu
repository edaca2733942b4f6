// split_in_blocks: splits nodes of up to 32,767 rows.
// Owns:   a block owns a node, and each of its warps one candidate of a round.
// Writes: the node, its rows into the other half, and its children onto the next queues.
// Why:    random thresholds go through the histogram too. Their range is only known after a pass,
//         and a second pass over the codes would cost more than the sweep.
#include "block_count.cuh"
#include "leaves.cuh"
#include "partition.cuh"

// With the most warps, this leaves a thread 64, 80 or 128 registers: enough for its sweep.
constexpr bool WIDE_SWEEP = HAS_CLASSES && (HAS_TARGETS || (HAS_MISSING && CRITERIA & ENTROPY));
constexpr uint32 RESIDENT_BLOCKS = WIDE_BLOCKS || WIDE_SWEEP ? 2 : 3;

PORTABLE uint32 block_widest_range(const TreeSpec& spec, const Row* rows, uint32 n_rows) {
  uint32 widest = 0;
  for (uint32 target = 0; target < spec.n_targets; ++target) {
    const Extremes extremes = team_extremes<BlockTeam>(spec, target, rows, n_rows);
    widest = larger(widest, extremes.high - extremes.low);
  }
  return widest;
}

// The first n_tasks blocks take `tasks`. If those leave the card part idle, further blocks take the
// `small_tasks` of split_in_warps, which then needs no launch.
extern "C" __global__ void __launch_bounds__(MAX_BLOCK_WARPS* WARP, RESIDENT_BLOCKS)
    split_in_blocks(const Growth batch, const Task* tasks, uint32 n_tasks,
                    const Task* small_tasks) {
  __shared__ Split splits[MAX_BLOCK_WARPS];
  __shared__ uint32 left_counts[MAX_BLOCK_WARPS];
  const BlockCounts counts;
  const uint32 lane = lane_index(), warp = warp_index(), n_warps = blockDim.x / WARP;
  // Read anew where it is used: a copy would take registers from the gathers.
  const Task& task = blockIdx.x < n_tasks ? tasks[blockIdx.x] : small_tasks[blockIdx.x - n_tasks];
  const Growth growth = batch.for_tree(task.tree);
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
      if (HAS_TARGETS && warp < size) sweep.add_target(counts.own_sums().take());
    }
    if (warp < size) {
      const Split own = sweep.best(candidates, n_tried + warp);
      if (lane == 0) splits[warp] = own;
    }
    __syncthreads();
    best.keep_better(warp_best(lane < size ? splits[lane] : Split::none()));
  }
  if (!best.worthwhile()) return write_leaf<BlockTeam>(growth, task);

  const Test test = winning_test(spec, task.key, best);
  const Stretch stretch(task.n_rows);
  // The histograms are done with, and those of the fewest warps hold a bit for every row.
  static_assert(MIN_BLOCK_WARPS * N_CODES * WARP > NARROW_ROWS);
  uint32* own_marks = reinterpret_cast<uint32*>(counts.histograms) + stretch.begin / WARP;
  const uint32 own_left = mark_left(growth, test, rows + stretch.begin, stretch.n_rows, own_marks);
  if (lane == 0) left_counts[warp] = own_left;
  __syncthreads();
  const uint32 running = warp_running_sum(lane < n_warps ? left_counts[lane] : 0);
  const uint32 n_left = from_lane(running, WARP - 1), before = from_lane(running, warp) - own_left;
  Row* moved = growth.rows + growth.other_half(task.begin);
  move_rows(rows + stretch.begin, stretch.n_rows, own_marks, moved + before,
            moved + n_left + (stretch.begin - before));
  if (warp == 0) write_split(growth, task, test, n_left);
}
