// Splits the largest nodes, with many blocks each, in four or five launches:
//   measure_chunks a block finds the extremes and sums of its chunk's targets, if there are any
//   count_chunks   a block counts one chunk of rows, and adds its histograms to the node's
//   score_large    a warp sweeps one candidate's histograms, and clears them
//   mark_chunks    a block marks the rows of its chunk that go left, or sums their squares for a
//   leaf move_chunks    a block moves them; a node's first block also writes the node
// A step tries one round of candidates. A node that none of them can split is queued again.
// Counting and scoring run on as many nodes at a time as there are histograms for.
#include "block_count.cuh"
#include "leaves.cuh"
#include "partition.cuh"

constexpr uint32 SCORE_WARPS = 4, CHUNK_WARPS = 8;

// One target over a node's rows. All zeros is no rows.
struct TargetTotals {
  uint32 inverted_low, high;
  uint64 sum, squares;  // the squares are of a LeafSpread, and are summed only for a leaf

  PORTABLE uint32 range() const { return high - ~inverted_low; }
  PORTABLE LeafSpread spread(uint32 n_rows) const { return {sum, n_rows, range()}; }
};

struct LargeNodes {
  const Task* tasks;
  const uint32* first_chunks;
  Histogram* histograms;  // (nodes at a time, round_size) Totals; clear between launches
  TargetTotals* targets;  // (n_tasks, n_targets)
  uint64* best;           // by node: the inverse of a Split's bits, so that zero is no split
  uint32* marks;          // (n_chunks, chunk_rows / 32)
  uint32* left_counts;    // (n_chunks, CHUNK_WARPS)
  uint32 n_tasks, round_size;
};

struct Chunk {
  uint32 node, place, begin, n_rows;  // place counts the node's chunks, and begin its rows
  Task task;

  PORTABLE Chunk(const Growth& growth, const LargeNodes& large, uint32 index) : node(0) {
    for (uint32 end = large.n_tasks; end - node > 1;) {
      const uint32 middle = (node + end) / 2;
      if (large.first_chunks[middle] <= index) {
        node = middle;
      } else {
        end = middle;
      }
    }
    task = large.tasks[node];
    place = index - large.first_chunks[node];
    begin = place * growth.chunk_rows;
    n_rows = smaller(growth.chunk_rows, task.n_rows - begin);
  }
};

// A candidate's histograms: one for each class, then a wide one for each target.
struct Totals {
  Histogram* classes;
  WideHistogram* targets;

  PORTABLE Totals(const TreeSpec& spec, const LargeNodes& large, uint32 node, uint32 place_in_round)
      : classes(large.histograms + (uint64(node) * large.round_size + place_in_round) *
                                       (spec.n_classes + 2 * spec.n_targets)),
        targets(reinterpret_cast<WideHistogram*>(classes + spec.n_classes)) {}
};

PORTABLE uint32 large_range(const TreeSpec& spec, const LargeNodes& large, uint32 node) {
  uint32 widest = 0;
  for (uint32 target = 0; HAS_TARGETS && target < spec.n_targets; ++target) {
    widest = larger(widest, large.targets[uint64(node) * spec.n_targets + target].range());
  }
  return widest;
}

extern "C" __global__ void __launch_bounds__(CHUNK_WARPS* WARP)
    measure_chunks(const Growth growth, const LargeNodes large) {
  const TreeSpec& spec = growth.spec;
  const Chunk chunk(growth, large, blockIdx.x);
  const Row* rows = growth.rows + chunk.task.begin + chunk.begin;
  for (uint32 target = 0; HAS_TARGETS && target < spec.n_targets; ++target) {
    Extremes own = {~0u, 0};
    const uint64 sum =
        warp_target_sum<BlockTeam>(spec, target, rows, chunk.n_rows, [&](uint32 value) {
          own = {smaller(own.low, value), larger(own.high, value)};
          return value;
        });
    own = own.across_warp();
    if (lane_index() != 0) continue;
    TargetTotals& all = large.targets[uint64(chunk.node) * spec.n_targets + target];
    atomicMax(&all.inverted_low, ~own.low);
    atomicMax(&all.high, own.high);
    atomicAdd(&all.sum, sum);
  }
}

template <class Word>
PORTABLE void merge(Histogram& own, Word* totals) {
  for (uint32 code = lane_index(); code < N_CODES; code += WARP) {
    const uint32 count = own.counts[code];
    if (count) atomicAdd(&totals[code], Word(count));
    own.counts[code] = 0;
  }
}

