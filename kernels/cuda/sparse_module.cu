// The kernels for sparse input and prose, compiled only by the models that read them.
#include "elementwise.cuh"

#include "../elementwise/sparse.h"
