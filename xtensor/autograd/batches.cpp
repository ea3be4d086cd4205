// Between the arrays that `vmap` shows to its function, and the batches that they stand for.
//
// An example is a root on the first element of its batch, and its slot holds the batch. Within an
// element of the batch the strides are the root's, so a view of the root is a view of the batch.
#include "_core/binding.h"
#include "_core/layer.h"
#include "_core/map.h"

namespace xt {
namespace {

// With axes of extent 1 after the batch's, up to `ndim` in all. Null if `x` is not batched.
ArrayRef batch_for(const Layer* layer, Array* x, int ndim) {
  const Array* root = root_of(x);
  PyObject* slot = slot_value(root, layer);
  if (!slot) return {};
  ArrayRef whole = to_array(slot);
  const int missing = std::max(ndim - x->tensor.ndim(), 0);
  if (root == x && !missing) return whole;
  if (x->tensor.ndim() + missing >= kMaxDims) {
    fail(ErrorType::value, "vmap: with its batch, an array has more than ", kMaxDims,
         " dimensions");
  }
  Tensor part{{}, whole->tensor.data + offset_in_root(x), x->tensor.dtype};
  part.add_axis(whole->tensor.shape[0], whole->tensor.strides[0]);
  for (int i = 0; i < missing; ++i) part.add_axis(1, 0);
  for (int axis = 0; axis < x->tensor.ndim(); ++axis) {
    part.add_axis(x->tensor.shape[axis], x->tensor.strides[axis]);
  }
  ArrayRef view = new_view(whole, part);
  view->readonly |= x->readonly;
  return view;
}

Ref batch_of(PyObject* layer, PyObject* value, int64_t ndim) {
  ArrayRef found = if_array(value) ? batch_for(to_layer(layer), if_array(value), ndim) : ArrayRef();
  return found ? Ref(std::move(found)) : none();
}

Ref example_of(PyObject* layer, LazyArray batch) {
  if (batch->tensor.ndim() == 0) fail(ErrorType::value, "a batch needs an axis");
  Tensor first = batch->tensor;
  first.erase_axis(0);
  ArrayRef x = batch->tensor.shape[0] ? new_array_on(batch->storage, first)
                                      : new_array(first.shape, first.dtype, batch->device());
  x->readonly = batch->readonly;
  x->scalar = first.ndim() == 0;
  set_slot(x, to_layer(layer), object(batch.get()));
  return x;
}

// Gaps in an example would make each buffer that is laid out like it as large as the batch.
bool has_dense_examples(const Tensor& batch) {
  Tensor first = batch;
  first.erase_axis(0);
  const Span span = byte_span(first);
  return batch.size() == 0 || span.end - span.begin == first.size() * itemsize(first.dtype);
}

ArrayRef row_major(Array* x) {
  static Primitive* const reshape = primitive_named("reshape");
  return to_array(invoke_with(reshape, object(x), to_python(x->tensor.shape).get(), Py_True));
}

// The same for a batch that has just been computed.
Ref example_of_result(PyObject* layer, LazyArray batch) {
  const Tensor& x = batch->tensor;
  const bool fits = !x.ndim() || x.is_contiguous() || has_dense_examples(x);
  return example_of(layer, {fits ? std::move(batch) : row_major(batch)});
}

// Examples are laid out as a map of one would lay out its result, since that decides whether a
// later `reshape` is a view.
ArrayRef in_order_of(ArrayRef batch, Args operands) {
  const Tensor& x = batch->tensor;
  Tensor wanted = x;
  wanted.erase_axis(0);
  Operand examples[3];
  const size_t count = std::min(operands.size(), std::size(examples));
  for (size_t k = 0; k < count; ++k) examples[k].set(operands[k]);
  const Layout* order = result_order({examples, count}, wanted.shape);
  if (!order) return x.is_contiguous() ? std::move(batch) : row_major(batch);

  set_dense_strides_like(wanted, *order);
  wanted.insert_axis(0, x.shape[0], wanted.size() * itemsize(x.dtype));
  if (wanted.strides == x.strides) return batch;
  Dims axes;
  for (int axis = 0; axis < x.ndim(); ++axis) axes.push_back(axis);
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int64_t axis) { return wanted.strides[axis]; });
  const ArrayRef copy = row_major(
      to_array(invoke_with(primitives.permute, object(batch.get()), to_python(axes).get())));
  wanted.data = copy->tensor.data;
  return new_view(copy, wanted);
}

// The rule of a map: `rule(layer, primitive, *operands, **options)`.
PyObject* map_batches(PyObject*, PyObject* const* args, Py_ssize_t count, PyObject* keywords) {
  return guarded([&] {
    Primitive* primitive = count < 2 ? nullptr : if_primitive(args[1]);
    if (!primitive) fail(ErrorType::type, "a rule takes a layer and a primitive");
    Layer* layer = to_layer(args[0]);
    const Args operands(args + 2, count - 2);
    Bound room;
    const Args given = bind(primitive, operands, keywords, room);
    Bound lifted(given.data(), given.data() + given.size());
    Dims shape;
    for (PyObject* x : operands) {
      // On the first example alone, the error names the shapes that the function sees.
      if (if_array(x) && !broadcast_into(shape, if_array(x)->tensor.shape)) {
        return forward(layer, primitive, given);
      }
    }
    std::vector<ArrayRef> batches;
    for (size_t k = 0; k < operands.size(); ++k) {
      Array* x = if_array(operands[k]);
      if (ArrayRef batch = x ? batch_for(layer, x, shape.size()) : ArrayRef()) {
        lifted[k] = object(batches.emplace_back(std::move(batch)).get());
      }
    }
    const Ref result = invoke(primitive, Args(lifted.begin(), lifted.size()));
    return example_of(args[0], {in_order_of(to_array(result), operands)});
  });
}

}  // namespace

void bind_batches(PyObject* module) {
  static PyMethodDef functions[] = {
      method("map_batches", map_batches, METH_FASTCALL | METH_KEYWORDS), {}};
  check(PyModule_AddFunctions(module, functions));
  define_function<batch_of>(module, "batch_of");
  define_function<example_of>(module, "example_of");
  define_function<example_of_result>(module, "example_of_result");
}

}  // namespace xt
