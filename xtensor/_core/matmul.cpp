#include "_core/matmul.h"

#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/layer.h"
#include "_core/operand.h"

namespace xt {
namespace {

// Elements. A larger operand is cast a block at a time, and it takes more to keep a GPU busy.
int64_t largest_cast(const Device* device) { return device == &host ? 1 << 21 : 1 << 25; }

// The stack of matrices in `x` broadcast to `batch`.
Tensor stacked(const Tensor& x, Dims batch) {
  batch.append(x.shape.end() - 2, x.shape.end());
  return batch == x.shape ? x : broadcast(x, batch);
}

// Whether a complex product is quicker through the real kernel than through a call of BLAS.
bool suits_real_kernel(const Array* a, const Array* b, DType dtype) {
  constexpr double kMostTerms = 1 << 14;
  if (kind(dtype) != Kind::complex || a->device() != &host) return false;
  const Dims &left = a->tensor.shape, &right = b->tensor.shape;
  const double rows = left.size() > 1 ? left[left.size() - 2] : 1;
  const double results = rows * (right.size() > 1 ? right.back() : 1);
  const bool is_adjacent =
      right.size() == 1 || b->tensor.strides.back() == itemsize(b->tensor.dtype);
  return (results == 1 || results * left.back() <= kMostTerms) && is_adjacent &&
         a->backend().has_matmul(real_part(dtype));
}

// Whether the CPU's float32 kernel should widen the operands as it reads them. Small or shallow
// matrices are quicker cast all at once.
bool reads_as_stored(Array* a, Array* b, DType dtype) {
  const auto is_float = [](DType x) { return x == DType::float32 || is_half(x); };
  const auto fits = [&](DType x) { return is_float(x) || x == DType::int8; };
  if (a->device() != &host || !is_float(dtype) || !fits(a->tensor.dtype) ||
      !fits(b->tensor.dtype)) {
    return false;
  }
  const Dims &left = a->tensor.shape, &right = b->tensor.shape;
  const int64_t lines =
      std::max(left.size() > 1 ? left[left.size() - 2] : 1, right.size() > 1 ? right.back() : 1);
  return left.back() >= 16 && lines >= 1024 / left.back() &&
         a->backend().has_matmul(DType::float32);
}

// With a = p + iq, that is pb + iqb, and each of these is real if `b` is read as twice as wide.
void multiply_complex(const Tensor& out, Tensor a, Tensor b, bool conjugates, char* scratch) {
  const DType real = real_part(out.dtype);
  const int stack = a.ndim() - 2;
  a.insert_axis(stack, 2, itemsize(real));
  b.insert_axis(stack, 2, 0);
  b.shape.back() *= 2, b.strides.back() = itemsize(real);
  Tensor parts{{a.shape}, scratch, a.dtype = b.dtype = real};
  parts.shape.back() = b.shape.back();
  set_dense_strides(parts);
  host.backend->matmul(parts, a, b);
  const auto combine = [&]<class T>(T sign) {
    const int64_t each = parts.shape[stack + 1] * parts.shape.back();
    const T* p = reinterpret_cast<const T*>(scratch);
    for (T *to = reinterpret_cast<T*>(out.data), *end = to + 2 * out.size(); to < end;
         to += each, p += 2 * each) {
      for (int64_t i = 0; i < each; i += 2) {
        to[i] = p[i] - sign * p[each + i + 1];
        to[i + 1] = p[i + 1] + sign * p[each + i];
      }
    }
  };
  real == DType::float32 ? combine(conjugates ? -1.f : 1.f) : combine(conjugates ? -1. : 1.);
}

// A stack goes a piece at a time, so that the parts stay in cache.
void multiply_stacks(Tensor out, Tensor a, Tensor b, bool conjugates, char* scratch, int64_t room) {
  if (out.size() <= room) return multiply_complex(out, a, b, conjugates, scratch);
  const int axis =
      std::ranges::find_if(out.shape, [](int64_t n) { return n > 1; }) - out.shape.begin();
  const int64_t half = out.shape[axis] / 2, rest = out.shape[axis] - half;
  for (const int64_t extent : {half, rest}) {
    for (Tensor* x : {&out, &a, &b}) x->shape[axis] = extent;
    multiply_stacks(out, a, b, conjugates, scratch, room);
    for (Tensor* x : {&out, &a, &b}) x->data += half * x->strides[axis];
  }
}

Ref multiply(ArrayRef x1, ArrayRef x2, bool conjugates) {
  require_same_device(x1, x2);
  require_computable(x2->tensor.dtype);
  const auto mismatch = [&](const auto&... reason) {
    fail(ErrorType::value, "shapes ", x1->tensor.shape, " and ", x2->tensor.shape,
         " do not match: ", reason...);
  };
  if (x1->tensor.ndim() == 0 || x2->tensor.ndim() == 0) mismatch("a 0-d array is no matrix");
  const Dims &left = x1->tensor.shape, &right = x2->tensor.shape;
  const int64_t depth = left.back(), right_depth = right[std::max(0, right.size() - 2)];
  if (depth != right_depth) mismatch(depth, " != ", right_depth);
  const auto stack = [](const Dims& shape) {
    return Dims(shape.begin(), shape.end() - std::min(2, shape.size()));
  };
  Dims batch = stack(left);
  if (!broadcast_into(batch, stack(right))) mismatch("the stacks cannot be broadcast together");

  const DType dtype = result_of(x1->tensor.dtype, x2->tensor.dtype);
  // With an empty operand no kernel runs, where a library would still visit every matrix.
  const bool as_reals = x1->tensor.dtype == x2->tensor.dtype && suits_real_kernel(x1, x2, dtype);
  const bool as_stored = reads_as_stored(x1, x2, dtype);
  const bool native = as_reals || as_stored || x1->backend().has_matmul(dtype) ||
                      x1->tensor.size() == 0 || x2->tensor.size() == 0;
  const DType working = !native && is_half(dtype) ? DType::float32 : dtype;
  const auto hand_back = [&] {
    PyObject* const operands[] = {object(x1.get()), object(x2.get())};
    return call_implementation(callbacks.matmul, operands);
  };
  const auto is_large_cast = [&](const Tensor& x, const Tensor& other) {
    return x.dtype != working && x.size() > largest_cast(x1->device()) && other.size();
  };
  if (!as_stored) {
    if (is_large_cast(x1->tensor, x2->tensor) || is_large_cast(x2->tensor, x1->tensor)) {
      return hand_back();
    }
    x1 = cast_if_needed(x1, working);
    x2 = cast_if_needed(x2, working);
  }
  if (working != dtype)
    return copy_as(to_array(multiply(std::move(x1), std::move(x2), false)), dtype);
  if (!native) return hand_back();

  Tensor a = x1->tensor, b = x2->tensor;
  if (a.ndim() == 1) a.insert_axis(0, 1, 0);
  if (b.ndim() == 1) b.add_axis(1, 0);
  Dims shape = batch;
  shape.push_back(a.shape[a.ndim() - 2]);
  shape.push_back(b.shape.back());
  ArrayRef result = new_array(shape, dtype, x1->device());
  Tensor& out = result->tensor;
  if (depth == 0) {
    fill(x1->device(), out, Py_False);
  } else if (const int64_t size = out.size()) {
    const int64_t room = std::min<int64_t>(size, 1 << 16);
    const ArrayRef scratch = as_reals ? new_array({2 * room}, dtype, &host) : ArrayRef();
    // The work in vectors of products. The depth is capped only so that this cannot overflow.
    const KernelScope scope(x1->device(), size * std::min<int64_t>(depth, 1 << 20) / 16);
    if (as_reals) {
      multiply_stacks(out, stacked(a, batch), stacked(b, batch), conjugates, scratch->tensor.data,
                      room);
    } else {
      x1->backend().matmul(out, stacked(a, batch), stacked(b, batch));
    }
  }
  if (x2->tensor.ndim() == 1) out.erase_axis(batch.size() + 1);
  if (x1->tensor.ndim() == 1) out.erase_axis(batch.size());
  result->scalar = out.ndim() == 0;
  return result;
}

Ref matmul(ArrayRef x1, ArrayRef x2) { return multiply(std::move(x1), std::move(x2), false); }

}  // namespace

Ref conjugated_dot(Array* a, Array* b) {
  if (a->tensor.dtype != b->tensor.dtype || !suits_real_kernel(a, b, a->tensor.dtype)) return {};
  return multiply(to_settled_array(object(a)), to_settled_array(object(b)), true);
}

void bind_matmul(PyObject* module) {
  primitives.matmul =
      declare<matmul>(module, {"matmul", Family::product, {"a", "b"}, {}, kComputable});
}

}  // namespace xt
