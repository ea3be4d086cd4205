// How a back end that is written in Python plans its calls, and how the plans are remembered.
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
//
// A value of a Group is ("load", "cast" or the name of its op, dtype, args), and a store is
// (operand, value).
#pragma once

#include <bit>

#include "_core/backend.h"
#include "_core/values.h"

namespace xt::python {

constexpr uintptr_t kAlignment = 16;

inline int64_t misalignment(const Tensor* x) {
  return x->immediate ? 0 : reinterpret_cast<uintptr_t>(x->data) % kAlignment;
}

// Of the (address, owner) that a back end allocates.
inline char* address_of(PyObject* memory) {
  return reinterpret_cast<char*>(to_integer(Ref::steal(PySequence_GetItem(memory, 0))));
}

template <class T>
concept Sequence = requires(T items) { items.begin(); };

// A call, split into what its plan depends on and what the plan is given.
class Call {
 public:
  Ref key() const { return as_bytes(key_); }
  std::string key_string() const {
    return {reinterpret_cast<const char*>(key_.begin()), sizeof(int64_t) * key_.size()};
  }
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
  void add(const Group::Value& x) {
    static_assert(kMaxArity == 3);
    key_.push_back(int(x.kind) << 16 | int(x.op) << 8 | int(x.dtype));
    key_.push_back(int64_t{x.args[0]} << 40 | int64_t{x.args[1]} << 20 | x.args[2]);
  }
  void add(const Group::Store& x) { key_.push_back(int64_t{x.operand} << 32 | x.value); }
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
  Ref of(const Group::Value& x) {
    using enum Group::Value::Kind;
    const char* name = x.kind == op ? info(x.op).name : x.kind == load ? "load" : "cast";
    return make_tuple(name, x.dtype, Dims(x.args, x.args + std::max(x.arity(), 1)));
  }
  Ref of(const Group::Store& x) { return make_tuple(int64_t{x.operand}, int64_t{x.value}); }
  Ref of(const Sequence auto& items) {
    const Ref listed = Ref::steal(PyList_New(0));
    for (const auto& item : items) check(PyList_Append(listed, of(item)));
    return Ref::steal(PyList_AsTuple(listed));
  }

 private:
  PyObject *tensor_, *scalar_;
  int64_t word_ = 0;
};

// A planned function, and the words to call it with.
struct Launch {
  Ref function, words;

  Ref operator()() const { return call_with(function, words); }
};

class Planner {
 public:
  explicit Planner(PyObject* methods) : methods_(Ref::borrow(methods)), plans_(attribute("plans")) {
    if (!PyDict_Check(plans_)) fail(ErrorType::type, "a back end's plans must be a dict");
  }

  Ref attribute(const char* name) const {
    return Ref::steal(PyObject_GetAttrString(methods_, name));
  }

  template <class... Values>
  Launch find(const char* method, const Values&... values) const {
    Call made;
    made.add(method), (made.add(values), ...);
    const Ref key = made.key();
    PyObject* known = PyDict_GetItem(plans_, key);
    return {known ? Ref::borrow(known) : plan(key, method, values...), made.words()};
  }

  // Kernels are told the dtype to work in, and for a map also that of its result.
  Launch map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) const {
    dtype = working_dtype(op, dtype);
    return find("map", info(op).name, dtype, result_dtype(op, dtype), &out,
                std::span(in, info(op).arity));
  }

  // The method is given the values of `more` after those of the reduction.
  Launch reduce(const char* method, Reduction op, DType dtype, const Tensor& out, const Tensor& x,
                Axes axes, double divisor, const auto&... more) const {
    Dims listed;
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (contains(axes, axis)) listed.push_back(axis);
    }
    return find(method, info(op).name, info(op).method_name, working_dtype(op, dtype), &out, &x,
                listed, divisor, more...);
  }

 private:
  static constexpr Py_ssize_t kMostPlans = 4096;

  template <class... Values>
  [[gnu::noinline]] Ref plan(PyObject* key, const char* method, const Values&... values) const {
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

  Ref methods_, plans_;
};

}  // namespace xt::python
