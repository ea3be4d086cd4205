// Values for Python.
#pragma once

#include "_core/array.h"

namespace xt {

// The max or min of an array that is not empty, as a Python scalar. No layer sees this.
Ref read_extreme(const Array* x, Reduction op);

}  // namespace xt
