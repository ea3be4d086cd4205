// What Python can ask about the memory of an Array, and the watchers that hear of writes to it.
#include <bit>
#include <unordered_set>

#include "_core/binding.h"
#include "_core/fuse/selection.h"
#include "_core/fuse/shared_inputs.h"
#include "_core/layer.h"

namespace xt {
namespace {

Ref root(LazyArray x) { return ArrayRef::borrow(x->base ? x->base : x.get()); }
Ref is_on_shared_memory(LazyArray x) { return to_python(is_shared(x->storage)); }
Ref version(LazyArray x) { return to_python(x->storage->version); }
Ref storage_serial(LazyArray x) { return to_python(x->storage->serial); }
Ref next_storage_serial() { return to_python(storages_made); }
Ref is_held_by_others(LazyArray x) {
  return to_python(fuse::stays_exposed(x->storage) && is_shared(x->storage));
}
Ref has_layers(LazyArray x) { return to_python(root_of(x)->slots != nullptr); }
Ref arrays_on_storage(LazyArray x) {
  return to_python(x->storage->references - x->storage->holders);
}
Ref is_readonly(LazyArray x) { return to_python(x->readonly); }

// Unlike `data_ptr`, this is only for reading at once, so work that merely reads x can go on
// waiting.
Ref address(ArrayRef x) { return to_python(int64_t{reinterpret_cast<intptr_t>(x->tensor.data)}); }

Ref set_shared(LazyArray x, bool shared) {
  if (shared) fuse::settle_for_write(x);
  x->storage->shared = x->storage->lent = shared;
  return none();
}

// The offset of the storage's first byte from x's first element, and how many bytes it has.
Ref storage_extent(LazyArray x) {
  const Block& block = x->storage->block;
  return make_tuple(int64_t{block.data - x->tensor.data}, block.nbytes);
}

Ref overlaps_itself(Dims shape, Dims strides, DType dtype) {
  if (shape.size() != strides.size()) {
    fail(ErrorType::value, "strides ", strides, " do not match shape ", shape);
  }
  return to_python(may_overlap_itself({{shape, strides}, nullptr, dtype}));
}

// `x` becomes a root that is no scalar, with the slots that the layers give to an alias of it.
Ref make_root(LazyArray x) {
  x->scalar = false;
  if (!x->base) return none();
  const ArrayRef alias = to_array(invoke_with(primitives.alias, object(x.get())));
  swap_slots(x, alias);
  join_aliases(x, alias);
  Py_CLEAR(x->base);
  return none();
}

// For arrays whose identity others hold. Earlier views of each stay on their old storage.
Ref swap_contents(LazyArray x, LazyArray y) {
  if (x->base || y->base) fail(ErrorType::value, "only roots can swap their contents");
  do {
    fuse::settle(x), fuse::settle(y);
    KernelScope::wait_for_all();  // a kernel on another thread may be reading either
  } while (x->link || y->link);
  std::swap(x->storage, y->storage);
  std::swap(x->tensor, y->tensor);
  std::swap(x->readonly, y->readonly);
  std::swap(x->exported, y->exported);
  swap_slots(x, y);
  return none();
}

// `x` takes the shape, strides and dtype of a view of it, as by `x.shape = ...`.
Ref take_layout(LazyArray x, LazyArray view) {
  if (x->storage != view->storage) fail(ErrorType::value, "the layout is that of other memory");
  if (root_of(x)->slots) {
    fail(ErrorType::value, "this array is followed by a transform, so its layout cannot change in ",
         "place; use reshape or view");
  }
  do {
    fuse::resolve_readers(x->storage);
    fuse::settle_for_write(x);
    KernelScope::wait_for_all();
  } while (x->storage->holders);
  x->tensor = view->tensor;
  x->scalar = false;
  return none();
}

Ref set_readonly(LazyArray x, bool readonly) {
  x->readonly = readonly || may_overlap_itself(x->tensor);
  return none();
}

// The object whose memory `x` shares with others, or None.
Ref lender(LazyArray x) {
  const bool is_borrowed =
      x->storage->owner && fuse::stays_exposed(x->storage) && x->storage->shared;
  return is_borrowed ? Ref::borrow(x->storage->owner) : none();
}

Ref offset_of_view(LazyArray view) { return to_python(offset_in_root(view)); }

// The other roots in the ring of x's.
Ref aliases_of(LazyArray x) {
  Ref found = Ref::steal(PyList_New(0));
  const Array* root = root_of(x);
  for (Array* other = root->next_alias; other && other != root; other = other->next_alias) {
    // An instance of a subclass stays in the ring while its attributes are released.
    if (other->storage == x->storage && Py_REFCNT(other))
      check(PyList_Append(found, object(other)));
  }
  return found;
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

Ref watch_array(LazyArray x, PyObject* watcher) {
  watch(x->storage, watcher);
  return none();
}

// For a layer that writes to other memory in x's place.
Ref tell_watchers(LazyArray x) {
  announce_deferred_write(x);
  return none();
}

}  // namespace

// Weakly, since a watcher usually holds an alias, and the collector cannot see into a Storage.
void watch(Storage* storage, PyObject* watcher) {
  PyObject*& watchers = storage->watchers;
  if (!watchers) watchers = Ref::steal(PyList_New(0)).release();
  check(PyList_Append(watchers, Ref::steal(PyWeakref_NewRef(watcher, nullptr))));
  const size_t count = PyList_GET_SIZE(watchers);
  if (count >= 16 && std::has_single_bit(count)) live_watchers(storage);
}

void announce_write(Array* x) {
  announce_deferred_write(x);
  fuse::settle_for_write(x);
}

// A watcher that returns True is not told again.
void announce_deferred_write(Array* x) {
  if (fuse::unresolved_count) fuse::resolve_readers(x->storage);
  if (!x->storage->watchers || PyList_GET_SIZE(x->storage->watchers) == 0) return;
  static int64_t writes = 0;
  x->storage->version = ++writes;
  const Ref listed = live_watchers(x->storage);
  const Ceiling ceiling(Ceiling::switched_on, nullptr);  // watchers are no part of the write
  std::unordered_set<PyObject*> done;
  for (PyObject* watcher : items_of(listed)) {
    if (call_with(watcher, object(x)) == Py_True) done.insert(watcher);
  }
  if (!done.empty() && x->storage->watchers) live_watchers(x->storage, done);
}

void bind_storage(PyObject* module) {
  define_function<root>(module, "root");
  define_function<make_root>(module, "make_root");
  define_function<swap_contents>(module, "swap_contents");
  define_function<take_layout>(module, "take_layout");
  define_function<set_readonly>(module, "set_readonly");
  define_function<lender>(module, "lender");
  define_function<offset_of_view>(module, "offset_in_root");
  define_function<aliases_of>(module, "aliases_of");
  define_function<tell_watchers>(module, "tell_watchers");
  define_function<storage_serial>(module, "storage_serial");
  define_function<next_storage_serial>(module, "next_storage_serial");
  define_function<is_held_by_others>(module, "is_held_by_others");
  define_function<watch_array>(module, "watch");
  define_function<address>(module, "address");
  define_function<set_shared>(module, "set_shared");
  define_function<is_on_shared_memory>(module, "is_shared");
  define_function<version>(module, "version");
  define_function<storage_extent>(module, "storage_extent");
  define_function<overlaps_itself>(module, "overlaps_itself");
  define_function<has_layers>(module, "has_layers");
  define_function<arrays_on_storage>(module, "arrays_on_storage");
  define_function<is_readonly>(module, "is_readonly");
}

}  // namespace xt
