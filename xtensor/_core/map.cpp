#include "_core/map.h"

#include <cfloat>

#include "_core/copy.h"
#include "_core/fuse/defer.h"
#include "_core/read.h"

namespace xt {
namespace {

bool are_strong_integers(const Operand* operands) {
  return !operands[0].is_weak() && !operands[1].is_weak() && is_integer(operands[0].dtype()) &&
         is_integer(operands[1].dtype());
}

void require_natural_exponent(const Operand& exponent, DType dtype) {
  if (kind(exponent.dtype()) != Kind::signed_integer || kind(dtype) != Kind::signed_integer) return;
  Ref least;
  if (const Array* x = exponent.array()) {
    least = read_extreme(x, Reduction::min);
  } else {
    least = Ref::steal(PyNumber_Long(exponent.scalar()));
  }
  if (compare_to_range(least, DType::uint64) < 0) {
    fail(ErrorType::value, "integers cannot be raised to the negative power ", least.get(),
         "; cast the base to a floating dtype");
  }
}

// A cheaper op of the base alone, if there is one for this exponent.
Op power_by(const Operand& exponent, DType dtype) {
  if (!exponent.is_weak() || exponent.dtype() == DType::complex128) return Op::pow;
  PyObject* given = exponent.scalar();
  const double number =
      PyFloat_CheckExact(given) ? PyFloat_AS_DOUBLE(given) : PyNumber_AsSsize_t(given, nullptr);
  if (number == 2) return Op::square;
  if (kind(dtype) == Kind::complex) return Op::pow;
  if (number == 3 || number == 4) return number == 3 ? Op::cube : Op::fourth_power;
  constexpr std::pair<double, Op> kOfFloats[] = {{-1, Op::reciprocal},
                                                 {-2, Op::inverse_square},
                                                 {0.5, Op::half_power},
                                                 {-0.5, Op::inverse_root},
                                                 {1.5, Op::three_halves}};
  const auto* found = std::ranges::find(kOfFloats, number, &std::pair<double, Op>::first);
  return kind(dtype) == Kind::real && found != std::end(kOfFloats) ? found->second : Op::pow;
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

// Whether single precision would turn a number into an infinity, a zero or a subnormal.
bool exceeds_single(const Operand& x) {
  if (x.array() || !(x.is_weak() || real_part(x.dtype()) == DType::float64)) return false;
  const auto exceeds = [](double value) {
    const double size = std::abs(value);
    return size > FLT_MAX ? size < HUGE_VAL : size < FLT_MIN && size > 0;
  };
  if (x.dtype() != DType::complex128) return exceeds(check(PyFloat_AsDouble(x.scalar())));
  return exceeds(PyComplex_RealAsDouble(x.scalar())) || exceeds(PyComplex_ImagAsDouble(x.scalar()));
}

bool is_wide_integer(const Operand& x) {
  return !x.is_weak() && is_integer(x.dtype()) && itemsize(x.dtype()) > 2;
}

// Whether rounding an operand changes the result by no more than that rounding.
bool is_well_conditioned(Op op) {
  return op == Op::multiply || op == Op::divide || op == Op::maximum || op == Op::minimum ||
         op == Op::clip;
}

// The dtype that an op on `dtype` computes in, which keeps the value of a number among its
// operands, and of an integer that the default float32 has narrowed: only the result is rounded. A
// comparison does round a Python number, so that `x == 0.1` finds where 0.1 was stored.
DType computing_dtype(Op op, DType dtype, std::span<const Operand> operands) {
  if (!is_half(dtype) && real_part(dtype) != DType::float32) return dtype;
  if (info(op).result != Result::same || op == Op::copy || op == Op::nextafter) return dtype;
  const auto needs_double = [op](const Operand& x) {
    return exceeds_single(x) || (is_wide_integer(x) && !is_well_conditioned(op));
  };
  return std::ranges::any_of(operands, needs_double) ? promote(dtype, DType::float64)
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

}  // namespace

const Layout* result_order(std::span<const Operand> operands, const Dims& shape) {
  const Layout* order = nullptr;
  for (const Operand& x : operands) {
    if (shape.size() < 2 || !x.array() || x.array()->tensor.shape != shape) continue;
    if (x.array()->tensor.is_contiguous()) return nullptr;
    if (!order) order = memory_order(x.array()->tensor);
  }
  return order;
}

// Sets the shape and the device, and gives the dtype that the op takes its operands in.
DType Map::promote_and_broadcast() {
  Promotion promotion;
  const Array* placed = out_;
  for (const Operand& x : operands()) {
    const bool is_condition = &x == operands_ && info(op_).result == Result::select;
    if (!is_condition) promotion.add(x);
    if (!x.array()) continue;
    if (placed) require_same_device(placed, x.array());
    placed = x.array();
    if (shape_.empty()) {
      shape_ = placed->tensor.shape;
    } else if (shape_ != placed->tensor.shape && !broadcast_into(shape_, placed->tensor.shape)) {
      fail_shapes(operands());
    }
  }
  device_ = placed ? placed->device() : to_device(Py_None);
  const DType promoted = promotion.common(info(op_).category.lift == Lift::to_narrowest_float);
  if (!only_moves(op_)) require_computable(promoted);
  const DType dtype = lift(op_, promoted);
  if (computes_in(op_, dtype)) {
    // A copy is a cast to its output, a result of bools has no precision to set, and an output of
    // doubles asks for theirs.
    const bool keeps =
        op_ == Op::copy || result_dtype(op_, dtype) == DType::boolean || is_double(out_);
    return keeps ? dtype : promotion.under_default(dtype);
  }
  std::string types;
  for (const Operand& x : operands())
    (types += types.empty() ? "" : " and ") += info(x.dtype()).name;
  fail(ErrorType::type, "not defined for ", types);
}

Map::Map(Op op, Args given, Array* out) : op_(op), count_(given.size()), out_(out) {
  for (size_t k = 0; k < count_; ++k) operands_[k].set(given[k]);
  DType dtype = promote_and_broadcast();
  if (info(op).result == Result::compare) {
    if (dtype == DType::float64 && are_strong_integers(operands_)) detour_ = Detour::mixed_signs;
    for (int k = 0; k < 2; ++k) {
      if (!operands_[1 - k].is_weak()) inputs_[k] = as_infinity(operands_[k], dtype);
    }
  } else if (op == Op::pow) {
    const bool is_empty = std::ranges::find(shape_, 0) != shape_.end();
    if (is_integer(dtype) && !is_empty) require_natural_exponent(operands_[1], dtype);
    op_ = power_by(operands_[1], dtype);
  }

  result_dtype_ = result_dtype(op_, dtype);
  dtype_ = computing_dtype(op_, dtype, operands());
  if (out) {
    require_output(out, result_dtype_, shape_);
    const bool rounds = is_half(result_dtype_) || result_dtype(op_, dtype_) != result_dtype_;
    if (rounds && op_ != Op::copy && out->tensor.dtype != result_dtype_) {
      detour_ = Detour::rounded_first;
    }
  }
  for (size_t k = 0; k < count_; ++k) {
    if (!inputs_[k]) inputs_[k] = &operands_[k].tensor(operand_dtype(op_, k, dtype_));
  }
}

// Null if the work is not put off, and then the operands are settled.
[[gnu::noinline]] ArrayRef Map::defer() {
  fuse::Source all[kMaxArity];
  for (size_t k = 0; k < count_; ++k) all[k] = {operands_[k].array(), inputs_[k]};
  const fuse::Sources inputs(all, info(op_).arity);
  if (!fuse::should_defer(device_, out_ ? out_->tensor.shape : shape_, result_dtype_, out_,
                          inputs)) {
    for (fuse::Source x : inputs) {
      if (x.array) fuse::settle(x.array);
    }
    return {};
  }
  if (out_) announce_deferred_write(out_);
  ArrayRef result =
      out_ ? ArrayRef::borrow(out_)
           : new_unplaced_array(shape_, result_dtype_, device_, result_order(operands(), shape_));
  fuse::defer_map(op_, dtype_, {result, &result->tensor}, inputs);
  return result;
}

ArrayRef Map::run() {
  if (fuse::settings.in_use) {
    if (ArrayRef result = defer()) return result;
  }
  if (out_) {
    for (size_t k = 0; k < count_; ++k) {
      operands_[k].separate_from(out_->tensor);
      if (const Array* x = operands_[k].array()) inputs_[k] = &x->tensor;
    }
    announce_write(out_);
  }
  ArrayRef result =
      out_ ? ArrayRef::borrow(out_)
           : new_array(shape_, result_dtype_, device_, result_order(operands(), shape_));
  if (const int64_t size = result->tensor.size()) {
    const KernelScope scope(device_, size);
    device_->backend->map(op_, dtype_, result->tensor, inputs_);
  }
  return result;
}

void require_output(const Array* out, DType dtype, const Dims& shape) {
  require_writable(out);
  if (!casts_within_kind(dtype, out->tensor.dtype)) {
    fail(ErrorType::type, "a result of dtype ", dtype, " cannot be written to an array of dtype ",
         out->tensor.dtype);
  }
  if (shape != out->tensor.shape && !broadcasts_to(shape, out->tensor.shape)) {
    fail(ErrorType::value, "a result of shape ", shape, " cannot be written to an array of shape ",
         out->tensor.shape);
  }
}

}  // namespace xt
