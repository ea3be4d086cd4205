// Running a queue.
#pragma once

#include "_core/fuse/queue.h"

namespace xt::fuse {

struct Settings {
  bool in_use = false;             // whether any code has asked for `fuse` yet
  bool everywhere = false;         // also outside its blocks
  bool everything = false;         // even tiny ops are deferred, and every group is compiled
  int64_t most_bytes = INT64_MAX;  // a larger result is refused at once, and so is not deferred
  size_t pause_steps = SIZE_MAX;   // tests make a flush pause after so many steps
  int64_t scopes_ended = 0;
  PyObject* variable = nullptr;  // a ContextVar: whether a block has switched it on, or else None
};
inline Settings settings;

inline int64_t groups_run = 0;

// If this throws, whatever has not run is still queued, and the next use of its results tries
// again.
void flush(Queue& queue);
void flush_own_queues();
void flush_all_queues();

}  // namespace xt::fuse
