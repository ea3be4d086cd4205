// Selection by a mask, for the core's own use. No layer sees it.
#pragma once

#include "_core/array.h"

namespace xt {

Ref compress_by(Array* x, Array* mask);

}  // namespace xt
