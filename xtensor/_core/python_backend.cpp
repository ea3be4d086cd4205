// Lets a back end be written in Python. A Tensor arrives there as (data, dtype, shape, strides),
// where data is an address, or the bytes of the element if it is an immediate scalar. Kernels are
// told the dtype to work in, and for a map also that of its result.
#include "_core/device.h"
#include "_core/values.h"

namespace xt {
namespace {

Ref address(const char* data) { return Ref::steal(PyLong_FromVoidPtr(const_cast<char*>(data))); }

Ref word(uint64_t value) { return Ref::steal(PyLong_FromUnsignedLongLong(value)); }

Ref pack(const Tensor* x) {
  if (!x) return none();
  const Ref data = x->immediate ? Ref::steal(PyBytes_FromStringAndSize(x->data, itemsize(x->dtype)))
                                : address(x->data);
  return make_tuple(data, x->dtype, x->shape, x->strides);
}

Ref pack(const Index& index) {
  return make_tuple(pack(&index.positions), index.extent, index.stride, int64_t{index.axis});
}

template <class T>
Ref pack(std::span<T> items) {
  Ref tuple = Ref::steal(PyTuple_New(items.size()));
  for (size_t i = 0; i < items.size(); ++i)
    PyTuple_SET_ITEM(tuple.get(), i, pack(items[i]).release());
  return tuple;
}

class PythonBackend final : public Backend {
 public:
  explicit PythonBackend(PyObject* methods) : methods_(Ref::borrow(methods)) {}

  // The method returns (address, owner), and the memory lives as long as the owner.
  Block allocate(int64_t nbytes) override {
    Ref result = forward("allocate", nbytes);
    const int64_t data = to_integer(Ref::steal(PySequence_GetItem(result, 0)));
    return {reinterpret_cast<char*>(data), nbytes, result.release()};
  }
  void release(const Block& block) noexcept override { Py_DECREF(object(block.handle)); }

  void upload(char* to, const char* from, int64_t nbytes) override {
    forward("upload", address(to), address(from), nbytes);
  }
  void download(char* to, const char* from, int64_t nbytes) override {
    forward("download", address(to), address(from), nbytes);
  }
  void copy_from_peer(char* to, const char* from, int peer, int64_t nbytes) override {
    forward("copy_from_peer", address(to), address(from), int64_t{peer}, nbytes);
  }
  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override {
    dtype = working_dtype(op, dtype);
    forward("map", info(op).name, dtype, result_dtype(op, dtype), pack(&out),
            pack(std::span(in, info(op).arity)));
  }
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              const Tensor* centre) override {
    Dims listed;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (contains(axes, axis)) listed.push_back(axis);
    }
    forward("reduce", name(op), working_dtype(op, dtype), pack(&out), pack(&x), listed,
            pack(centre));
  }
  void scan(Reduction op, const Tensor& out, const Tensor& x) override {
    forward("scan", name(op), working_dtype(op, out.dtype), pack(&out), pack(&x));
  }
  void argsort(const Tensor& out, const Tensor& x, bool descending) override {
    forward("argsort", pack(&out), pack(&x), descending);
  }
  void top_k(const Tensor& out, const Tensor& x, bool largest) override {
    forward("top_k", pack(&out), pack(&x), largest);
  }
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override {
    forward("search", pack(&out), pack(&sorted), pack(&values), right);
  }
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override {
    forward("gather", pack(&out), pack(&x), pack(indices), trusted);
  }
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override {
    forward("scatter", pack(&x), pack(indices), pack(&values));
  }
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override {
    forward("accumulate", name(op), pack(&x), pack(indices), pack(&values), trusted);
  }
  void random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) override {
    forward("random_bits", pack(&out), word(key), word(stream), word(first));
  }
  int64_t count(const Tensor& mask) override { return to_integer(forward("count", pack(&mask))); }
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override {
    forward("compact", pack(&out), pack(x), pack(&mask));
  }
  bool has_matmul(DType dtype) override { return forward("has_matmul", dtype) == Py_True; }
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override {
    forward("matmul", pack(&out), pack(&a), pack(&b));
  }

 private:
  template <class... Values>
  Ref forward(const char* method, const Values&... values) {
    return call_with(Ref::steal(PyObject_GetAttrString(methods_, method)), to_python(values)...);
  }

  Ref methods_;
};

}  // namespace

Backend* make_python_backend(PyObject* methods) { return new PythonBackend(methods); }

}  // namespace xt
