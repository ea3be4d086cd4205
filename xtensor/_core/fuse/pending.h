// What the rest of the core must know of deferred work: when an array is ready to be used.
#pragma once

#include "_core/array.h"

namespace xt::fuse {

// These run the queues that write to the storage, or that use it at all. Other threads and any
// Python code may run meanwhile.
void flush_writes(Storage* storage);
void flush_uses(Storage* storage);

// Before the elements are read at once.
inline void settle(const Array* x) {
  while (x->storage->writer) [[unlikely]]
    flush_writes(x->storage);
}
// Before they are written at once, or their address is given out.
inline void settle_for_write(const Array* x) {
  while (x->storage->holders) [[unlikely]]
    flush_uses(x->storage);
}

inline size_t unresolved_count = 0;
void resolve_selection(Array* x);
void forget_selection(Array* x);

// Before the shape is looked at.
inline Array* resolve(Array* x) {
  while (x->is_unresolved) [[unlikely]]
    resolve_selection(x);
  return x;
}

// Called when the last Array on a storage has gone, and queues still hold it.
void note_unreferenced(Storage* storage);

}  // namespace xt::fuse
