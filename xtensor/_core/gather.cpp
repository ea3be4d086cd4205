// The primitives that select elements by positions or by a mask.
#include <vector>

#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/gather.h"
#include "_core/operand.h"
#include "_core/read.h"

namespace xt {
namespace {

void require_positions(const Array* x, const Array* positions) {
  require_same_device(x, positions);
  if (!is_integer(positions->tensor.dtype)) {
    fail(ErrorType::index, "indices must be integers, not ", positions->tensor.dtype);
  }
}

// A few positions are looked at sooner than two reductions are set up.
bool are_surely_within(const Array* positions, int64_t extent) {
  constexpr int64_t kFew = 512;
  const Tensor& x = positions->tensor;
  const int64_t count = x.size();
  if (positions->device() != &host || x.dtype != DType::int64 || count > kFew || !x.is_dense())
    return false;
  const auto* first = reinterpret_cast<const int64_t*>(x.data);
  return std::all_of(first, first + count, [=](int64_t i) { return i >= -extent && i < extent; });
}

void check_bounds(const Array* positions, const Index& index) {
  if (are_surely_within(positions, index.extent)) return;
  for (Reduction op : {Reduction::max, Reduction::min}) {
    const Ref found = read_extreme(positions, op);
    const int64_t position = PyNumber_AsSsize_t(found, nullptr);
    if (position < -index.extent || position >= index.extent) {
      fail(ErrorType::index, "index ", found.get(), " is out of bounds for axis ", index.axis,
           " with size ", index.extent);
    }
  }
}

enum class Access { read, write };

// Arrays of positions for consecutive axes of `x`. Their broadcast shape replaces those axes.
struct Selection {
  Tensor elements;  // of x, at position 0 on the indexed axes
  std::vector<Index> indices;
  std::vector<ArrayRef> arrays;

