// Operators on scalars, which loops over single elements consist of.
#include "_core/numpy/scalars.h"
#include "_core/fuse/flush.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

struct Number {
  bool is_real, is_real_array = false;
  double real;
  int64_t whole;

  bool read(const void* item, DType dtype) {
    is_real = dtype == DType::float64;
    if (!is_real && dtype != DType::int64) return false;
    is_real ? std::memcpy(&real, item, 8) : std::memcpy(&whole, item, 8);
    if (!is_real) real = whole;
    return true;
  }

  bool read(PyObject* value) {
    if (PyFloat_CheckExact(value)) return read(value + 1, DType::float64);
    if (const Array* x = if_readable(value)) {
      is_real_array = x->tensor.dtype == DType::float64;
      return x->tensor.ndim() == 0 && read(x->tensor.data, x->tensor.dtype);
    }
    if (PyLong_CheckExact(value)) {
      int overflow;
      const int64_t item = PyLong_AsLongLongAndOverflow(value, &overflow);
      return !overflow && read(&item, DType::int64);
    }
    const std::optional<DType> dtype = numpy_scalar_dtype(value);
    return dtype && read(value + 1, *dtype);
  }
};

Ref scalar(double value) { return new_scalar(&value, DType::float64); }
Ref scalar(int64_t value) { return new_scalar(&value, DType::int64); }
Ref scalar(bool value) { return new_scalar(&value, DType::boolean); }

template <class T>
Ref apply(Op op, T a, T b) {
  // clang-format off
  switch (op) {
    case Op::add:           return scalar(a + b);
    case Op::subtract:      return scalar(a - b);
    case Op::multiply:      return scalar(a * b);
    case Op::divide:        return scalar(double(a) / double(b));
    case Op::negative:      return scalar(-a);
    case Op::less:          return scalar(a < b);
    case Op::less_equal:    return scalar(a <= b);
    case Op::greater:       return scalar(a > b);
    case Op::greater_equal: return scalar(a >= b);
    case Op::equal:         return scalar(a == b);
    case Op::not_equal:     return scalar(a != b);
    default:                return {};
  }
  // clang-format on
}

}  // namespace

Ref scalar_operator(Op op, PyObject* a, PyObject* b) {
  Number x, y;
  if (!x.read(a) || !y.read(b) || !may_take_shortcuts() || fuse::settings.everything) return {};
  const bool may_narrow =
      !x.is_real_array && !y.is_real_array && (x.is_real || y.is_real || op == Op::divide);
  if (may_narrow && default_float() != DType::float64) return {};
  if (op == Op::pow && PyLong_CheckExact(b) && y.whole == 2) op = Op::multiply, y = x;
  return x.is_real || y.is_real ? apply(op, x.real, y.real) : apply(op, x.whole, y.whole);
}

}  // namespace xt
