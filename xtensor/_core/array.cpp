#include "_core/array.h"

#include <vector>

#include "_core/fuse/pending.h"
#include "_core/layer.h"
#include "_core/numpy/conversion.h"
#include "_core/values.h"

namespace xt {

PyTypeObject* array_type;

namespace {

// Dead records that wait for reuse, under the GIL. Python's allocator would take a sixth of the
// time of a small operation.
template <class T>
class FreeList {
 public:
  T* take() { return count_ ? items_[--count_] : nullptr; }
  bool put(T* item) {
#ifdef XT_ADDRESS_SANITIZER
    return false;  // so that a use after the release is seen
#endif
    if (count_ == std::size(items_)) return false;
    items_[count_++] = item;
    return true;
  }

 private:
  size_t count_ = 0;
  T* items_[256];
};

FreeList<PyObject> free_arrays;
FreeList<Storage> free_storages;

// An owner may hold an export of an array that has an owner, and so on without limit. Owners
// that die while another is being released wait their turn, so the stack stays flat.
void release_owner(PyObject* owner) {
  if (Py_REFCNT(owner) > 1) return Py_DECREF(owner);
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

PyObject* allocate_object(PyTypeObject* type) {
  if (type != array_type) return type->tp_alloc(type, 0);
  PyObject* dead = free_arrays.take();
  return dead ? PyObject_Init(dead, type) : object(PyObject_GC_New(Array, type));
}

// An Array without storage. The collector tracks it only once it has a base or slots, without
// which it cannot be part of a cycle.
ArrayRef new_object(PyTypeObject* type) {
  ArrayRef x = ArrayRef::steal(allocate_object(type));
  new (&x->tensor) Tensor;
  x->storage = nullptr;
  x->exported = false;
  x->base = nullptr;
  x->link = nullptr;
  x->next_alias = nullptr;
  x->slots = nullptr;
  x->weak_references = nullptr;
  x->is_unresolved = x->readonly = x->scalar = false;
  return x;
}

Storage* new_storage(Device* device) {
  void* memory = free_storages.take();
  if (!memory) memory = PyMem_Malloc(sizeof(Storage));
  if (!memory) throw std::bad_alloc();
  Storage* storage = new (memory) Storage;  // braces would clear all of it first
  storage->device = device;
  return storage;
}

ArrayRef new_root(Device* device) {
  ArrayRef x = new_object(array_type);
  x->storage = new_storage(device);
  return x;
}

bool is_unplaced_address(const char* data) {
  return reinterpret_cast<uintptr_t>(data) >> 60 == reinterpret_cast<uintptr_t>(kUnplaced) >> 60;
}

// For an Array whose address is not a real one. The storage may have been placed since that
// address was worked out, as reading an index or making an object can bring about a flush.
[[gnu::noinline]] void follow_placement(Array* x) {
  Storage* storage = x->storage;
  if (is_placed(storage)) {
    x->tensor.data = storage->block.data + offset_in(storage, x->tensor);
    return;
  }
  x->next_unplaced = std::exchange(storage->unplaced, x);
  x->link = &storage->unplaced;
  if (x->next_unplaced) x->next_unplaced->link = &x->next_unplaced;
}

// The caller's reference must keep `*storage` alive. It is read only once the object is made.
ArrayRef new_object_on(Storage* const& storage, const Tensor& tensor, PyTypeObject* type) {
  ArrayRef result = new_object(type);
  // Item by item, as in `set_dense_layout`.
  result->tensor.shape.append(tensor.shape.begin(), tensor.shape.end());
  result->tensor.strides.append(tensor.strides.begin(), tensor.strides.end());
  result->tensor.data = tensor.data;
  result->tensor.dtype = tensor.dtype;
  result->storage = storage;
  ++storage->references;
  if (is_unplaced_address(tensor.data)) [[unlikely]]
    follow_placement(result);
  return result;
}

ArrayRef share_storage(Array* x, const Tensor& tensor, PyTypeObject* type) {
  ArrayRef result = new_object_on(x->storage, tensor, type);
  result->readonly = x->readonly;
  result->scalar = x->scalar && tensor.ndim() == 0 && type == array_type;
  return result;
}

void set_dense_layout(Array* x, const Dims& shape, DType dtype, const Layout* order) {
  // The shape item by item: a wide copy would wait for the narrow stores before it.
  x->tensor.shape.append(shape.begin(), shape.end());
  x->tensor.dtype = dtype;
  x->scalar = shape.empty();
  x->tensor.data = x->storage->block.data;
  order ? set_dense_strides_like(x->tensor, *order) : set_dense_strides(x->tensor);
}

}  // namespace

ArrayRef to_array(PyObject* value) {
  if (Array* x = if_array(value)) return ArrayRef::borrow(fuse::resolve(x));
  if (to_device(Py_None) == &host &&
      (Py_IS_TYPE(value, numpy.ndarray) || default_float() == DType::float64)) {
    if (ArrayRef x = quick_array(value)) return x;
  }
  const Ref converted = call_with(callbacks.asarray, value);
  if (Array* x = if_array(converted)) return ArrayRef::borrow(fuse::resolve(x));
  fail(ErrorType::type, "expected an array, not ", type_name(converted));
}

ArrayRef to_settled_array(PyObject* value) {
  ArrayRef x = to_array(value);
  fuse::settle(x);
  return x;
}

ArrayRef new_scalar(const void* item, DType dtype) {
  Item value;  // read first, as making the object may run any code
  copy_item(value.bytes, item, dtype);
  ArrayRef x = new_root(&host);
  x->storage->block = {x->tensor.data = x->storage->item, itemsize(dtype)};
  copy_item(x->tensor.data, value.bytes, dtype);
  x->tensor.dtype = dtype;
  x->scalar = true;
  return x;
}

ArrayRef new_array(const Dims& shape, DType dtype, Device* device, const Layout* order) {
  if (shape.empty() && device == &host) return new_scalar(Item().bytes, dtype);
  const int64_t nbytes = checked_nbytes(shape, dtype);
  ArrayRef x = new_root(device);
  new (&x->storage->block) Block(device->backend->allocate(nbytes));  // in place, to spare a copy
  set_dense_layout(x, shape, dtype, order);
  return x;
}

ArrayRef new_unplaced_array(const Dims& shape, DType dtype, Device* device, const Layout* order) {
  const int64_t nbytes = checked_nbytes(shape, dtype);
  ArrayRef x = new_root(device);
  x->storage->block = {kUnplaced, nbytes};
  set_dense_layout(x, shape, dtype, order);
  follow_placement(x);
  return x;
}

Storage* new_unplaced_storage(Device* device, int64_t nbytes) {
  Storage* storage = new_storage(device);
  storage->block = {kUnplaced, nbytes};
  return storage;
}

void take_contents(Array* x, const Array* y) {
  x->tensor = y->tensor;
  ++y->storage->references;
  Storage* old = std::exchange(x->storage, y->storage);
  if (!is_placed(x->storage)) follow_placement(x);
  x->is_unresolved = false;
  release_storage(old);
}

void place(Storage* storage, const Block& block) {
  storage->block = block;
  for (Array* x = std::exchange(storage->unplaced, nullptr); x; x = x->next_unplaced) {
    x->link = nullptr;
    follow_placement(x);
  }
}

int64_t offset_in(const Storage* storage, const Tensor& x) {
  const char* start = is_unplaced_address(x.data) ? kUnplaced : storage->block.data;
  return reinterpret_cast<intptr_t>(x.data) - reinterpret_cast<intptr_t>(start);
}

void release_storage(Storage* storage) {
  if (!storage || --storage->references > storage->holders) return;
  if (storage->holders) return fuse::note_unreferenced(storage);
  Py_XDECREF(storage->watchers);
  if (storage->owner) {
    release_owner(storage->owner);
  } else if ((storage->block.data || storage->block.handle) && is_placed(storage) &&
             !storage->is_inline()) {
    storage->device->backend->release(storage->block);
  }
  if (!free_storages.put(storage)) PyMem_Free(storage);
}

ArrayRef new_array_on(Storage* storage, const Tensor& tensor) {
  const Pin pin(storage);  // making an object can run a finalizer, and so a flush
  return new_object_on(storage, tensor, array_type);
}

ArrayRef new_view(Array* x, const Tensor& tensor) {
  ArrayRef view = share_storage(x, tensor, array_type);
  view->base = x->base ? x->base : x;
  Py_INCREF(object(view->base));
  PyObject_GC_Track(view.get());
  return view;
}

ArrayRef new_alias(Array* x, PyTypeObject* type) { return share_storage(x, x->tensor, type); }

void join_aliases(Array* root, Array* other) {
  if (!other->next_alias) other->next_alias = other->previous_alias = other;
  root->previous_alias = other;
  root->next_alias = std::exchange(other->next_alias, root);
  root->next_alias->previous_alias = root;
}

int64_t offset_in_root(const Array* view) {
  const Array* root = root_of(view);
  if (root->storage != view->storage) {
    fail(ErrorType::value, "this view was taken before its array moved to other memory");
  }
  const int64_t offset = view->tensor.data - root->tensor.data;
  const Span own = byte_span(view->tensor), whole = byte_span(root->tensor);
  if (view->tensor.size() && (offset + own.begin < whole.begin || offset + own.end > whole.end)) {
    fail(ErrorType::value, "this view reaches outside the array that it was taken from");
  }
  return offset;
}

ArrayRef import_array(const Tensor& tensor, Device* device, PyObject* owner, bool readonly) {
  const int64_t nbytes = checked_nbytes(tensor.shape, tensor.dtype);
  const bool is_contiguous = nbytes && tensor.is_contiguous();
  const Span span = is_contiguous ? Span{0, nbytes} : byte_span(tensor);
  ArrayRef x = new_root(device);
  x->storage->block = {tensor.data + span.begin, span.end - span.begin};
  x->storage->owner = Py_NewRef(owner);
  x->storage->shared = true;
  x->tensor = tensor;
  x->readonly = readonly || (!is_contiguous && may_overlap_itself(tensor));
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

void array_dealloc(PyObject* self) {
  Array* x = reinterpret_cast<Array*>(self);
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Parking parking;
  if (x->next_alias) {
    x->next_alias->previous_alias = x->previous_alias;
    x->previous_alias->next_alias = x->next_alias;
  }
  if (x->is_unresolved) fuse::forget_selection(x);
  if (x->weak_references) PyObject_ClearWeakRefs(self);
  array_clear(self);
  if (x->exported) --x->storage->exports;
  if (x->link && (*x->link = x->next_unplaced)) x->next_unplaced->link = x->link;
  release_storage(x->storage);
  parking.armed = false;
  x->tensor.~Tensor();
  if (type != array_type || !free_arrays.put(self)) type->tp_free(self);
  Py_DECREF(type);
}

int array_traverse(PyObject* self, visitproc visit, void* arg) {
  Array* x = reinterpret_cast<Array*>(self);
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(x->base);
  for (const Slot* slot = x->slots; slot; slot = slot->lower) {
    Py_VISIT(slot->layer);
    Py_VISIT(slot->value);
  }
  return 0;
}

int array_clear(PyObject* self) {
  Array* x = reinterpret_cast<Array*>(self);
  if (x->slots) clear_slots(x);
  Py_CLEAR(x->base);
  return 0;
}

}  // namespace xt