  Selection(Array* x, Args listed, int64_t given_axis, Access access) : elements(x->tensor) {
    const bool writing = access == Access::write;
    const int first = normalize_axis(given_axis, x->tensor.ndim());
    if (first + std::ssize(listed) > x->tensor.ndim()) {
      fail(ErrorType::index, "too many indices for an array of shape ", x->tensor.shape);
    }
    if (listed.empty()) fail(ErrorType::index, "needs at least one index array");
    Dims block;
    for (PyObject* item : listed) {
      ArrayRef positions = to_settled_array(item);
      require_positions(x, positions);
      if (const Dims before = block; !broadcast_into(block, positions->tensor.shape)) {
        fail(ErrorType::index, "index arrays of shapes ", before, " and ", positions->tensor.shape,
             " cannot be broadcast together");
      }
      const int axis = first + indices.size();
      indices.push_back({{}, x->tensor.shape[axis], x->tensor.strides[axis], axis});
      arrays.push_back(std::move(positions));
      elements.erase_axis(first);
    }
    const int trailing = elements.ndim() - first;
    for (int i = 0; i < block.size(); ++i) elements.insert_axis(first + i, block[i], 0);
    const bool empty = checked_nbytes(elements.shape, elements.dtype) == 0;
    const bool unused = std::find(block.begin(), block.end(), 0) != block.end();

    for (size_t k = 0; k < indices.size(); ++k) {
      // A write must not stop halfway, no kernel runs for an empty result, and kernels would take
      // large uint64 positions for valid negative ones.
      if (!unused && (writing || empty || arrays[k]->tensor.dtype == DType::uint64)) {
        check_bounds(arrays[k], indices[k]);
      }
      if (writing) arrays[k] = copy_if_overlapping(arrays[k], x->tensor);
      Tensor positions = arrays[k]->tensor;
      for (int i = 0; i < trailing; ++i) positions.add_axis(1, 0);
      indices[k].positions = broadcast(positions, elements.shape);
    }
  }
};

Ref gather_into_new(Array* x, const Tensor& elements, std::span<const Index> indices,
                    bool trusted) {
  ArrayRef result = new_array(elements.shape, elements.dtype, x->device());
  if (const int64_t size = result->tensor.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().gather(result->tensor, elements, indices, trusted);
  }
  return result;
}

// `trusted` positions come from xtensor itself, so that a GPU need not be waited for to check them.
Ref gather(ArrayRef x, Args indices, int64_t axis, bool trusted) {
  const Selection selection(x, indices, axis, Access::read);
  return gather_into_new(x, selection.elements, selection.indices, trusted);
}

// Each line along the axis has positions of its own. The other axes broadcast.
Ref gather_along(ArrayRef x, ArrayRef positions, int64_t given_axis, bool trusted) {
  const int axis = normalize_axis(given_axis, x->tensor.ndim());
  require_positions(x, positions);
  if (positions->tensor.ndim() != x->tensor.ndim()) {
    fail(ErrorType::value, "shapes ", x->tensor.shape, " and ", positions->tensor.shape,
         " differ in length");
  }
  Index index{{}, x->tensor.shape[axis], x->tensor.strides[axis], axis};
  Tensor lines = x->tensor;
  lines.shape[axis] = 1;
  Dims shape = lines.shape;
  if (!broadcast_into(shape, positions->tensor.shape)) {
    fail(ErrorType::index, "shapes ", x->tensor.shape, " and ", positions->tensor.shape,
         " cannot be broadcast together on the axes other than ", axis);
  }
  const bool empty = checked_nbytes(shape, lines.dtype) == 0;
  if (!empty && positions->tensor.dtype == DType::uint64) check_bounds(positions, index);
  index.positions = broadcast(positions->tensor, shape);
  return gather_into_new(x, broadcast(lines, shape), {&index, 1}, trusted);
}

// An array or a scalar as an array of x's dtype, on x's device and apart from its memory.
ArrayRef values_for(Array* x, PyObject* source) {
  const DType dtype = x->tensor.dtype;
  const Operand value(source);
  if (Array* given = value.array()) {
    require_same_device(x, given);
    require_castable(value.dtype(), dtype);
    fuse::settle(given);
    return copy_if_overlapping(cast_if_needed(given, dtype), x->tensor);
  }
  if (x->device() == &host) return new_scalar(to_item(source, dtype).bytes, dtype);
  ArrayRef values = new_array({}, dtype, x->device());
  fill(x->device(), values->tensor, source);
  return values;
}

Ref scatter(ArrayRef x, PyObject* source, Args indices, int64_t axis) {
  require_writable(x);
  const Selection selection(x, indices, axis, Access::write);
  const Dims& shape = selection.elements.shape;
  const ArrayRef values = values_for(x, source);
  const Tensor from = broadcast(fit_for_assignment(values->tensor, shape), shape);
  announce_write(x);
  if (const int64_t size = from.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().scatter(selection.elements, selection.indices, from);
  }
  return none();
}

Reduction combining_op(PyObject* given, DType dtype) {
  using enum Reduction;
  for (Reduction op : {sum, prod, max, min}) {
    if (!PyUnicode_Check(given) || PyUnicode_CompareWithASCIIString(given, info(op).name)) continue;
    if (dtype != DType::boolean) return op;
    return op == sum || op == max ? max : min;  // of bools, a sum is the max and a product the min
  }
  fail(ErrorType::value, "op must be 'sum', 'prod', 'max' or 'min', not ", given);
}

// A copy of `x` in which each value is combined with what its place holds.
Ref accumulate(ArrayRef x, PyObject* source, Args indices, int64_t axis, PyObject* given_op,
               bool trusted) {
  const DType dtype = x->tensor.dtype;
  const Reduction op = combining_op(given_op, dtype);
  // Half types are rounded once, at the end, and a GPU has no atomics for narrow integers.
  const DType working = itemsize(dtype) >= 4 ? dtype
                        : is_half(dtype)     ? DType::float32
                                             : DType::int32;
  const ArrayRef values = cast_if_needed(values_for(x, source), working);
  const ArrayRef result = row_major_copy(x, working);
  const Selection selection(result, indices, axis, Access::read);
  const Dims& shape = selection.elements.shape;
  const Tensor from = broadcast(fit_for_assignment(values->tensor, shape), shape);
  if (const int64_t size = from.size()) {
    const KernelScope scope(x->device(), size);
    x->backend().accumulate(op, selection.elements, selection.indices, from, trusted);
  }
  return cast_if_needed(result, dtype);
}

// The elements of `x` where `mask` is true, or without `x` their row-major positions.
Ref compact(Array* x, ArrayRef mask) {
  mask = contiguous_as(mask, DType::boolean);
  const ArrayRef source = x ? contiguous_as(x, x->tensor.dtype) : ArrayRef();
  const int64_t size = mask->tensor.size();
  int64_t count = 0;
  if (size) {
    const KernelScope scope(mask->device(), size / 16);  // counting takes a vector at a time
    count = mask->backend().count(mask->tensor);
  }
  ArrayRef result = new_array({count}, x ? x->tensor.dtype : DType::int64, mask->device());
  if (count) {
    const KernelScope scope(mask->device(), size);
    mask->backend().compact(result->tensor, x ? &source->tensor : nullptr, mask->tensor);
  }
  return result;
}

Ref compress(ArrayRef x, ArrayRef mask) {
  require_same_device(x, mask);
  if (x->tensor.shape != mask->tensor.shape) {
    fail(ErrorType::index, "a mask of shape ", mask->tensor.shape, " does not match shape ",
         x->tensor.shape);
  }
  return compact(x, std::move(mask));
}

Ref flatnonzero(ArrayRef x) { return compact(nullptr, std::move(x)); }

}  // namespace

Ref compress_by(Array* x, Array* mask) {
  return compress(to_settled_array(object(x)), to_settled_array(object(mask)));
}

void bind_gathers(PyObject* module) {
  using enum Family;
  const Option trusted("trusted", Py_False);
  primitives.gather =
      declare<gather>(module, {"gather", move, {"x", "*indices"}, {"axis", trusted}});
  declare<gather_along>(module, {"take_along_axis", move, {"x", "indices"}, {"axis", trusted}});
  declare<scatter>(module, {.name = "scatter",
                            .family = write,
                            .operands = {"x", "values", "*indices"},
                            .options = {"axis"},
                            .writes = {"x"}});
  declare<accumulate>(
      module,
      {"accumulate", move, {"x", "values", "*indices"}, {"axis", "op", trusted}, kComputable});
  declare<compress>(module, {"compress", move, {"x", "mask"}});
  declare<flatnonzero>(module, {"flatnonzero", search, {"x"}});
}

}  // namespace xt
