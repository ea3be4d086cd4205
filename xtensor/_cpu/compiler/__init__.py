"""The compiler of the loops that `fuse` finds hot. Nothing imports it, or LLVM, until then."""
