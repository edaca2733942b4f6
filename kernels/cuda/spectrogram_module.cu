// The kernels for spectrograms, compiled only by the fits that use them.
#include "elementwise.cuh"

#include "../elementwise/spectrogram.h"
