// The primitives that give other layouts of the same storage.
#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/subscript.h"

namespace xt {
namespace {

Ref alias(LazyArray x) {
  ArrayRef result = new_alias(x);
  join_aliases(result, root_of(x));
  return result;
}

Ref index(LazyArray x, PyObject* key) { return new_view(x, apply_basic_key(x->tensor, key)); }

// A copy, like NumPy's scalars: `x[0], x[1] = x[1], x[0]` must swap.
Ref element(ArrayRef x, PyObject* key) {
  const Tensor chosen = apply_basic_key(x->tensor, key);
  ArrayRef result = new_array(chosen.shape, chosen.dtype, x->device());
  copy_elements(x->device(), result->tensor, chosen);
  return result;
}

Ref permute_dims(LazyArray x, PyObject* order) {
  const Dims axes = to_dims(order);
  if (axes.size() != x->tensor.ndim()) {
    fail(ErrorType::value, "axes ", axes, " do not match an array of shape ", x->tensor.shape);
  }
  Tensor result{{}, x->tensor.data, x->tensor.dtype};
  Axes seen = 0;
  for (int64_t given : axes) {
    const int axis = normalize_axis(given, axes.size());
    if (contains(seen, axis)) fail(ErrorType::value, "axis ", axis, " is repeated in ", axes);
    seen |= Axes{1} << axis;
    result.add_axis(x->tensor.shape[axis], x->tensor.strides[axis]);
  }
  return new_view(x, result);
}

// Replaces a -1 in `shape` by the extent that gives it x's size.
void resolve_shape(const Tensor& x, Dims& shape) {
  int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (std::count(unknown, shape.end(), -1) > 1) {
    fail(ErrorType::value, "shape ", shape, " has more than one -1");
  }
  if (unknown != shape.end()) *unknown = 1;
  const int64_t known = checked_nbytes(shape, x.dtype), nbytes = x.size() * itemsize(x.dtype);
  if (unknown != shape.end() ? known == 0 || nbytes % known != 0 : known != nbytes) {
    if (unknown != shape.end()) *unknown = -1;
    fail(ErrorType::value, "cannot give an array of shape ", x.shape, " the shape ", shape);
  }
  if (unknown != shape.end()) *unknown = nbytes / known;
}

Ref reshape(LazyArray x, Dims shape, PyObject* copy) {
  resolve_shape(x->tensor, shape);
  const bool may_view = copy == Py_None || !from_python<bool>(copy);
  if (may_view && !x->tensor.is_contiguous()) {
    if (const std::optional<Dims> strides = reshaped_strides(x->tensor, shape)) {
      return new_view(x, {{shape, *strides}, x->tensor.data, x->tensor.dtype});
    }
    if (copy != Py_None) {
      fail(ErrorType::value, "shape ", x->tensor.shape, " with strides ", x->tensor.strides,
           " cannot become ", shape, " without a copy, and copy=False");
    }
  }
  ArrayRef result = may_view && x->tensor.is_contiguous() ? new_view(x, x->tensor)
                                                          : lazy_copy(x, x->tensor.dtype, nullptr);
  result->tensor.shape = shape;
  result->scalar &= shape.empty();
  set_dense_strides(result->tensor);
  return result;
}

Ref broadcast_to(LazyArray x, Dims shape) {
  checked_nbytes(shape, x->tensor.dtype);
  if (shape == x->tensor.shape) return new_view(x, x->tensor);
  if (!broadcasts_to(x->tensor.shape, shape)) {
    fail(ErrorType::value, "cannot broadcast shape ", x->tensor.shape, " to ", shape);
  }
  ArrayRef view = new_view(x, broadcast(x->tensor, shape));
  view->readonly = true;
  return view;
}

// Of the last two axes.
Ref diagonal(LazyArray x, PyObject* given_offset) {
  const int64_t offset = check(PyNumber_AsSsize_t(given_offset, nullptr));  // saturates
  Tensor result = x->tensor;
  const int row = result.ndim() - 2, column = row + 1;
  if (row < 0)
    fail(ErrorType::value, "needs at least 2 dimensions, but the shape is ", result.shape);
  const int moved = offset < 0 ? row : column;
  const int64_t skipped = std::abs(std::clamp(offset, -result.shape[row], result.shape[column]));
  result.shape[moved] -= skipped;
  const int64_t length = std::min(result.shape[row], result.shape[column]);
  if (length) result.data += skipped * result.strides[moved];
  result.shape[row] = length;
  result.strides[row] += result.strides[column];
  result.erase_axis(column);
  return new_view(x, result);
}

// The real or imaginary parts of a complex array.
Ref component(LazyArray x, bool imaginary) {
  Tensor result = x->tensor;
  result.dtype = real_part(result.dtype);
  result.data += imaginary * itemsize(result.dtype);
  return new_view(x, result);
}

// Only the CPU's loops read items that are not aligned to their size.
void require_aligned(const Array* x, const Tensor& view) {
  if (x->device() == &host || view.size() == 0) return;
  uintptr_t bits = reinterpret_cast<uintptr_t>(view.data);
  for (int axis = 0; axis < view.ndim(); ++axis)
    bits |= view.shape[axis] > 1 ? view.strides[axis] : 0;
  if (bits % itemsize(view.dtype) == 0) return;
  fail(ErrorType::value, "on ", x->device()->name, ", the address and strides of ", view.dtype,
       " items must be multiples of ", itemsize(view.dtype), " bytes; take a copy first");
}

// Any elements of x's storage. Strides, and the offset from x's first element, are in bytes.
Ref as_strided(LazyArray x, Dims shape, Dims strides, int64_t offset, PyObject* dtype) {
  if (shape.size() != strides.size()) {
    fail(ErrorType::value, "strides ", strides, " do not match shape ", shape);
  }
  Tensor result{
      {shape, strides}, x->tensor.data, dtype == Py_None ? x->tensor.dtype : to_dtype(dtype)};
  if (checked_nbytes(shape, result.dtype) == 0) return new_view(x, result);
  const Block& block = x->storage->block;
  const Span span = byte_span(result);
  const __int128_t start = __int128_t{offset} + (result.data - block.data);
  if (start + span.begin < 0 || start + span.end > block.nbytes) {
    fail(ErrorType::value, "shape ", shape, " with strides ", strides, " and offset ", offset,
         " reaches outside the storage, which has ", block.nbytes, " bytes");
  }
  result.data += offset;
  require_aligned(x, result);
  ArrayRef view = new_view(x, result);
  view->readonly |= may_overlap_itself(result);
  return view;
}

// The same bytes as another dtype. Items of another size change the extent of the last axis.
Ref reinterpret(LazyArray x, DType dtype) {
  Tensor result = x->tensor;
  result.dtype = dtype;
  const int64_t before = itemsize(x->tensor.dtype), after = itemsize(dtype);
  if (before != after) {
    const auto refuse = [&](const auto&... reason) {
      fail(ErrorType::value, x->tensor.dtype, " and ", dtype, " differ in size, so ", reason...);
    };
    if (result.ndim() == 0) refuse("the array needs an axis, but is 0-d");
    if (result.strides.back() != before && result.shape.back() != 1 && result.size() != 0) {
      refuse("the last axis must be contiguous, but the strides are ", result.strides);
    }
    const int64_t nbytes = result.shape.back() * before;
    if (nbytes % after) refuse("the ", nbytes, " bytes of the last axis must divide by ", after);
    result.shape.back() = nbytes / after;
    result.strides.back() = after;
    checked_nbytes(result.shape, dtype);
  }
  require_aligned(x, result);
  return new_view(x, result);
}

}  // namespace

void bind_views(PyObject* module) {
  using enum Family;
  const Ref zero = to_python(int64_t{0});
  const Option offset("offset", zero);
  // The same elements as a root of their own, to which each layer carries over what it sees fit.
  primitives.alias = declare<alias>(module, {"alias", view, {"x"}});
  // An alias for a shift or a scale that cancels out, so that no result depends on it.
  declare<alias>(module, {"as_constant", view, {"x"}});
  primitives.index = declare<index>(module, {"index", view, {"x"}, {"key"}});
  primitives.element = declare<element>(module, {"element", move, {"x"}, {"key"}});
  primitives.permute = declare<permute_dims>(module, {"permute_dims", view, {"x"}, {"axes"}});
  declare<reshape>(module, {"reshape", view, {"x"}, {"shape", {"copy", Py_None}}});
  declare<broadcast_to>(module, {"broadcast_to", view, {"x"}, {"shape"}});
  declare<diagonal>(module, {"diagonal", view, {"x"}, {offset}});
  declare<component>(module, {"component", view, {"x"}, {"imaginary"}, kComplex});
  declare<as_strided>(
      module, {"as_strided", view, {"x"}, {"shape", "strides", offset, {"dtype", Py_None}}});
  declare<reinterpret>(module, {"view", view, {"x"}, {"dtype"}});
}

}  // namespace xt
