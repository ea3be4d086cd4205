// What layers such as autograd attach to: an Array's slot, and the watchers of a Storage.
#include <bit>
#include <unordered_set>

#include "_core/primitive.h"

namespace xt {
namespace {

Ref set_hook(ArrayRef x, PyObject* hook) {
  if (x->base)
    fail(ErrorType::value, "a view follows the hook of its root, and has none of its own");
  PyObject* previous = std::exchange(x->hook, hook == Py_None ? nullptr : Py_NewRef(hook));
  hooked_arrays += (x->hook != nullptr) - (previous != nullptr);
  if (!PyObject_GC_IsTracked(object(x.get()))) PyObject_GC_Track(x.get());
  Py_XDECREF(previous);
  return none();
}

Ref get_hook(ArrayRef x) { return Ref::borrow(x->hook ? x->hook : Py_None); }
Ref root(ArrayRef x) { return ArrayRef::borrow(x->base ? x->base : x.get()); }
Ref alias(ArrayRef x) { return new_alias(x); }
Ref is_shared(ArrayRef x) { return to_python(x->storage->shared || x->storage->exports); }
Ref version(ArrayRef x) { return to_python(x->storage->version); }
Ref is_readonly(ArrayRef x) { return to_python(x->readonly); }

Ref set_shared(ArrayRef x, bool shared) {
  x->storage->shared = shared;
  return none();
}

// All the bytes of x's storage.
Ref whole_storage(ArrayRef x) {
  const Block& block = x->storage->block;
  ArrayRef bytes = new_alias(x);
  bytes->tensor = {{Dims{block.nbytes}, Dims{1}}, block.data, DType::uint8};
  return bytes;
}

Ref make_root(ArrayRef x) {
  x->scalar = false;
  Py_CLEAR(x->base);
  return none();
}

// For arrays whose identity others hold. Earlier views of each stay on their old storage.
Ref swap_contents(ArrayRef x, ArrayRef y) {
  if (x->base || y->base) fail(ErrorType::value, "only roots can swap their contents");
  KernelScope::wait_for_all();  // a kernel on another thread may be reading either
  std::swap(x->storage, y->storage);
  std::swap(x->tensor, y->tensor);
  std::swap(x->readonly, y->readonly);
  std::swap(x->exported, y->exported);
  return none();
}

// Bytes from the root's first element to the view's.
Ref offset_in_root(ArrayRef view) {
  const Array* root = view->base ? view->base : view.get();
  if (root->storage != view->storage) {
    fail(ErrorType::value, "this view was taken before its array moved to other memory");
  }
  const int64_t offset = view->tensor.data - root->tensor.data;
  const Span own = byte_span(view->tensor), whole = byte_span(root->tensor);
  if (view->tensor.size() && (offset + own.begin < whole.begin || offset + own.end > whole.end)) {
    fail(ErrorType::value, "this view reaches outside the tracked array that it was taken from");
  }
  return to_python(offset);
}

// The watchers that are still alive and not `done`, with the others struck off the list.
Ref live_watchers(Storage* storage, const std::unordered_set<PyObject*>& done = {}) {
  const Ref references = Ref::steal(PyList_New(0));
  Ref alive = Ref::steal(PyList_New(0));
  const Ref listed = Ref::steal(PyList_AsTuple(storage->watchers));
  for (PyObject* reference : items_of(listed)) {
    const Ref watcher = call_with(reference);
    if (watcher == Py_None || done.contains(watcher)) continue;
    check(PyList_Append(references, reference));
    check(PyList_Append(alive, watcher));
  }
  check(PyList_SetSlice(storage->watchers, 0, items_of(listed).size(), references));
  return Ref::steal(PyList_AsTuple(alive));
}

// Weakly, since a watcher usually holds an alias, and the collector cannot see into a Storage.
Ref watch(ArrayRef x, PyObject* watcher) {
  PyObject*& watchers = x->storage->watchers;
  if (!watchers) watchers = Ref::steal(PyList_New(0)).release();
  check(PyList_Append(watchers, Ref::steal(PyWeakref_NewRef(watcher, nullptr))));
  const size_t count = PyList_GET_SIZE(watchers);
  if (count >= 16 && std::has_single_bit(count)) live_watchers(x->storage);
  return none();
}

}  // namespace

// A watcher that returns True is not told again.
void announce_write(Array* x) {
  if (!x->storage->watchers || PyList_GET_SIZE(x->storage->watchers) == 0) return;
  static int64_t writes = 0;
  x->storage->version = ++writes;
  const Ref listed = live_watchers(x->storage);
  std::unordered_set<PyObject*> done;
  for (PyObject* watcher : items_of(listed)) {
    if (call_with(watcher, object(x)) == Py_True) done.insert(watcher);
  }
  if (!done.empty() && x->storage->watchers) live_watchers(x->storage, done);
}

void bind_hooks(PyObject* module) {
  define_function<set_hook>(module, "set_hook");
  define_function<get_hook>(module, "get_hook");
  define_function<root>(module, "root");
  define_function<make_root>(module, "make_root");
  define_function<swap_contents>(module, "swap_contents");
  define_function<offset_in_root>(module, "offset_in_root");
  define_function<alias>(module, "alias");
  define_function<watch>(module, "watch");
  define_function<set_shared>(module, "set_shared");
  define_function<is_shared>(module, "is_shared");
  define_function<version>(module, "version");
  define_function<whole_storage>(module, "whole_storage");
  define_function<is_readonly>(module, "is_readonly");
}

}  // namespace xt