// Blocks that lie side by side take the same chunk, so that they share its rows in cache.
extern "C" __global__ void __launch_bounds__(MAX_BLOCK_WARPS* WARP, WIDE_BLOCKS ? 2 : 4)
    count_chunks(const Growth batch, const LargeNodes large, uint32 first_node) {
  const BlockCounts counts;
  const uint32 n_warps = blockDim.x / WARP, n_groups = large.round_size / n_warps;
  const Chunk chunk(batch, large, large.first_chunks[first_node] + blockIdx.x / n_groups);
  const Growth growth = batch.for_tree(chunk.task.tree);
  const TreeSpec& spec = growth.spec;
  const uint32 first_place = blockIdx.x % n_groups * n_warps, warp = warp_index();
  const uint32 size = spec.round_size(chunk.task.n_tried, large.round_size);
  const uint32 widest = large_range(spec, large, chunk.node);
  if (first_place >= size || !growth.may_split(chunk.task, widest)) return;

  const Totals totals(spec, large, chunk.node - first_node, first_place + warp);
  const Row* node_rows = growth.rows + chunk.task.begin;
  const uint32 n_candidates = smaller(n_warps, size - first_place);
  for (uint32 pass = 0; pass < n_passes(spec); ++pass) {
    count_rows(growth, counts, node_rows + chunk.begin, chunk.n_rows,
               Candidates(spec, chunk.task.key), chunk.task.n_tried + first_place, n_candidates,
               {spec, pass, step_shift(widest), node_rows},
               [&](uint32 label, Histogram& own) { merge(own, totals.classes[label].counts); });
    if (HAS_TARGETS && warp < n_candidates) merge(counts.own_sums(), totals.targets[pass].sums);
    __syncwarp();
  }
}

extern "C" __global__ void __launch_bounds__(SCORE_WARPS* WARP)
    score_large(const Growth batch, const LargeNodes large, uint32 first_node, uint32 end_node) {
  const uint32 index = blockIdx.x * SCORE_WARPS + warp_index();
  const uint32 node = first_node + index / large.round_size, place = index % large.round_size;
  if (node >= end_node) return;
  const Task task = large.tasks[node];
  const Growth growth = batch.for_tree(task.tree);
  const TreeSpec& spec = growth.spec;
  const uint32 widest = large_range(spec, large, node);
  if (place >= spec.round_size(task.n_tried, large.round_size) || !growth.may_split(task, widest))
    return;

  const Row* rows = growth.rows + task.begin;
  const Totals totals(spec, large, node - first_node, place);
  const uint32 last_label = rows[task.n_rows - 1].label();
  Sweep<int64> sweep({spec, task.n_rows, step_shift(widest)});
  for (uint32 label = rows[0].label(); label <= last_label; ++label) {
    sweep.add_class(totals.classes[label].take());
  }
  for (uint32 target = 0; HAS_TARGETS && target < spec.n_targets; ++target) {
    sweep.add_target(totals.targets[target].take());
  }
  const Split own = sweep.best(Candidates(spec, task.key), task.n_tried + place);
  if (lane_index() == 0 && own.found()) atomicMax(&large.best[node], ~own.bits);
}

PORTABLE uint32* stretch_marks(const Growth& growth, const LargeNodes& large, Stretch stretch) {
  return large.marks + uint64(blockIdx.x) * (growth.chunk_rows / WARP) + stretch.begin / WARP;
}

// For a node that this step does not split: whether it is a leaf, or tries further candidates.
PORTABLE bool ends_as_leaf(const Growth& growth, const LargeNodes& large, const Chunk& chunk,
                           Split best) {
  const TreeSpec& spec = growth.spec;
  const uint32 n_tried = chunk.task.n_tried + spec.round_size(chunk.task.n_tried, large.round_size);
  return best.found() || n_tried >= spec.n_tries() ||
         !growth.may_split(chunk.task, large_range(spec, large, chunk.node));
}

