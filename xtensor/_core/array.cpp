#include "_core/array.h"

#include <bit>
#include <vector>

#include "_core/primitive.h"

namespace xt {

PyTypeObject* array_type;
int64_t hooked_arrays = 0;

namespace {

// An owner may hold an export of an array that has an owner, and so on without limit. Owners
// that die while another is being released wait their turn, so the stack stays flat.
void release_owner(PyObject* owner) {
  thread_local std::vector<PyObject*>* waiting = nullptr;
  if (waiting) return waiting->push_back(owner);
  std::vector<PyObject*> queue;
  waiting = &queue;
  Py_DECREF(owner);
  while (!queue.empty()) {
    owner = queue.back();
    queue.pop_back();
    Py_DECREF(owner);
  }
  waiting = nullptr;
}

void release_storage(Storage* storage) {
  if (!storage || --storage->references) return;
  Py_XDECREF(storage->watchers);
  if (storage->owner) {
    release_owner(storage->owner);
  } else if (storage->block.data || storage->block.handle) {
    storage->device->backend->release(storage->block);
  }
  PyMem_Free(storage);
}

// An Array without storage. The collector tracks it only once it has a base or a hook, without
// which it cannot be part of a cycle.
ArrayRef new_object(PyTypeObject* type) {
  ArrayRef x = ArrayRef::steal(type == array_type ? object(PyObject_GC_New(Array, type))
                                                  : type->tp_alloc(type, 0));
  new (&x->tensor) Tensor;
  x->storage = nullptr;
  x->base = nullptr;
  x->hook = x->weak_references = nullptr;
  x->readonly = false;
  return x;
}

ArrayRef new_root(Device* device) {
  ArrayRef x = new_object(array_type);
  void* memory = PyMem_Malloc(sizeof(Storage));
  if (!memory) throw std::bad_alloc();
  x->storage = new (memory) Storage{1, {}, device};
  return x;
}

ArrayRef share_storage(Array* x, const Tensor& tensor, PyTypeObject* type) {
  ArrayRef result = new_object(type);
  result->tensor = tensor;
  result->storage = x->storage;
  ++x->storage->references;
  result->readonly = x->readonly;
  return result;
}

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
Ref is_shared(ArrayRef x) { return to_python(x->storage->shared); }
Ref is_readonly(ArrayRef x) { return to_python(x->readonly); }

Ref set_shared(ArrayRef x, bool shared) {
  x->storage->shared = shared;
  return none();
}

// The watchers that are still alive, with the others struck off the list.
Ref live_watchers(Storage* storage) {
  const Ref references = Ref::steal(PyList_New(0));
  Ref alive = Ref::steal(PyList_New(0));
  const Ref listed = Ref::steal(PyList_AsTuple(storage->watchers));
  for (PyObject* reference : items_of(listed)) {
    const Ref watcher = call_with(reference);
    if (watcher == Py_None) continue;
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

ArrayRef to_array(PyObject* value) {
  if (Array* x = if_array(value)) return ArrayRef::borrow(x);
  const Ref converted = call_with(callbacks.asarray, value);
  if (Array* x = if_array(converted)) return ArrayRef::borrow(x);
  fail(ErrorType::type, "expected an array, not ", type_name(converted));
}

ArrayRef new_array(const Dims& shape, DType dtype, Device* device, const Layout* order) {
  const int64_t nbytes = checked_nbytes(shape, dtype);
  ArrayRef x = new_root(device);
  x->storage->block = device->backend->allocate(nbytes);
  x->tensor.shape = shape;
  x->tensor.dtype = dtype;
  x->tensor.data = x->storage->block.data;
  order ? set_dense_strides_like(x->tensor, *order) : set_dense_strides(x->tensor);
  return x;
}

ArrayRef new_view(Array* x, const Tensor& tensor) {
  ArrayRef view = share_storage(x, tensor, array_type);
  view->base = x->base ? x->base : x;
  Py_INCREF(object(view->base));
  PyObject_GC_Track(view.get());
  return view;
}

ArrayRef new_alias(Array* x, PyTypeObject* type) { return share_storage(x, x->tensor, type); }

ArrayRef import_array(const Tensor& tensor, Device* device, PyObject* owner, bool readonly) {
  checked_nbytes(tensor.shape, tensor.dtype);
  const Span span = byte_span(tensor);
  ArrayRef x = new_root(device);
  x->storage->block = {tensor.data + span.begin, span.end - span.begin};
  x->storage->owner = Py_NewRef(owner);
  x->storage->shared = true;
  x->tensor = tensor;
  x->readonly = readonly || may_overlap_itself(tensor);
  return x;
}

void require_same_device(const Array* a, const Array* b) {
  if (a->device() == b->device()) return;
  fail(ErrorType::value, "operands are on different devices, ", a->device()->name, " and ",
       b->device()->name, "; move one with to_device");
}

void require_writable(const Array* x) {
  if (!x->readonly) return;
  fail(ErrorType::value, "the destination is read-only",
       may_overlap_itself(x->tensor) ? ", as its elements share memory" : "",
       "; write to a copy instead");
}

void announce_write(Array* x) {
  if (!x->storage->watchers) return;
  const Ref listed = live_watchers(x->storage);
  for (PyObject* watcher : items_of(listed)) call_with(watcher, object(x));
}

void array_dealloc(PyObject* self) {
  Array* x = reinterpret_cast<Array*>(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Parking parking;
  if (x->weak_references) PyObject_ClearWeakRefs(self);
  array_clear(self);
  release_storage(x->storage);
  parking.armed = false;
  x->tensor.~Tensor();
  type->tp_free(self);
  Py_DECREF(type);
}

int array_traverse(PyObject* self, visitproc visit, void* arg) {
  Array* x = reinterpret_cast<Array*>(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(x->base);
  Py_VISIT(x->hook);
  return 0;
}

int array_clear(PyObject* self) {
  Array* x = reinterpret_cast<Array*>(self);
  if (x->hook) --hooked_arrays;
  Py_CLEAR(x->hook);
  Py_CLEAR(x->base);
  return 0;
}

void bind_hooks(PyObject* module) {
  define_function<set_hook>(module, "set_hook");
  define_function<get_hook>(module, "get_hook");
  define_function<root>(module, "root");
  define_function<alias>(module, "alias");
  define_function<watch>(module, "watch");
  define_function<set_shared>(module, "set_shared");
  define_function<is_shared>(module, "is_shared");
  define_function<is_readonly>(module, "is_readonly");
}

}  // namespace xt
