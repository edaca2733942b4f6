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
