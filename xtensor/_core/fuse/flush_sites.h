// Which lines of Python have forced flushes.
#pragma once

#include "_core/python.h"

namespace xt::fuse {

// Counts one for the innermost line outside xtensor. This can start the collector.
void count_flush_site();

// A list of (file, line, count), in which a line may occur several times.
Ref flush_sites();
void forget_flush_sites();

// Files whose names start so are xtensor's own.
void set_package_folder(PyObject* folder);

}  // namespace xt::fuse
