// The Array object: a Tensor on a shared Storage.
#pragma once

#include "_core/device.h"

namespace xt {

namespace fuse {
class Queue;
}
struct Array;
struct Slot;

inline int64_t storages_made = 0;

// Counted under the GIL.
struct Storage {
  int64_t references = 1;  // from Arrays, and one from each of its `holders`
  int64_t serial = storages_made++;
  Block block;
  Device* device;
  PyObject* owner = nullptr;     // keeps imported memory alive
  PyObject* watchers = nullptr;  // weak references to callables that are told before each write
  bool shared = false;           // imported or `lent`, so others can write unseen
  bool lent = false;             // exported for an unknown time
  bool addressed = false;        // its address was asked for, so work on it cannot wait
  int64_t exports = 0;           // how many live arrays are `exported`
  int64_t version = 0;           // which write its watchers last heard of; each has its own

  int holders = 0;                // how many queues of deferred work use it
  int buffer = 0;                 // its number in the last of them
  fuse::Queue* writer = nullptr;  // the one that has yet to write to it, or null
  Array* unplaced = nullptr;      // the first of the Arrays on it, while it has no memory

  alignas(16) char item[16];  // the block of a 0-d array on the CPU, which so needs no allocation

  bool is_inline() const { return block.data == item; }
};

struct Array {
  PyObject ob_base;
  Tensor tensor;
  Storage* storage;
  Array* base;  // the root of a view, and never another view
  Slot* slots;  // of a root: that of its highest layer, or null
  PyObject* weak_references;
  // Its place in the storage's list of `unplaced` Arrays. The link that leads here is else null.
  Array *next_unplaced, **link;
  // A ring of the roots that a program has made of one another, as by `alias`. Else null.
  Array *next_alias, *previous_alias;
  bool exported;       // others hold it for as long as they use its memory
  bool is_unresolved;  // its length is not known yet, and reads as 0; see fuse/selection.h
  bool readonly;
  bool scalar;  // a 0-d result, which stands for a NumPy scalar: it hashes, and `+=` rebinds it

  Device* device() const { return storage->device; }
  Backend& backend() const { return *storage->device->backend; }
};

using ArrayRef = Owned<Array>;

extern PyTypeObject* array_type;

// The Array that `value` is, or null.
inline Array* if_array(PyObject* value) {
  PyTypeObject* type = Py_TYPE(value);
  // Numbers, tuples and NumPy's types are static, and so need no search through their bases.
  const bool is_array = type == array_type || (type->tp_flags & Py_TPFLAGS_HEAPTYPE &&
                                               PyType_IsSubtype(type, array_type));
  return is_array ? reinterpret_cast<Array*>(value) : nullptr;
}

// `value` itself, or what `asarray` makes of it. Its elements may have yet to be computed.
ArrayRef to_array(PyObject* value);
// The same, with elements that can be read.
ArrayRef to_settled_array(PyObject* value);

// Uninitialised and dense, with axes nested as in `order` or else row-major. Without axes it is
// a scalar.
ArrayRef new_array(const Dims& shape, DType dtype, Device* device, const Layout* order = nullptr);
// On the CPU, with a copy of the item.
ArrayRef new_scalar(const void* item, DType dtype);

// A result that has been put off gets its memory only if it is ever stored. Until then its block
// starts at this address, which no machine has, and `place` moves its Arrays.
inline char* const kUnplaced = reinterpret_cast<char*>(uintptr_t{0x48} << 56);
ArrayRef new_unplaced_array(const Dims& shape, DType dtype, Device* device,
                            const Layout* order = nullptr);
inline bool is_placed(const Storage* storage) { return storage->block.data != kUnplaced; }
void place(Storage* storage, const Block& block);
// Bytes from the start of the block to `x`, which may date from before the storage was placed.
int64_t offset_in(const Storage* storage, const Tensor& x);

inline bool is_shared(const Storage* storage) { return storage->shared || storage->exports; }
inline bool is_exposed(const Storage* storage) { return is_shared(storage) || storage->addressed; }
inline bool is_referenced(const Storage* storage) { return storage->references > storage->holders; }
void release_storage(Storage* storage);

// Keeps a storage from being freed while other code runs.
class Pin {
 public:
  explicit Pin(Storage* storage) : storage_(storage) { ++storage->references; }
  Pin(const Pin&) = delete;
  ~Pin() { release_storage(storage_); }

 private:
  Storage* storage_;
};

// For a result that no Array is on. The caller owns the one reference.
Storage* new_unplaced_storage(Device* device, int64_t nbytes);
// Puts a root that has no views on the elements of `y`.
void take_contents(Array* x, const Array* y);

// A new root on any elements of a storage.
ArrayRef new_array_on(Storage* storage, const Tensor& tensor);
// Other elements of x's storage. A view follows its root's slots; an alias is a root of its own.
ArrayRef new_view(Array* x, const Tensor& tensor);
ArrayRef new_alias(Array* x, PyTypeObject* type = array_type);
// Puts a root that is in no ring of aliases into that of another.
void join_aliases(Array* root, Array* other);
// Bytes from the root's first element to the view's. Raises unless it lies within the root.
int64_t offset_in_root(const Array* view);

// Memory that `owner` keeps alive. Elements that overlap each other make it read-only.
ArrayRef import_array(const Tensor& tensor, Device* device, PyObject* owner, bool readonly);

void require_same_device(const Array* a, const Array* b);
void require_writable(const Array* x);
// Has `watcher(x)` called before each write to the storage, until it returns True or dies.
void watch(Storage* storage, PyObject* watcher);
// Comes after all checks, and before the first byte changes. Deferred work on the storage runs
// first.
void announce_write(Array* x);
// In place of that, for a write that is itself deferred.
void announce_deferred_write(Array* x);

inline const Array* root_of(const Array* x) { return x->base ? x->base : x; }
inline Array* root_of(Array* x) { return x->base ? x->base : x; }

// For the Python type.
void array_dealloc(PyObject* self);
int array_traverse(PyObject* self, visitproc visit, void* arg);
int array_clear(PyObject* self);

}  // namespace xt
