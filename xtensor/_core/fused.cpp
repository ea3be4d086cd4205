// The way from a fused op, which `fused.py` defines, to its back end's kernel.
#include <vector>

#include "_core/binding.h"
#include "_core/copy.h"

namespace xt {
namespace {

const char* name_of(PyObject* op) {
  if (const Primitive* primitive = if_primitive(op)) return to_text(primitive->name);
  fail(ErrorType::type, "expected a fused op, not ", type_name(op));
}

Ref has_kernel(PyObject* op, ArrayRef x) {
  return to_python(x->tensor.size() && x->backend().has_fused(name_of(op), x->tensor.dtype));
}

void for_each_item(PyObject* dict, const auto& take) {
  if (!PyDict_Check(dict)) fail(ErrorType::type, "expected a dict, not ", type_name(dict));
  PyObject *name, *value;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &name, &value);) {
    take(to_text(name), value);
  }
}

// The addresses that a kernel writes to.
class WrittenSpans {
 public:
  void add(const Tensor& x) { spans_.push_back(addresses_of(x)); }

  // In order, and each reaching as far as any before it, so that a search takes few steps.
  void sort() {
    std::sort(spans_.begin(), spans_.end(), [](Span a, Span b) { return a.begin < b.begin; });
    for (int i = 1; i < spans_.size(); ++i)
      spans_[i].end = std::max(spans_[i].end, spans_[i - 1].end);
  }

  bool meet(const Tensor& x) const {
    const Span own = addresses_of(x);
    const Span* next = std::partition_point(spans_.begin(), spans_.end(),
                                            [=](Span other) { return other.end <= own.begin; });
    return next != spans_.end() && next->begin < own.end;
  }

 private:
  static Span addresses_of(const Tensor& x) {
    const Span span = byte_span(x);
    const int64_t first = reinterpret_cast<intptr_t>(x.data);
    return {first + span.begin, first + span.end};
  }

  SmallVector<Span, 8> spans_;
};

// Adds each array of a dict, as `prepare` gives it. A value is an array, None, or a tuple of those.
void add_arrays(FusedCall& call, PyObject* dict, const auto& prepare) {
  for_each_item(dict, [&](const char* name, PyObject* value) {
    const bool repeated = PyTuple_Check(value);
    const Args items = repeated ? items_of(value) : Args(&value, 1);
    call.arrays.push_back({name, call.tensors.size(), int(items.size()), repeated});
    for (PyObject* item : items) {
      call.tensors.push_back(item == Py_None ? nullptr : &prepare(to_array(item))->tensor);
    }
  });
}

// A value is a number or a named tuple of them.
void add_options(FusedCall& call, PyObject* dict) {
  const auto add = [&](const char* name, const char* field, PyObject* value) {
    const bool is_real = PyFloat_Check(value);
    call.numbers.push_back({name, field, is_real, is_real ? 0 : check(PyLong_AsLongLong(value)),
                            is_real ? PyFloat_AS_DOUBLE(value) : 0});
  };
  for_each_item(dict, [&](const char* name, PyObject* value) {
    if (!PyTuple_Check(value)) return add(name, "", value);
    const Ref fields =
        Ref::steal(PyObject_GetAttrString(value, "_fields"));  // its class keeps them
    for (size_t i = 0; i < items_of(value).size(); ++i) {
      add(name, to_text(Ref::borrow(PyTuple_GetItem(fields, i))), items_of(value)[i]);
    }
  });
}

// Arrays that are read are copied if they overlap one that is written, or unless they are dense or
// the kernel is `strided`. Gives the call's flag.
Ref launch_kernel(PyObject* op, PyObject* written, PyObject* read, PyObject* options,
                  bool strided) {
  FusedCall call;
  std::vector<ArrayRef> held;
  held.reserve(8);
  // Aliases, because another thread may give an array other contents while the kernel runs.
  const auto hold = [&](Array* x) -> Array* {
    held.push_back(new_alias(x));
    require_same_device(held[0], x);
    return held.back();
  };
  WrittenSpans spans;
  add_arrays(call, written, [&](Array* x) {
    require_writable(x);
    spans.add(x->tensor);
    return hold(x);
  });
  spans.sort();
  const size_t written_count = held.size();
  add_arrays(call, read, [&](Array* x) {
    const bool as_it_is = (strided || x->tensor.is_dense()) && !spans.meet(x->tensor);
    return as_it_is ? hold(x) : hold(copy_as(x, x->tensor.dtype, true));
  });
  if (written_count == 0 || written_count == held.size()) {
    fail(ErrorType::value, "a kernel must read one array and write one");
  }
  call.dtype = held[written_count]->tensor.dtype;
  add_options(call, options);

  const char* name = name_of(op);
  int64_t work = 0;
  for (const ArrayRef& x : held) work += x->tensor.size();
  for (size_t i = 0; i < written_count; ++i) announce_write(held[i]);
  {
    const KernelScope scope(held[0]->device(), work);
    held[0]->backend().fused(name, call);
  }
  return to_python(call.flag);
}

}  // namespace

void bind_fused(PyObject* module) {
  define_function<has_kernel>(module, "has_kernel");
  define_function<launch_kernel>(module, "launch_kernel");
}

}  // namespace xt
