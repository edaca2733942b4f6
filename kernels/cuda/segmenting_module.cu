// The kernels for a label at every position, compiled only by the segmenter.
#include "elementwise.cuh"

#include "../elementwise/class_maps.h"
#include "../elementwise/position_inputs.h"
#include "../elementwise/position_planes.h"
