// The way from a fused op, which `fused.py` defines, to its back end's kernel.
#include <vector>

#include "_core/binding.h"
#include "_core/copy.h"

namespace xt {
namespace {

const Primitive& to_op(PyObject* op) {
  if (const Primitive* primitive = if_primitive(op)) return *primitive;
  fail(ErrorType::type, "expected a fused op, not ", type_name(op));
}

Args to_items(PyObject* tuple) {
  if (!PyTuple_Check(tuple)) fail(ErrorType::type, "expected a tuple, not ", type_name(tuple));
  return items_of(tuple);
}

// The operands of a call, of which a grouped op has several under each name.
class NamedOperands {
 public:
  NamedOperands(const Primitive& op, PyObject* operands)
      : op_(op), names_(items_of(op.operands)), operands_(to_items(operands)) {
    if (names_.empty() || operands_.empty() || operands_.size() % names_.size()) {
      fail(ErrorType::type, "expected groups of the operands ", op.operands);
    }
  }

  // These call `take(name, operands)`.
  void for_each_written(const auto& take) const { for_each(true, take); }
  void for_each_read(const auto& take) const { for_each(false, take); }

 private:
  void for_each(bool written, const auto& take) const {
    const Args writes = items_of(op_.writes);
    for (size_t k = 0; k < names_.size(); ++k) {
      if ((std::ranges::find(writes, names_[k]) != writes.end()) != written) continue;
      SmallVector<PyObject*, 8> own;
      for (size_t i = k; i < operands_.size(); i += names_.size()) own.push_back(operands_[i]);
      take(to_text(names_[k]), Args(own.begin(), own.size()));
    }
  }

  const Primitive& op_;
  Args names_, operands_;
};

// A kernel takes no empty first operand, and writes in place only to dense ones.
Ref has_kernel(PyObject* given, PyObject* operands) {
  const Primitive& op = to_op(given);
  const NamedOperands named(op, operands);
  const ArrayRef x = to_array(items_of(operands)[0]);
  bool fits = x->tensor.size() && x->backend().has_fused(to_text(op.name), x->tensor.dtype);
  if (!fits || items_of(op.writes).empty()) return to_python(fits);
  named.for_each_written([&](const char*, Args arrays) {
    for (PyObject* value : arrays) {
      const Array* y = if_array(value) ? fuse::resolve(if_array(value)) : nullptr;
      fits &= !y || (y->tensor.size() && y->tensor.is_dense());
    }
  });
  return to_python(fits);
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

// Adds arrays or Nones under one name. `prepare` gives what the kernel gets for an array.
void add_arrays(FusedCall& call, const char* name, Args values, bool grouped, const auto& prepare) {
  call.arrays.push_back({name, call.tensors.size(), int(values.size()), grouped});
  for (PyObject* value : values) {
    call.tensors.push_back(value == Py_None ? nullptr : &prepare(to_settled_array(value))->tensor);
  }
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
Ref launch_kernel(PyObject* given, PyObject* results, PyObject* operands, PyObject* options,
                  bool strided) {
  const Primitive& op = to_op(given);
  const NamedOperands named(op, operands);
  const bool grouped = op.arity == Arity::grouped;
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
  const auto for_writing = [&](Array* x) {
    require_writable(x);
    spans.add(x->tensor);
    return hold(x);
  };
  const auto for_reading = [&](Array* x) {
    const bool as_it_is = (strided || x->tensor.is_dense()) && !spans.meet(x->tensor);
    return as_it_is ? hold(x) : hold(row_major_copy(x, x->tensor.dtype));
  };
  for_each_item(results, [&](const char* name, PyObject* value) {
    add_arrays(call, name, Args(&value, 1), false, for_writing);
  });
  named.for_each_written(
      [&](const char* name, Args values) { add_arrays(call, name, values, grouped, for_writing); });
  spans.sort();
  const size_t written_count = held.size();
  named.for_each_read(
      [&](const char* name, Args values) { add_arrays(call, name, values, grouped, for_reading); });
  if (written_count == 0 || written_count == held.size()) {
    fail(ErrorType::value, "a kernel must read one array and write one");
  }
  call.dtype = held[written_count]->tensor.dtype;
  add_options(call, options);

  const char* name = to_text(op.name);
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
