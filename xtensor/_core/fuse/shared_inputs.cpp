#include "_core/fuse/shared_inputs.h"

#include "_core/copy.h"
#include "_core/fuse/queue.h"

namespace xt::fuse {
namespace {

// Whether nothing leads to a NumPy array's memory but the one reference to the array.
bool is_sole_owner(PyObject* array) {
  for (Ref base;; array = base) {
    if (!Py_IS_TYPE(array, numpy.ndarray) || Py_REFCNT(array) != 1 + (array == base)) return false;
    const auto* weak = reinterpret_cast<char*>(array) + numpy.ndarray->tp_weaklistoffset;
    if (*reinterpret_cast<PyObject* const*>(weak)) return false;
    const Ref flags = Ref::steal(PyObject_GetAttrString(array, "flags"));
    if (Ref::steal(PyObject_GetAttrString(flags, "owndata")) == Py_True) return true;
    base = Ref::steal(PyObject_GetAttrString(array, "base"));
  }
}

Queue::Snapshot* find_snapshot(const Array* x) {
  Queue* queue = Queue::find(x->device());
  if (!queue) return nullptr;
  const Block& block = x->storage->block;
  for (Queue::Snapshot& known : queue->snapshots) {
    if (known.source == block.data && known.copy->block.nbytes == block.nbytes) return &known;
  }
  return nullptr;
}

}  // namespace

bool stays_exposed(Storage* storage) {
  if (storage->shared && !storage->lent && storage->owner && is_sole_owner(storage->owner)) {
    storage->shared = false;
  }
  return is_exposed(storage);
}

ArrayRef snapshot(Array* x, const Tensor& part) {
  Device* device = x->device();
  const Block block = x->storage->block;
  // Only the CPU can compare without a wait, and a small part does not repay copying the whole.
  int64_t distinct = itemsize(part.dtype);
  for (int axis = 0; axis < part.ndim(); ++axis)
    distinct *= part.strides[axis] ? part.shape[axis] : 1;
  if (device != &host || 4 * distinct < block.nbytes) {
    ArrayRef copy = new_array(part.shape, part.dtype, device, memory_order(part));
    copy_elements(device, copy->tensor, part);
    return copy;
  }
  const int64_t offset = part.data - block.data;
  const auto part_of = [&](Storage* copy) {
    return new_array_on(copy, {part, copy->block.data + offset, part.dtype});
  };
  if (const Queue::Snapshot* known = find_snapshot(x)) {
    ArrayRef copy = part_of(known->copy);
    const auto [begin, end] = byte_span(part);
    const KernelScope scope(device, (end - begin) / 16);
    if (device->backend->are_equal(part.data + begin, copy->tensor.data + begin, end - begin)) {
      return copy;
    }
  }
  const ArrayRef whole = new_array({block.nbytes}, DType::uint8, device);
  copy_elements(device, whole->tensor, {whole->tensor, block.data, DType::uint8});
  return part_of(whole->storage);
}

void keep_snapshot(const Array* x, const Array* copy) {
  Queue* queue = Queue::find(x->device());
  const Block& block = x->storage->block;
  if (!queue || queue->find_buffer(copy->storage) < 0) return;
  if (x->device() != &host || !is_placed(copy->storage) ||
      copy->storage->block.nbytes != block.nbytes)
    return;
  Queue::Snapshot* known = find_snapshot(x);
  (known ? *known : queue->snapshots.emplace_back()) = {block.data, copy->storage};
}

bool has_snapshot(const Array* x) { return find_snapshot(x); }

}  // namespace xt::fuse
