// The kernels that grow trees. They are compiled for one value of CRITERIA at a time (see
// Criterion), so that no criterion pays for another's registers, or its time to compile.
#include "batch.cu"
#include "block_nodes.cu"
#include "large_nodes.cu"
#include "subtrees.cu"
#include "warp_nodes.cu"