PORTABLE void add_leaf_squares(const Growth& growth, const LargeNodes& large, const Chunk& chunk) {
  const TreeSpec& spec = growth.spec;
  const Row* rows = growth.rows + chunk.task.begin + chunk.begin;
  for (uint32 target = 0; target < spec.n_targets; ++target) {
    TargetTotals& all = large.targets[uint64(chunk.node) * spec.n_targets + target];
    const LeafSpread spread = all.spread(chunk.task.n_rows);
    const uint64 squares = warp_target_sum<BlockTeam>(
        spec, target, rows, chunk.n_rows, [&](uint32 value) { return spread.square(value); });
    if (lane_index() == 0) atomicAdd(&all.squares, squares);
  }
}

// One warp calls it. All passes over the rows are done.
PORTABLE void write_large_leaf(const Growth& growth, const LargeNodes& large, const Chunk& chunk) {
  const Task& task = chunk.task;
  const TargetTotals* totals = large.targets + uint64(chunk.node) * growth.spec.n_targets;
  const Node leaf =
      make_leaf(growth, task.tree, growth.rows + task.begin, task.n_rows, true, [&](uint32 target) {
        return totals[target].spread(task.n_rows).gaussian(totals[target].squares, task.n_rows);
      });
  if (lane_index() == 0) growth.tree_nodes(task.tree)[task.node] = leaf;
}

extern "C" __global__ void __launch_bounds__(CHUNK_WARPS* WARP)
    mark_chunks(const Growth batch, const LargeNodes large) {
  const Chunk chunk(batch, large, blockIdx.x);
  const Growth growth = batch.for_tree(chunk.task.tree);
  const Split best = {~large.best[chunk.node]};
  if (!best.worthwhile()) {
    if (HAS_TARGETS && ends_as_leaf(growth, large, chunk, best)) {
      add_leaf_squares(growth, large, chunk);
    }
    return;
  }
  const Stretch stretch(chunk.n_rows);
  const uint32 n_left = mark_left(growth, winning_test(growth.spec, chunk.task.key, best),
                                  growth.rows + chunk.task.begin + chunk.begin + stretch.begin,
                                  stretch.n_rows, stretch_marks(growth, large, stretch));
  if (lane_index() == 0) large.left_counts[blockIdx.x * CHUNK_WARPS + warp_index()] = n_left;
}

extern "C" __global__ void __launch_bounds__(CHUNK_WARPS* WARP)
    move_chunks(const Growth batch, const LargeNodes large) {
  __shared__ uint32 earlier_sums[CHUNK_WARPS], total_sums[CHUNK_WARPS];
  const Chunk chunk(batch, large, blockIdx.x);
  const Growth growth = batch.for_tree(chunk.task.tree);
  const uint32 lane = lane_index(), warp = warp_index();
  const bool leads = chunk.place == 0 && warp == 0;
  Task task = chunk.task;
  const Split best = {~large.best[chunk.node]};
  if (!best.worthwhile()) {
    if (!leads) return;
    if (ends_as_leaf(growth, large, chunk, best)) return write_large_leaf(growth, large, chunk);
    task.n_tried += growth.spec.round_size(task.n_tried, large.round_size);
    if (lane == 0) enqueue(growth, task);
    return;
  }

  // Every block adds up its node's counts for itself: they are a five-hundredth of the rows.
  const uint32* left_counts = large.left_counts + (blockIdx.x - chunk.place) * CHUNK_WARPS;
  const uint32 own_counts = chunk.place * CHUNK_WARPS;
  uint32 earlier = 0, total = 0;
  for (uint32 index = threadIdx.x; index < growth.n_chunks(task.n_rows) * CHUNK_WARPS;
       index += blockDim.x) {
    total += left_counts[index];
    if (index < own_counts) earlier += left_counts[index];
  }
  earlier = warp_sum(earlier), total = warp_sum(total);
  if (lane == 0) earlier_sums[warp] = earlier, total_sums[warp] = total;
  __syncthreads();
  const uint32 n_left = warp_sum(lane < CHUNK_WARPS ? total_sums[lane] : 0);
  const uint32 before = warp_sum((lane < CHUNK_WARPS ? earlier_sums[lane] : 0) +
                                 (lane < warp ? left_counts[own_counts + lane] : 0));

  const Stretch stretch(chunk.n_rows);
  const uint32 begin = chunk.begin + stretch.begin;
  Row* moved = growth.rows + growth.other_half(task.begin);
  move_rows(growth.rows + task.begin + begin, stretch.n_rows, stretch_marks(growth, large, stretch),
            moved + before, moved + n_left + (begin - before));
  if (leads) write_split(growth, task, winning_test(growth.spec, task.key, best), n_left);
}
