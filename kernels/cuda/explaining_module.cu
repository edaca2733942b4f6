// The kernels that explain predictions, compiled only when one is first asked for.
#include "fern_credits.cu"
#include "tree_credits.cu"
