// Masked updates such as `x[m] += 2 * y[m]`, without counting, gathering or scattering.
//
// Under `fuse`, `y[m]` gives an Array whose length is not yet known. Elementwise ops on such arrays
// with one mask give others, and assigning one through that mask becomes a `where` over whole
// arrays. Any other use resolves the array: it gets its shape and elements as it would have at
// once.
#pragma once

#include "_core/array.h"
#include "_ops/ops.h"

namespace xt::fuse {

// Each gives null, or false, where the usual way must be taken. No layer may concern the call.
Ref select(Array* x, Array* mask);
Ref map_selections(Op op, Args operands, Array* out);
bool assign_through_mask(Array* x, Array* mask, PyObject* value);

// Resolves the arrays that would read a storage, or all of them if that is null.
void resolve_readers(const Storage* storage);

}  // namespace xt::fuse
