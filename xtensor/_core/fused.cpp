// The way to a back end's fused kernels: whole operations, which it knows by name.
#include <unordered_set>
#include <vector>

#include "_core/copy.h"
#include "_core/primitive.h"

namespace xt {
namespace {

// The same text, at one address for as long as the process lives.
const char* lasting(PyObject* name) {
  static auto& names = *new std::unordered_set<std::string>;
  const char* text = PyUnicode_AsUTF8(name);
  if (!text) throw PythonError();
  return names.insert(text).first->c_str();
}

Span addresses_of(const Tensor& x) {
  const Span span = byte_span(x);
  const int64_t first = reinterpret_cast<intptr_t>(x.data);
  return {first + span.begin, first + span.end};
}

// An array may be None. Those that are read are copied if they overlap a result, or unless they are
// dense or the kernel is `strided`. Gives the call's flag.
Ref fused(PyObject* name, PyObject* written, PyObject* read, PyObject* integers, PyObject* reals,
          bool strided) {
  const Ref results = Ref::steal(PySequence_Tuple(written));
  const Ref operands = Ref::steal(PySequence_Tuple(read));
  const Ref whole = Ref::steal(PySequence_Tuple(integers));
  const Ref fractional = Ref::steal(PySequence_Tuple(reals));
  FusedCall call;
  for (PyObject* n : items_of(whole)) call.integers.push_back(check(PyLong_AsLongLong(n)));
  for (PyObject* n : items_of(fractional)) call.reals.push_back(check(PyFloat_AsDouble(n)));

  // Aliases, because another thread may give an array other contents while the kernel runs.
  std::vector<ArrayRef> held;
  held.reserve(items_of(results).size() + items_of(operands).size());
  const auto hold = [&](PyObject* value) -> Array* {
    if (value == Py_None) return nullptr;
    Array* x = held.emplace_back(new_alias(to_array(value)));
    require_same_device(held[0], x);
    return x;
  };
  SmallVector<Span, 8> filled;
  for (PyObject* value : items_of(results)) {
    const Array* x = hold(value);
    call.written.push_back(x ? &x->tensor : nullptr);
    if (!x) continue;
    require_writable(x);
    filled.push_back(addresses_of(x->tensor));
  }
  if (call.written.empty() || !call.written[0]) fail(ErrorType::value, "a kernel needs a result");
  // In order, and each reaching as far as any before it, so that a search takes few steps.
  std::sort(filled.begin(), filled.end(), [](Span a, Span b) { return a.begin < b.begin; });
  for (int i = 1; i < filled.size(); ++i)
    filled[i].end = std::max(filled[i].end, filled[i - 1].end);
  const auto is_filled = [&](Span own) {
    const Span* next = std::partition_point(filled.begin(), filled.end(),
                                            [=](Span other) { return other.end <= own.begin; });
    return next != filled.end() && next->begin < own.end;
  };
  for (PyObject* value : items_of(operands)) {
    Array* x = hold(value);
    if (x && ((!strided && !x->tensor.is_dense()) || is_filled(addresses_of(x->tensor)))) {
      x = held.back() = copy_as(x, x->tensor.dtype, true);
    }
    call.read.push_back(x ? &x->tensor : nullptr);
  }

  const char* text = lasting(name);
  int64_t work = 0;
  for (const ArrayRef& x : held) work += x->tensor.size();
  for (int i = 0; i < filled.size(); ++i) announce_write(held[i]);
  {
    const KernelScope scope(held[0]->device(), work);
    held[0]->backend().fused(text, call);
  }
  return to_python(call.flag);
}

}  // namespace

void bind_fused(PyObject* module) { define_function<fused>(module, "fused"); }

}  // namespace xt
