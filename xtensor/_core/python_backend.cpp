// Lets a back end be written in Python, and still be quick to call.
//
// A kernel's method plans a call and does not make it. It is told all but the addresses and the
// values of scalars, and returns a function that takes those, as the bytes of 64-bit words. The
// function is kept in the back end's dict `plans`, so a call like an earlier one goes straight to
// it.
//
// A scalar is described by the number of its word. A Tensor is described by the back end's
// `tensor(word, offset, dtype, shape, strides, immediate)`: its data lies `offset` bytes after the
// multiple of 16 that the word holds, or if it is immediate in that word and the next.
//
// A FusedCall is described by a dict of its arguments, in which a record is a dict of its fields
// and a float is the back end's `scalar(word)`.
#include <bit>

#include "_core/device.h"
#include "_core/values.h"

namespace xt {
namespace {

constexpr uintptr_t kAlignment = 16;
constexpr Py_ssize_t kMostPlans = 4096;

Ref address(const char* data) { return Ref::steal(PyLong_FromVoidPtr(const_cast<char*>(data))); }

int64_t misalignment(const Tensor* x) {
  return x->immediate ? 0 : reinterpret_cast<uintptr_t>(x->data) % kAlignment;
}

template <class T>
concept Sequence = requires(T items) { items.begin(); };

// A call, split into what its plan depends on and what the plan is given.
class Call {
 public:
  Ref key() const { return as_bytes(key_); }
  Ref words() const { return as_bytes(words_); }

  void add(bool value) { key_.push_back(value); }
  void add(int64_t value) { key_.push_back(value); }
  void add(DType dtype) { key_.push_back(static_cast<int>(dtype)); }
  void add(uint64_t scalar) { words_.push_back(scalar); }
  void add(double scalar) { words_.push_back(std::bit_cast<uint64_t>(scalar)); }
  // Only for names that live as long as the process.
  void add(const char* name) { key_.push_back(reinterpret_cast<intptr_t>(name)); }

  void add(const Tensor* x) {
    if (!x) return key_.push_back(-1);
    key_.push_back(static_cast<int>(x->dtype) | x->ndim() << 8 | misalignment(x) << 16 |
                   x->immediate << 24);
    key_.append(x->shape.begin(), x->shape.end());
    key_.append(x->strides.begin(), x->strides.end());
    if (!x->immediate) return add(uint64_t{reinterpret_cast<uintptr_t>(x->data)} - misalignment(x));
    uint64_t bits[2] = {};
    std::memcpy(bits, x->data, itemsize(x->dtype));
    words_.append(bits, bits + 2);
  }
  void add(const Index& index) {
    add(&index.positions), add(index.extent), add(index.stride), add(int64_t{index.axis});
  }
  // The names need no place in the key, since an op always passes the same ones.
  void add(const FusedCall& call) {
    add(call.tensors);
    for (const FusedCall::Number& x : call.numbers) x.is_real ? add(x.real) : add(x.integer);
  }
  void add(const Sequence auto& items) {
    key_.push_back(items.size());
    for (const auto& item : items) add(item);
  }

 private:
  static Ref as_bytes(const auto& words) {
    const char* first = reinterpret_cast<const char*>(words.begin());
    return Ref::steal(PyBytes_FromStringAndSize(first, 8 * words.size()));
  }

  SmallVector<int64_t, 64> key_;
  SmallVector<uint64_t, 16> words_;
};

// The arguments of a planning method. It numbers the words as a Call adds them.
class Description {
 public:
  Description(PyObject* tensor, PyObject* scalar) : tensor_(tensor), scalar_(scalar) {}

  Ref of(const auto& value) { return to_python(value); }
  Ref of(uint64_t) { return to_python(word_++); }
  Ref of(double) { return to_python(word_++); }

  Ref of(const Tensor* x) {
    if (!x) return none();
    const int64_t word = std::exchange(word_, word_ + 1 + x->immediate);
    const Ref fields =
        make_tuple(word, misalignment(x), x->dtype, x->shape, x->strides, x->immediate);
    return call(tensor_, items_of(fields));
  }
  Ref of(const Index& index) {
    return make_tuple(of(&index.positions), index.extent, index.stride, int64_t{index.axis});
  }
  Ref of(const FusedCall& call) {
    Ref named = Ref::steal(PyDict_New());
    for (const FusedCall::Arrays& x : call.arrays) {
      const std::span own(&call.tensors[x.first], x.count);
      check(PyDict_SetItemString(named, x.name, x.grouped ? of(own) : of(own[0])));
    }
    for (const FusedCall::Number& x : call.numbers) {
      const Ref value = x.is_real ? call_with(scalar_, of(x.real)) : of(x.integer);
      const Ref name = to_python(x.name), fields = Ref::steal(PyDict_New());
      PyObject* owner =
          *x.field ? Ref::borrow(PyDict_SetDefault(named, name, fields)).get() : named.get();
      check(PyDict_SetItemString(owner, *x.field ? x.field : x.name, value));
    }
    return named;
  }
  Ref of(const Sequence auto& items) {
    const Ref listed = Ref::steal(PyList_New(0));
    for (const auto& item : items) check(PyList_Append(listed, of(item)));
    return Ref::steal(PyList_AsTuple(listed));
  }

