#include "cupy_prelude.h"
