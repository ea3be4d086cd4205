// Memory that others can write unseen. Deferred work reads a snapshot in its place.
#pragma once

#include "_core/array.h"

namespace xt::fuse {

// As `is_exposed`, but first takes over the memory of a NumPy array that nothing else holds.
bool stays_exposed(Storage* storage);

// An array with the present values of `part`, which are elements of `x`. An earlier snapshot serves
// if they have not changed since: comparing is cheaper than copying, and needs no memory.
ArrayRef snapshot(Array* x, const Tensor& part);

// Remembers a snapshot of `x` for as long as the calling thread's queue, which uses it, lasts.
void keep_snapshot(const Array* x, const Array* copy);
bool has_snapshot(const Array* x);

}  // namespace xt::fuse
