// The kernels for leaf counts and linear models, compiled only by the fits that use them.
#include "leaf_counts.cu"
#include "products.cu"
