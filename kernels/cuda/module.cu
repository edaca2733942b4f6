// Every kernel that does not grow trees, as one unit for NVRTC to compile at run time.
#include "binning.cu"
#include "evaluate.cu"
#include "samples.cu"
#include "vectors.cu"