 private:
  PyObject *tensor_, *scalar_;
  int64_t word_ = 0;
};

class PythonBackend final : public Backend {
 public:
  explicit PythonBackend(PyObject* methods)
      : methods_(Ref::borrow(methods)),
        allocate_(attribute("allocate")),
        has_matmul_(attribute("has_matmul")),
        has_fused_(attribute("has_fused")),
        plans_(attribute("plans")) {
    if (!PyDict_Check(plans_)) fail(ErrorType::type, "a back end's plans must be a dict");
  }

  // The method returns (address, owner), and the memory lives as long as the owner.
  Block allocate(int64_t nbytes) override {
    Ref result = call_with(allocate_, to_python(nbytes));
    const int64_t data = to_integer(Ref::steal(PySequence_GetItem(result, 0)));
    return {reinterpret_cast<char*>(data), nbytes, result.release()};
  }
  void release(const Block& block) noexcept override { Py_DECREF(object(block.handle)); }

  void upload(char* to, const char* from, int64_t nbytes) override {
    call_with(attribute("upload"), address(to), address(from), to_python(nbytes));
  }
  void download(char* to, const char* from, int64_t nbytes) override {
    call_with(attribute("download"), address(to), address(from), to_python(nbytes));
  }
  void copy_from_peer(char* to, const char* from, int peer, int64_t nbytes) override {
    call_with(attribute("copy_from_peer"), address(to), address(from), to_python(int64_t{peer}),
              to_python(nbytes));
  }
  bool has_matmul(DType dtype) override {
    return call_with(has_matmul_, to_python(dtype)) == Py_True;
  }
  bool has_sort() override { return call_with(attribute("has_sort")) == Py_True; }
  bool has_fused(const char* name, DType dtype) override {
    return call_with(has_fused_, to_python(name), to_python(dtype)) == Py_True;
  }

  // Kernels are told the dtype to work in, and for a map also that of its result.
  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override {
    dtype = working_dtype(op, dtype);
    run("map", info(op).name, dtype, result_dtype(op, dtype), &out, std::span(in, info(op).arity));
  }
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              double divisor) override {
    Dims listed;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (contains(axes, axis)) listed.push_back(axis);
    }
    run("reduce", info(op).name, info(op).method_name, working_dtype(op, dtype), &out, &x, listed,
        divisor);
  }
  void scan(Reduction op, const Tensor& out, const Tensor& x) override {
    run("scan", info(op).name, working_dtype(op, out.dtype), &out, &x);
  }
  void argsort(const Tensor& out, const Tensor& x, bool descending) override {
    run("argsort", &out, &x, descending);
  }
  void sort(const Tensor& out, const Tensor& x, bool descending) override {
    run("sort", &out, &x, descending);
  }
  void top_k(const Tensor& out, const Tensor& x, bool largest) override {
    run("top_k", &out, &x, largest);
  }
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override {
    run("search", &out, &sorted, &values, right);
  }
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override {
    run("gather", &out, &x, indices, trusted);
  }
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override {
    run("scatter", &x, indices, &values);
  }
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override {
    run("accumulate", info(op).name, &x, indices, &values, trusted);
  }
  void random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) override {
    run("random_bits", &out, key, stream, first);
  }
  int64_t count(const Tensor& mask) override { return to_integer(run("count", &mask)); }
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override {
    run("compact", &out, x, &mask);
  }
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override {
    run("matmul", &out, &a, &b);
  }
  void fused(const char* name, const FusedCall& call) override {
    call.flag = run("fused", name, call) == Py_True;
  }

 private:
  Ref attribute(const char* name) { return Ref::steal(PyObject_GetAttrString(methods_, name)); }

  template <class... Values>
  Ref run(const char* method, const Values&... values) {
    Call made;
    made.add(method), (made.add(values), ...);
    const Ref key = made.key();
    PyObject* known = PyDict_GetItem(plans_, key);
    const Ref function = known ? Ref::borrow(known) : plan(key, method, values...);
    return call_with(function, made.words());
  }

  template <class... Values>
  [[gnu::noinline]] Ref plan(PyObject* key, const char* method, const Values&... values) {
    const Ref tensor = attribute("tensor"), scalar = attribute("scalar");
    Description description(tensor, scalar);
    const Ref described[] = {description.of(values)...};  // braces keep these in order
    SmallVector<PyObject*, 8> args;
    for (const Ref& value : described) args.push_back(value);
    Ref function = call(attribute(method), Args(args.begin(), args.size()));
    if (PyDict_GET_SIZE(plans_.get()) >= kMostPlans) PyDict_Clear(plans_);
    check(PyDict_SetItem(plans_, key, function));
    return function;
  }

  Ref methods_, allocate_, has_matmul_, has_fused_, plans_;
};

}  // namespace

Backend* make_python_backend(PyObject* methods) { return new PythonBackend(methods); }

}  // namespace xt
