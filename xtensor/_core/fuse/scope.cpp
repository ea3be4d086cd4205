// What Python sees of deferred work: the blocks that switch it on, its settings and its counts.
#include "_core/binding.h"
#include "_core/fuse/flush.h"
#include "_core/fuse/flush_sites.h"
#include "_core/fuse/selection.h"

namespace xt {
namespace fuse {
namespace {

// The mode is 0 for only within blocks, 1 for everywhere and 2 for everything. Gives the old one.
Ref set_fuse_mode(int64_t mode) {
  const int64_t old = settings.everywhere + settings.everything;
  settings.in_use |= mode > 0;
  settings.everywhere = mode > 0;
  settings.everything = mode > 1;
  return to_python(old);
}

Ref set_fuse_pauses(int64_t steps) {
  settings.pause_steps = steps;
  return none();
}

Ref set_up_fuse(PyObject* variable, PyObject* package_folder) {
  settings.variable = Py_NewRef(variable);
  set_package_folder(package_folder);
  return none();
}

thread_local int open_blocks = 0;

Ref begin_fuse_block(PyObject* enabled) {
  settings.in_use = true;
  ++open_blocks;
  return Ref::borrow(enabled);
}

// `outer` says whether `fuse` is on round the block. It can be without an open block, in a context
// that was copied within one.
Ref end_fuse_block(PyObject* outer) {
  open_blocks = std::max(open_blocks - 1, 0);
  if (outer == Py_True && open_blocks) return none();
  resolve_readers(nullptr);
  flush_own_queues();
  ++settings.scopes_ended;
  return none();
}

Ref flush_all() {
  resolve_readers(nullptr);
  flush_all_queues();
  return none();
}

Ref is_pending(LazyArray x) { return to_python(x->storage->writer != nullptr); }

Ref fuse_counts(bool reset) {
  Ref counts = make_tuple(groups_run, flush_sites().get());
  if (reset) groups_run = 0, forget_flush_sites();
  return counts;
}

}  // namespace
}  // namespace fuse

void bind_fuse(PyObject* module) {
  define_function<fuse::set_fuse_mode>(module, "set_fuse_mode");
  define_function<fuse::set_fuse_pauses>(module, "set_fuse_pauses");
  define_function<fuse::set_up_fuse>(module, "set_up_fuse");
  define_function<fuse::begin_fuse_block>(module, "begin_fuse_block");
  define_function<fuse::end_fuse_block>(module, "end_fuse_block");
  define_function<fuse::flush_all>(module, "flush_all");
  define_function<fuse::is_pending>(module, "is_pending");
  define_function<fuse::fuse_counts>(module, "fuse_counts");
}

}  // namespace xt
