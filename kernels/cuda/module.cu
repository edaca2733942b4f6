// Every kernel, as one unit for NVRTC to compile at run time.
#include "batch.cu"
#include "block_nodes.cu"
#include "evaluate.cu"
#include "large_nodes.cu"
#include "subtrees.cu"
#include "vectors.cu"
#include "warp_nodes.cu"
