// The primitives that copy and move elements.
#include "_core/copy.h"

#include <vector>

#include "_core/binding.h"
#include "_core/fuse/defer.h"
#include "_core/operand.h"

namespace xt {
namespace {

ArrayRef dense_copy(Array* x, DType dtype, const Layout* order) {
  fuse::settle(x);
  ArrayRef result = new_array(x->tensor.shape, dtype, x->device(), order);
  result->scalar = x->scalar;
  copy_elements(x->device(), result->tensor, x->tensor);
  return result;
}

Ref cast(LazyArray x, DType dtype) {
  require_castable(x->tensor.dtype, dtype);
  return lazy_copy(x, dtype, memory_order(x->tensor));
}

Ref transfer(ArrayRef x, Device* to) {
  const DType dtype = x->tensor.dtype;
  Device* from = x->device();
  if (from != &host && to != &host && from->dlpack_type != to->dlpack_type) {
    return transfer(to_array(transfer(std::move(x), &host)), to);
  }
  x = contiguous_as(x, dtype);
  ArrayRef result = new_array(x->tensor.shape, dtype, to);
  result->scalar = x->scalar;
  const int64_t nbytes = x->tensor.size() * itemsize(dtype);
  if (nbytes == 0) return result;
  if (to == &host) {
    from->backend->download(result->tensor.data, x->tensor.data, nbytes);
  } else if (from == &host) {
    to->backend->upload(result->tensor.data, x->tensor.data, nbytes);
  } else {
    to->backend->copy_from_peer(result->tensor.data, x->tensor.data, from->index, nbytes);
  }
  return result;
}

// As in `x[1:] = x[:-1]`. A longer one is quicker through a copy, which all threads share.
bool is_short_shift(const Array* x, const Tensor& from) {
  constexpr int64_t kMostBytes = 1 << 20;
  return x->device() == &host && from.dtype == x->tensor.dtype && from.shape == x->tensor.shape &&
         from.is_contiguous() && x->tensor.is_contiguous() &&
         from.size() * itemsize(from.dtype) <= kMostBytes;
}

Ref assign(LazyArray x, PyObject* source) {
  require_writable(x);
  Operand value(source);
  if (value.array()) {
    require_same_device(x, value.array());
    require_castable(value.dtype(), x->tensor.dtype);
  }
  Tensor from = fit_for_assignment(value.tensor(x->tensor.dtype), x->tensor.shape);
  if (fuse::settings.in_use) [[unlikely]] {
    const fuse::Source input{value.array(), &from};
    // As after `x[key] += 1`, when Python assigns the view to itself.
    if (input.array && input.array->storage == x->storage && from.dtype == x->tensor.dtype &&
        same_elements(x->tensor, from)) {
      announce_deferred_write(x);
      return none();
    }
    if (fuse::should_defer(x->device(), x->tensor.shape, x->tensor.dtype, x, {&input, 1})) {
      announce_deferred_write(x);
      fuse::defer_copy({x, &x->tensor}, input);
      return none();
    }
    if (input.array) {
      fuse::settle(input.array);
      from.data = input.array->tensor.data;
    }
  }
  announce_write(x);
  if (value.array() && may_overlap(x->tensor, from)) {
    if (from.dtype == x->tensor.dtype && same_elements(x->tensor, from)) return none();
    if (is_short_shift(x, from)) {
      std::memmove(x->tensor.data, from.data, from.size() * itemsize(from.dtype));
      return none();
    }
    value.separate_from(x->tensor);
    from = fit_for_assignment(value.array()->tensor, x->tensor.shape);
  }
  copy_elements(x->device(), x->tensor, from);
  return none();
}

bool should_defer_concat(Device* device, const Dims& shape, DType dtype,
                         const SmallVector<Array*, 8>& parts) {
  constexpr int kMostParts = 16;
  if (parts.size() > kMostParts) return false;
  SmallVector<fuse::Source, kMostParts> inputs;
  for (Array* part : parts) inputs.push_back({part, &part->tensor});
  return fuse::should_defer(device, shape, dtype, nullptr, {inputs.begin(), inputs.end()});
}

Ref concat(Args arrays, int64_t given_axis) {
  SmallVector<Array*, 8> parts;
  std::vector<ArrayRef> converted;
  for (PyObject* part : arrays) {
    parts.push_back(if_array(part) ? fuse::resolve(if_array(part))
                                   : converted.emplace_back(to_array(part)).get());
  }
  if (parts.empty()) fail(ErrorType::value, "needs at least one array");
  const Tensor& first = parts[0]->tensor;
  if (first.ndim() == 0) fail(ErrorType::value, "0-d arrays have no axis to join along");
  const int axis = normalize_axis(given_axis, first.ndim());

  Dims shape = first.shape;
  Promotion promotion;
  int64_t total = 0;
  for (const Array* part : parts) {
    require_same_device(parts[0], part);
    promotion.add(part->tensor.dtype);
    if (part->tensor.ndim() == shape.size()) shape[axis] = part->tensor.shape[axis];
    if (part->tensor.shape != shape) {
      fail(ErrorType::value, "shapes ", first.shape, " and ", part->tensor.shape,
           " must match on every axis but ", axis);
    }
    if (__builtin_add_overflow(total, shape[axis], &total)) {
      fail(ErrorType::value, "the result is too big");
    }
  }
  shape[axis] = total;
  Device* device = parts[0]->device();
  const DType dtype = promotion.result();
  const bool defers = fuse::settings.in_use && should_defer_concat(device, shape, dtype, parts);
  ArrayRef result =
      defers ? new_unplaced_array(shape, dtype, device) : new_array(shape, dtype, device);
  Tensor window = result->tensor;
  for (Array* part : parts) {
    window.shape[axis] = part->tensor.shape[axis];
    if (!defers) {
      fuse::settle(part);
      copy_elements(device, window, part->tensor);
    } else if (window.shape[axis]) {
      fuse::defer_copy({result, &window}, {part, &part->tensor});
    }
    window.data += window.shape[axis] * window.strides[axis];
  }
  return result;
}

}  // namespace

void require_castable(DType from, DType to) {
  if (kind(from) != Kind::complex || kind(to) == Kind::complex || to == DType::boolean) return;
  fail(ErrorType::type, "casting ", from, " to ", to,
       " would drop the imaginary part; take real() or abs() first");
}

void copy_elements(Device* device, const Tensor& to, const Tensor& from) {
  const int64_t size = to.size();
  if (size == 0) return;
  const Tensor* source = &from;
  const KernelScope scope(device, size);
  device->backend->map(Op::copy, to.dtype, to, &source);
}

void fill(Device* device, const Tensor& to, PyObject* scalar) {
  copy_elements(device, to, Operand(scalar).tensor(to.dtype));
}

ArrayRef copy_as(Array* x, DType dtype) { return dense_copy(x, dtype, memory_order(x->tensor)); }

ArrayRef row_major_copy(Array* x, DType dtype) { return dense_copy(x, dtype, nullptr); }

ArrayRef lazy_copy(Array* x, DType dtype, const Layout* order) {
  const fuse::Source input{x, &x->tensor};
  if (!fuse::settings.in_use ||
      !fuse::should_defer(x->device(), x->tensor.shape, dtype, nullptr, {&input, 1})) {
    return dense_copy(x, dtype, order);
  }
  ArrayRef result = new_unplaced_array(x->tensor.shape, dtype, x->device(), order);
  result->scalar = x->scalar;
  fuse::defer_copy({result, &result->tensor}, input);
  return result;
}

ArrayRef contiguous_as(Array* x, DType dtype) {
  return x->tensor.is_contiguous() ? cast_if_needed(x, dtype) : row_major_copy(x, dtype);
}

ArrayRef cast_if_needed(Array* x, DType dtype) {
  return x->tensor.dtype == dtype ? ArrayRef::borrow(x) : copy_as(x, dtype);
}

ArrayRef copy_if_overlapping(Array* x, const Tensor& written) {
  return may_overlap(written, x->tensor) ? copy_as(x, x->tensor.dtype) : ArrayRef::borrow(x);
}

Tensor fit_for_assignment(Tensor value, const Dims& shape) {
  const Dims given = value.shape;
  while (value.ndim() > shape.size() && value.shape[0] == 1) value.erase_axis(0);
  if (!broadcasts_to(value.shape, shape)) {
    fail(ErrorType::value, "cannot broadcast a value of shape ", given, " to shape ", shape);
  }
  return value;
}

const Layout* memory_order(const Tensor& x) {
  if (x.ndim() < 2 || x.is_contiguous()) return nullptr;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.strides[axis] == 0 && x.shape[axis] > 1) return nullptr;
  }
  return &x;
}

void bind_copies(PyObject* module) {
  using enum Family;
  declare<cast>(module, {"astype", map, {"x"}, {"dtype"}});
  declare<transfer>(module, {"transfer", map, {"x"}, {"device"}});
  declare<concat>(module, {"concat", move, {"*arrays"}, {"axis"}});
  primitives.assign = declare<assign>(
      module, {.name = "assign", .family = write, .operands = {"x", "values"}, .writes = {"x"}});
}

}  // namespace xt
