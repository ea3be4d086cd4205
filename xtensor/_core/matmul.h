#pragma once

#include "_core/array.h"

namespace xt {

// The inner product of two complex vectors of one length, with the first conjugated. No layer sees
// it. Null if the vectors are not of one dtype and on the CPU.
Ref conjugated_dot(Array* a, Array* b);

}  // namespace xt
