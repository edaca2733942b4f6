#define CRITERIA 1
#define SHAPE 1
#define RANDOM_THRESHOLDS 1
#define HAS_MISSING 0
// The kernels that grow trees. They are compiled for one kind of forest at a time, so that none
// pays for another's instructions, registers or time to compile. The host defines:
//   CRITERIA           the bits of Criterion
//   SHAPE              a Shape
//   RANDOM_THRESHOLDS  1 if a candidate has one threshold, drawn at random; 0 if it takes its best
//   HAS_MISSING        0 if no code is MISSING
#include "batch.cu"
#include "block_nodes.cu"
#include "large_nodes.cu"
#include "subtrees.cu"
#include "warp_nodes.cu"

EXPORT_KERNEL(draw_rows, 1024)
EXPORT_KERNEL(pack_trees, 1024)
EXPORT_KERNEL(split_in_blocks, MAX_BLOCK_WARPS* WARP)
EXPORT_KERNEL(measure_chunks, CHUNK_WARPS* WARP)
EXPORT_KERNEL(count_chunks, MAX_BLOCK_WARPS* WARP)
EXPORT_KERNEL(score_large, SCORE_WARPS* WARP)
EXPORT_KERNEL(mark_chunks, CHUNK_WARPS* WARP)
EXPORT_KERNEL(move_chunks, CHUNK_WARPS* WARP)
EXPORT_KERNEL(finish_subtrees, SUBTREE_WARPS* WARP)
EXPORT_KERNEL(split_in_warps, NODE_WARPS* WARP)

