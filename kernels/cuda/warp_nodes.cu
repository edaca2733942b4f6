// split_in_warps: splits nodes of at most 255 rows.
// Owns:   a warp owns a node. It stages 16 candidates' values at a time in shared memory.
//         Random thresholds are scored directly, a candidate a lane. Best thresholds are swept one
//         candidate at a time, four classes to a histogram, since every count fits a byte.
// Writes: the node, its rows into the other half, and its children onto the next queues.
#include "direct.cuh"
#include "partition.cuh"
#include "sweep.cuh"

constexpr uint32 NODE_WARPS = 4, WARP_NODE_ROWS = 256, WARP_CANDIDATES = 16;

struct WarpNode {
  Histogram histogram;
  StagedValues<WARP_NODE_ROWS> staged[WARP_CANDIDATES];
  uint8 slots[WARP_NODE_ROWS];           // each row's class, counted among those present
  uint8 group_ends[WARP_NODE_ROWS / 4];  // where the rows of each four slots end
  uint32 run_ends[WARP_NODE_ROWS / WARP], marks[WARP_NODE_ROWS / WARP];
};

PORTABLE void find_runs(WarpNode& node, const Row* rows, uint32 n_rows) {
  uint32 n_slots = 0;
  for (uint32 first = 0; first < n_rows; first += WARP) {
    const uint32 row = first + lane_index();
    const bool last = row + 1 == n_rows;
    const bool ends_run =
        last || (row < n_rows && row_label(rows[row]) != row_label(rows[row + 1]));
    const uint32 ends = ballot(ends_run), slot = n_slots + __popc(ends & lanes_below(lane_index()));
    node.slots[row] = uint8(slot);
    if (last || (ends_run && slot % 4 == 3)) node.group_ends[slot / 4] = uint8(row + 1);
    if (lane_index() == 0) node.run_ends[first / WARP] = ends;
    n_slots += __popc(ends);
  }
}

PORTABLE Split sweep_staged(WarpNode& node, const uint8* values, uint32 n_rows,
                            const Candidates& candidates, uint32 candidate) {
  Sweep<int32, true> sweep;
  for (uint32 group = 0, begin = 0; begin < n_rows; begin = node.group_ends[group++]) {
    for (uint32 row = begin + lane_index(); row < node.group_ends[group]; row += WARP) {
      atomicAdd(&node.histogram.counts[values[row]], 1u << node.slots[row] % 4 * 8);
    }
    __syncwarp();
    sweep.absorb(node.histogram);
    __syncwarp();
  }
  return sweep.best(candidates, candidate, n_rows);
}

template <bool random_thresholds>
PORTABLE void split_warp_node(const Growth& growth, const Queues& next, const Task* tasks,
                              uint32 n_tasks) {
  __shared__ WarpNode nodes[NODE_WARPS];
  const uint32 index = blockIdx.x * NODE_WARPS + warp_index();
  if (index >= n_tasks) return;
  const Task task = tasks[index];
  if (!growth.may_split(task)) return write_leaf(growth, task);

  WarpNode& node = nodes[warp_index()];
  const TreeSpec& spec = growth.spec;
  const Row* rows = growth.rows + task.begin;
  const Candidates candidates(spec, task.key);
  find_runs(node, rows, task.n_rows);
  if (!random_thresholds) node.histogram.clear();

  Split best = Split::none();
  for (uint32 n_tried = 0, size; n_tried < spec.n_tries(); n_tried += size) {
    const bool spare = n_tried >= spec.n_candidates;
    if (spare && best.found()) break;
    size = spec.round_size(n_tried, WARP_CANDIDATES);
    const Seat seat = warp_seat(size);
    const uint32 candidate = n_tried + seat.candidate;
    Range range = {MISSING, 0, false};
    __syncwarp();
    if (seat.candidate < size) {
      range = stage<8>(Reader(growth.view, candidates[candidate]), spec.oblique && !spare, rows,
                       task.n_rows, seat, node.staged[seat.candidate].bytes);
    }
    range = join_ranges(range, seat);
    __syncwarp();

    const bool leads = seat.first_row == 0 && range.varies();
    if (random_thresholds) {
      Split own = Split::none();
      if (leads) {
        const DirectSearch search = {node.staged[seat.candidate].words, node.run_ends, task.n_rows,
                                     spec.min_rows_leaf};
        own = search.try_threshold(candidate, candidates.random_threshold(candidate, range),
                                   range.has_missing);
      }
      best.keep_better(warp_best(own.ranked(spec)));
    } else {
      for (uint32 rest = ballot(leads); rest && !(spare && best.found()); rest &= rest - 1) {
        const uint32 place = first_lane(rest);
        best.keep_better(
            sweep_staged(node, node.staged[place].bytes, task.n_rows, candidates, n_tried + place));
      }
    }
  }
  if (!best.found()) return write_leaf(growth, task);

  const Test test = winning_test(spec, task.key, best);
  const uint32 n_left = mark_left(growth, test, rows, task.n_rows, node.marks);
  __syncwarp();
  Row* moved = growth.rows + growth.other_half(task.begin);
  move_rows(rows, task.n_rows, node.marks, moved, moved + n_left);
  write_split(growth, next, task, test, n_left);
}

// Two kernels, because the sweep's registers would cost the other a third of its warps.
extern "C" __global__ void __launch_bounds__(NODE_WARPS* WARP)
    split_in_warps_best(const Growth growth, const Queues next, const Task* tasks, uint32 n_tasks) {
  split_warp_node<false>(growth, next, tasks, n_tasks);
}

extern "C" __global__ void __launch_bounds__(NODE_WARPS* WARP)
    split_in_warps_random(const Growth growth, const Queues next, const Task* tasks,
                          uint32 n_tasks) {
  split_warp_node<true>(growth, next, tasks, n_tasks);
}
