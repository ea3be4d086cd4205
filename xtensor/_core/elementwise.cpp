// One primitive per row of the op table: `add(x1, x2)` or `add(x1, x2, out)`.
#include "_core/elementwise.h"

#include <cfloat>

#include "_core/copy.h"
#include "_core/operand.h"
#include "_core/primitive.h"

namespace xt {
namespace {

bool is_comparison(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

Array* output_of(Op op, Args args) {
  const size_t arity = info(op).arity;
  if (args.size() != arity) require_arguments(args, arity + 1);
  if (args.size() == arity || args[arity] == Py_None) return nullptr;
  if (Array* out = if_array(args[arity])) return out;
  fail(ErrorType::type, "out must be an xtensor array, not ", type_name(args[arity]));
}

Ref apply(Op op, Args args, Array* out = nullptr);

template <class... Objects>
Ref apply_to(Op op, Objects... objects) {
  PyObject* const args[] = {objects...};
  return apply(op, args);
}

// No type holds both uint64 and a signed integer, and float64 would round them. A negative
// number compares as -1 does with 0, and any other fits uint64.
Ref compare_mixed_signs(Op op, const Operand* operands, Device* device, Array* out) {
  const int side = operands[0].dtype() == DType::uint64;
  ArrayRef pair[2];
  for (int k = 0; k < 2; ++k) {
    pair[k] = operands[k].array() ? ArrayRef::borrow(operands[k].array())
                                  : new_array({}, operands[k].dtype(), device);
    if (operands[k].scalar()) fill(device, pair[k]->tensor, operands[k].scalar());
  }
  const Ref negative = apply_to(Op::less, object(pair[side].get()), Py_False);
  pair[side] = copy_as(pair[side], DType::uint64);
  const Ref otherwise = apply_to(op, object(pair[0].get()), object(pair[1].get()));
  const bool holds = op == Op::not_equal || (op != Op::equal && (op >= Op::greater) == side);
  PyObject* const choice[] = {negative, holds ? Py_True : Py_False, otherwise};
  return apply(Op::where, choice, out);
}

bool are_strong_integers(const Operand* operands) {
  return !operands[0].is_weak() && !operands[1].is_weak() && is_integer(operands[0].dtype()) &&
         is_integer(operands[1].dtype());
}

void require_natural_exponent(const Operand& exponent, DType dtype) {
  if (kind(exponent.dtype()) != Kind::signed_integer || kind(dtype) != Kind::signed_integer) return;
  Ref least;
  if (const Array* x = exponent.array()) {
    if (x->tensor.size() == 0) return;
    least = read_extreme(x, Reduction::min);
  } else {
    least = Ref::steal(PyNumber_Long(exponent.scalar()));
  }
  if (compare_to_range(least, DType::uint64) < 0) {
    fail(ErrorType::value, "integers cannot be raised to the negative power ", least.get(),
         "; cast the base to a floating dtype");
  }
}

bool equals(const Operand& x, int number) {
  if (!x.is_weak() || x.dtype() == DType::complex128) return false;
  return PyFloat_CheckExact(x.scalar()) ? PyFloat_AS_DOUBLE(x.scalar()) == number
                                        : PyNumber_AsSsize_t(x.scalar(), nullptr) == number;
}

// A comparison with a Python integer that the array's dtype cannot hold has one answer for every
// element, which a comparison with an infinity also gives.
const Tensor* as_infinity(Operand& x, DType& dtype) {
  if (!x.is_weak() || x.dtype() != DType::int64 || !is_integer(dtype)) return nullptr;
  const int side = compare_to_range(x.scalar(), dtype);
  if (side == 0) return nullptr;
  dtype = DType::float64;
  return &x.immediate(to_item(Ref::steal(PyFloat_FromDouble(side * HUGE_VAL)), dtype), dtype);
}

// Whether single precision would turn a Python number into an infinity, a zero or a subnormal.
bool exceeds_single(const Operand& x) {
  if (!x.is_weak()) return false;
  const auto exceeds = [](double value) {
    const double size = std::abs(value);
    return size > FLT_MAX ? size < HUGE_VAL : size < FLT_MIN && size > 0;
  };
  if (x.dtype() != DType::complex128) return exceeds(check(PyFloat_AsDouble(x.scalar())));
  return exceeds(PyComplex_RealAsDouble(x.scalar())) || exceeds(PyComplex_ImagAsDouble(x.scalar()));
}

// The dtype that an op on `dtype` computes in, which keeps the value of a Python number among its
// operands: only the result is rounded. A comparison does round the number, so that `x == 0.1`
// finds where 0.1 was stored.
DType computing_dtype(Op op, DType dtype, std::span<const Operand> operands) {
  if (!is_half(dtype) && real_part(dtype) != DType::float32) return dtype;
  if (info(op).result != Result::same || op == Op::copy || op == Op::nextafter) return dtype;
  return std::ranges::any_of(operands, exceeds_single) ? promote(dtype, DType::float64)
                                                       : widened(dtype);
}

[[noreturn]] void fail_shapes(std::span<const Operand> operands) {
  std::string shapes;
  for (const Operand& x : operands) {
    if (!x.array()) continue;
    shapes += shapes.empty() ? "" : " and ";
    describe(shapes, x.array()->tensor.shape);
  }
  fail(ErrorType::value, "shapes ", shapes, " cannot be broadcast together");
}

// Results follow the operands' order in memory, unless one of full shape is row-major.
const Layout* result_order(std::span<const Operand> operands, const Dims& shape) {
  const Layout* order = nullptr;
  for (const Operand& x : operands) {
    if (shape.size() < 2 || !x.array() || x.array()->tensor.shape != shape) continue;
    if (x.array()->tensor.is_contiguous()) return nullptr;
    if (!order) order = memory_order(x.array()->tensor);
  }
  return order;
}

Ref apply(const Op given, Args args, Array* out) {
  Op op = given;
  Operand storage[kMaxArity];
  const std::span<Operand> operands(storage, info(op).arity);
  Promotion promotion;
  const Array* placed = out;
  Dims shape;
  for (size_t k = 0; k < operands.size(); ++k) operands[k].set(args[k]);
  for (const Operand& x : operands) {
    if (&x != storage || op != Op::where) promotion.add(x.dtype(), x.is_weak());
    if (!x.array()) continue;
    if (placed) require_same_device(placed, x.array());
    placed = x.array();
    if (shape.empty()) {
      shape = placed->tensor.shape;
    } else if (shape != placed->tensor.shape && !broadcast_into(shape, placed->tensor.shape)) {
      fail_shapes(operands);
    }
  }
  Device* device = placed ? placed->device() : to_device(Py_None);
  const DType promoted = promotion.result(lift(info(op).category, DType::int8) == DType::float16);
  if (op != Op::copy && op != Op::where) require_computable(promoted);
  DType dtype = lift(info(op).category, promoted);
  if (!accepts(info(op).category, dtype)) {
    std::string types;
    for (const Operand& x : operands)
      (types += types.empty() ? "" : " and ") += info(x.dtype()).name;
    fail(ErrorType::type, "not defined for ", types);
  }

  const Tensor* in[kMaxArity] = {};
  if (is_comparison(op)) {
    if (dtype == DType::float64 && are_strong_integers(storage)) {
      return compare_mixed_signs(op, storage, device, out);
    }
    for (int k = 0; k < 2; ++k) {
      if (!operands[1 - k].is_weak()) in[k] = as_infinity(operands[k], dtype);
    }
  } else if (op == Op::pow) {
    if (is_integer(dtype)) require_natural_exponent(operands[1], dtype);
    if (equals(operands[1], 2)) op = Op::square;
    if (kind(dtype) == Kind::real && equals(operands[1], -1)) op = Op::reciprocal;
  }

  const DType result_type = result_dtype(op, dtype);
  if (out) require_output(out, result_type, shape);
  dtype = computing_dtype(op, dtype, operands);
  if (out && op != Op::copy && out->tensor.dtype != result_type &&
      (is_half(result_type) || result_dtype(op, dtype) != result_type)) {
    // A back end would not round to the result's dtype on the way to that of `out`.
    const Ref rounded = apply(given, args);
    PyObject* const source[] = {rounded};
    return apply(Op::copy, source, out);
  }
  for (size_t k = 0; k < operands.size(); ++k) {
    if (out) operands[k].separate_from(out->tensor);
    if (!in[k]) in[k] = &operands[k].tensor(operand_dtype(op, k, dtype));
  }
  if (out) announce_write(out);
  ArrayRef result = out ? ArrayRef::borrow(out)
                        : new_array(shape, result_type, device, result_order(operands, shape));
  if (const int64_t size = result->tensor.size()) {
    const KernelScope scope(result->device(), size);
    result->backend().map(op, dtype, result->tensor, in);
  }
  return result;
}

Ref run(Primitive* self, Args args) {
  return apply(Op(self->code), args, output_of(Op(self->code), args));
}

// A hook sees `out=` as the op and then an assignment, so that only two primitives ever write.
Ref divert(Primitive* self, PyObject* hook, Args args) {
  const Args inputs = args.first(std::min<size_t>(args.size(), info(Op(self->code)).arity));
  Array* out = output_of(Op(self->code), args);
  if (!out) return call_hook(self, hook, inputs);
  const ArrayRef result = to_array(invoke(self, inputs));
  require_output(out, result->tensor.dtype, result->tensor.shape);
  invoke_with(primitives.assign, object(out), object(result.get()));
  return ArrayRef::borrow(out);
}

}  // namespace

void require_output(const Array* out, DType dtype, const Dims& shape) {
  require_writable(out);
  if (kind(dtype) > kind(out->tensor.dtype)) {
    fail(ErrorType::type, "a result of dtype ", dtype, " cannot be written to an array of dtype ",
         out->tensor.dtype);
  }
  if (shape != out->tensor.shape && !broadcasts_to(shape, out->tensor.shape)) {
    fail(ErrorType::value, "a result of shape ", shape, " cannot be written to an array of shape ",
         out->tensor.shape);
  }
}

void bind_elementwise(PyObject* module) {
  const Ref ops = Ref::steal(PyModule_New("xtensor._native.ops"));
  for (int code = 0; code < kOpCount; ++code) {
    primitives.elementwise[code] = add_primitive(ops, kOps[code].name, run, code);
    primitives.elementwise[code]->divert = divert;
  }
  check(PyModule_AddObjectRef(module, "ops", ops));
}

}  // namespace xt
