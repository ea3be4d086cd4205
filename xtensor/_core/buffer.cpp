// Sharing memory by address: the buffer protocol in both directions, and raw pointers.
#include "_core/buffer.h"

#include "_core/binding.h"

namespace xt {
namespace {

// Every way of handing memory to others starts here. They may write, so it counts as a write.
// The memory is shared for as long as the result lives.
Ref export_memory(ArrayRef x) {
  announce_write(x);
  ArrayRef alias = new_alias(x);
  alias->exported = true;
  ++alias->storage->exports;
  fuse::settle_for_write(alias);  // making it may have let another thread defer a write
  return alias;
}

// A NumPy array in native byte order.
Ref from_numpy(PyObject* array) {
  if (!PyObject_TypeCheck(array, numpy.ndarray))
    fail(ErrorType::type, "expected NumPy's array, not ", type_name(array));
  return import_ndarray(array, to_dtype(fields_of(array).dtype));
}

Ref from_pointer(int64_t address, Dims shape, Dims strides, DType dtype, Device* device,
                 PyObject* owner, bool readonly) {
  if (shape.size() != strides.size()) {
    fail(ErrorType::value, "strides ", strides, " do not match shape ", shape);
  }
  return import_array({{shape, strides}, reinterpret_cast<char*>(address), dtype}, device, owner,
                      readonly);
}

char required_order(int flags) {
  if ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS) return 'F';
  if ((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS) return 'A';
  return (flags & PyBUF_C_CONTIGUOUS) == PyBUF_STRIDES ? 0 : 'C';
}

void get_buffer(Array* self, Py_buffer* view, int flags) {
  if (self->device() != &host) {
    fail(ErrorType::buffer, "an array on ", self->device()->name, " has no buffer");
  }
  const char* format = info(self->tensor.dtype).format;
  if (!format && (flags & PyBUF_FORMAT)) {
    fail(ErrorType::buffer, "the buffer protocol has no format for ", self->tensor.dtype);
  }
  ArrayRef x = to_settled_array(invoke_with(primitives.export_memory, object(self)));
  if (x->readonly && (flags & PyBUF_WRITABLE)) fail(ErrorType::buffer, "the array is read-only");
  Tensor& tensor = x->tensor;
  *view = {.buf = tensor.data,
           .len = tensor.size() * itemsize(tensor.dtype),
           .itemsize = itemsize(tensor.dtype),
           .readonly = x->readonly,
           .ndim = tensor.ndim(),
           .format = flags & PyBUF_FORMAT ? const_cast<char*>(format) : nullptr,
           .shape = reinterpret_cast<Py_ssize_t*>(tensor.shape.begin()),
           .strides = reinterpret_cast<Py_ssize_t*>(tensor.strides.begin())};
  if (const char order = required_order(flags); order && !PyBuffer_IsContiguous(view, order)) {
    fail(ErrorType::buffer, "a contiguous buffer is needed, but the strides are ", tensor.strides);
  }
  if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) view->strides = nullptr;
  // Some that ask for plain bytes, as torch.frombuffer does, release the buffer and go on using it.
  if (!(flags & PyBUF_FORMAT)) x->storage->shared = x->storage->lent = true;
  if (!(flags & PyBUF_ND)) view->shape = nullptr, view->ndim = 1;
  view->obj = x.release();
}

}  // namespace

ArrayRef import_ndarray(PyObject* array, DType dtype) {
  // The second flag is on the writable views that `broadcast_arrays` gives.
  constexpr unsigned kWritable = 0x400, kWarnsOnWrite = 1u << 31;
  const NDArray& given = fields_of(array);
  Tensor tensor{{Dims(given.shape, given.shape + given.ndim),
                 Dims(given.strides, given.strides + given.ndim)},
                given.data,
                dtype};
  // NumPy gives any stride to an axis that is never stepped along.
  if (tensor.is_contiguous()) set_dense_strides(tensor);
  return import_array(tensor, &host, array,
                      (given.flags & (kWritable | kWarnsOnWrite)) != kWritable);
}

int array_get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  return guarded([&] { return get_buffer(reinterpret_cast<Array*>(self), view, flags), 0; }, -1);
}

void bind_buffers(PyObject* module) {
  primitives.export_memory = declare<export_memory>(module, {"export", Family::exchange, {"x"}});
  define_function<from_numpy>(module, "from_numpy");
  define_function<from_pointer>(module, "from_pointer");
}

}  // namespace xt
