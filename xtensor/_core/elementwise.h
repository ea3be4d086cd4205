#pragma once

#include "_core/array.h"

namespace xt {

// Checks that a result of this dtype and shape may be written to `out`, by NumPy's rules.
void require_output(const Array* out, DType dtype, const Dims& shape);

}  // namespace xt
