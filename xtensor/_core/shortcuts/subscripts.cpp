// Single elements, and the usual keys that hold positions or a mask.
#include "_core/numpy/conversion.h"
#include "_core/numpy/scalars.h"
#include "_core/operand.h"
#include "_core/shortcuts/shortcuts.h"
#include "_core/subscript.h"

namespace xt {
namespace {

bool read_position(PyObject* item, int64_t& position) {
  if (PyLong_CheckExact(item)) {
    int overflow;
    position = PyLong_AsLongLongAndOverflow(item, &overflow);
    return !overflow;
  }
  const Array* x = if_readable(item);
  if (x ? !x->scalar || x->tensor.dtype != DType::int64
        : PySlice_Check(item) || numpy_scalar_dtype(item) != DType::int64) {
    return false;
  }
  std::memcpy(&position, x ? static_cast<void*>(x->tensor.data) : item + 1, sizeof position);
  return true;
}

// The element that a key of integers names, or null, also for a position out of bounds.
char* find_element(Array* x, PyObject* key) {
  const Args items = key_items(key);
  if (std::ssize(items) != x->tensor.ndim() || !if_readable(object(x)) || !may_take_shortcuts())
    return nullptr;
  char* address = x->tensor.data;
  for (int axis = 0; PyObject* item : items) {
    const int64_t extent = x->tensor.shape[axis];
    int64_t position;
    if (!read_position(item, position) || position < -extent || position >= extent) return nullptr;
    address += (position < 0 ? position + extent : position) * x->tensor.strides[axis++];
  }
  return address;
}

bool is_whole_slice(PyObject* item) {
  const auto* slice = reinterpret_cast<PySliceObject*>(item);
  return PySlice_Check(item) && slice->start == Py_None && slice->stop == Py_None &&
         slice->step == Py_None;
}

// Whole slices, with arrays or lists of positions for consecutive axes among them.
class Positions {
 public:
  Positions(const Array* x, PyObject* key) {
    Args items = key_items(key);
    if (std::ssize(items) > x->tensor.ndim()) return;
    for (; !items.empty() && is_whole_slice(items.front()); ++axis_) items = items.subspan(1);
    while (!items.empty() && is_whole_slice(items.back())) items = items.first(items.size() - 1);
    if (items.size() > std::size(arrays_)) return;
    for (size_t k = 0; k < items.size(); ++k) {
      Array* given = if_plain(items[k]);
      arrays_[k] = given ? ArrayRef::borrow(given) : quick_array(items[k]);
      const Array* found = arrays_[k];
      if (!found || !is_integer(found->tensor.dtype) || found->device() != x->device()) return;
      if (found->tensor.size() == 0) return;
    }
    count_ = items.size();
  }

  explicit operator bool() const { return count_; }

  // The primitive takes the positions and their first axis between these two.
  Ref call(Primitive* primitive, Bound args, PyObject* last = nullptr) const {
    const Ref axis = to_python(axis_);
    for (size_t k = 0; k < count_; ++k) args.push_back(object(arrays_[k].get()));
    args.push_back(axis);
    if (last) args.push_back(last);
    return invoke(primitive, Args(args.begin(), args.size()));
  }

 private:
  ArrayRef arrays_[4];
  size_t count_ = 0;
  int64_t axis_ = 0;
};

const Array* if_whole_mask(const Array* x, PyObject* key) {
  const Array* mask = if_plain(key);
  const bool fits = mask && mask->tensor.dtype == DType::boolean && x->tensor.ndim() &&
                    mask->tensor.shape == x->tensor.shape;
  return fits ? mask : nullptr;
}

template <class Word>
void fill_where(char* data, const char* mask, int64_t count, const Item& item) {
  for (int64_t first = 0; first < count; first += 8) {
    uint64_t some = 1;
    if (first + 8 <= count) std::memcpy(&some, mask + first, 8);
    if (!some) continue;
    // What is not chosen goes to a spare word, as a branch would often be guessed wrong.
    char spare[sizeof(Word)];
    for (int64_t i = first; i < std::min(first + 8, count); ++i) {
      std::memcpy(mask[i] ? data + i * sizeof(Word) : spare, item.bytes, sizeof(Word));
    }
  }
}

bool fill_by_mask(Array* x, PyObject* key, PyObject* value) {
  constexpr int64_t kFew = 2048;
  const DType dtype = x->tensor.dtype;
  const int size = itemsize(dtype);
  if (!is_python_number(value) || x->tensor.size() > kFew || (size != 4 && size != 8)) return false;
  const Item item = to_item(value, dtype);
  const Array* mask = if_readable(key);
  if (!mask || !if_readable(object(x)) || !is_writable_at_once(x) || !x->tensor.is_contiguous() ||
      !mask->tensor.is_contiguous() || may_overlap(x->tensor, mask->tensor)) {
    return false;
  }
  (size == 4 ? fill_where<int32_t> : fill_where<int64_t>)(x->tensor.data, mask->tensor.data,
                                                          x->tensor.size(), item);
  return true;
}

constexpr int64_t kFewItems = 512;

// The offsets in bytes that a short vector of positions names in a vector, if all are in bounds.
bool find_offsets(const Array* x, const Array* key, int64_t* offsets) {
  const Tensor& positions = key->tensor;
  if (x->tensor.ndim() != 1 || positions.ndim() != 1 || positions.dtype != DType::int64)
    return false;
  const int64_t count = positions.shape[0], extent = x->tensor.shape[0],
                step = positions.strides[0];
  const int64_t stride = x->tensor.strides[0];
  if (count == 0 || count > kFewItems || itemsize(x->tensor.dtype) != 8) return false;
  for (int64_t i = 0; i < count; ++i) {
    int64_t position;
    std::memcpy(&position, positions.data + i * step, sizeof position);
    if (uint64_t(position) >= uint64_t(extent)) return false;
    offsets[i] = position * stride;
  }
  return true;
}

}  // namespace

Ref take_few(Array* x, PyObject* key) {
  int64_t offsets[kFewItems];
  const Array* positions = if_readable(key);
  if (!positions || !may_take_shortcuts() || !if_readable(object(x)) ||
      !find_offsets(x, positions, offsets))
    return {};
  const int64_t count = positions->tensor.size();
  // Allocating may run Python, which could give `x` other contents.
  int64_t items[kFewItems];
  for (int64_t i = 0; i < count; ++i) std::memcpy(items + i, x->tensor.data + offsets[i], 8);
  ArrayRef result = new_array({count}, x->tensor.dtype, &host);
  std::memcpy(result->tensor.data, items, count * 8);
  return result;
}

bool store_few(Array* x, PyObject* key, PyObject* value) {
  int64_t offsets[kFewItems];
  const Array* positions = if_readable(key);
  if (!positions || !PyFloat_CheckExact(value) || x->tensor.dtype != DType::float64) return false;
  if (!may_take_shortcuts() || !if_readable(object(x)) || !is_writable_at_once(x) ||
      !find_offsets(x, positions, offsets))
    return false;
  const double item = PyFloat_AS_DOUBLE(value);
  char* const data = x->tensor.data;
  for (int64_t i = 0, count = positions->tensor.size(); i < count; ++i)
    std::memcpy(data + offsets[i], &item, 8);
  return true;
}

bool store_line(PyObject* target, PyObject* value) {
  const Array *x = if_readable(target), *given = if_readable(value);
  if (!x || !given || x->tensor.ndim() != 1 || !is_writable_at_once(x) || !may_take_shortcuts())
    return false;
  const Tensor &line = x->tensor, &from = given->tensor;
  const int64_t count = line.shape[0], size = itemsize(line.dtype);
  if (from.shape != line.shape || from.dtype != line.dtype || count == 0 || count > kFewItems)
    return false;
  const int64_t step = line.strides[0], from_step = from.strides[0];
  if (step == size && from_step == size)
    return std::memmove(line.data, from.data, count * size), true;
  if (size != 8) return false;
  int64_t items[kFewItems];  // the two may overlap
  for (int64_t i = 0; i < count; ++i) std::memcpy(items + i, from.data + i * from_step, 8);
  char* const data = line.data;
  for (int64_t i = 0; i < count; ++i) std::memcpy(data + i * step, items + i, 8);
  return true;
}

Ref load_element(Array* x, PyObject* key) {
  const char* address = find_element(x, key);
  if (!address) return {};
  Ref scalar = running_code_follows_numpy() ? numpy_scalar(address, x->tensor.dtype) : Ref();
  return scalar ? std::move(scalar) : Ref(new_scalar(address, x->tensor.dtype));
}

bool store_element(Array* x, PyObject* key, PyObject* value) {
  char* address = find_element(x, key);
  if (!address || !is_writable_at_once(x)) return false;
  const DType dtype = x->tensor.dtype;
  Item item;
  if (const Array* given = if_readable(value)) {
    if (given->tensor.ndim() || given->tensor.dtype != dtype) return false;
    copy_item(item.bytes, given->tensor.data, dtype);
  } else if (numpy_scalar_dtype(value) == dtype) {
    copy_item(item.bytes, value + 1, dtype);
  } else if (is_python_number(value) || numpy_scalar_dtype(value)) {
    item = with_name(primitives.assign, [&] { return to_item(value, dtype); });
    // Converting may have run Python.
    address = dtype == x->tensor.dtype && is_writable_at_once(x) ? find_element(x, key) : nullptr;
  } else {
    return false;
  }
  if (address) copy_item(address, item.bytes, dtype);
  return address;
}

Ref gather_by_key(Array* x, PyObject* key) {
  static Primitive* const compress = primitive_named("compress");
  if (!if_plain(object(x)) || !may_take_shortcuts()) return {};
  if (if_whole_mask(x, key)) return invoke_with(compress, object(x), key);
  const Positions positions(x, key);
  return positions ? positions.call(primitives.gather, {object(x)}, Py_False) : Ref();
}

bool scatter_by_key(Array* x, PyObject* key, PyObject* value) {
  static Primitive *const scatter = primitive_named("scatter"), *const flatnonzero =
                                                                    primitive_named("flatnonzero");
  if (!if_plain(object(x)) || x->device() != &host || !may_take_shortcuts()) return false;
  Ref chosen;
  if (if_whole_mask(x, key)) {
    if (with_name(scatter, [&] { return fill_by_mask(x, key, value); })) return true;
    if (x->tensor.ndim() > 1) return false;
    key = chosen = invoke_with(flatnonzero, key);
  }
  const Positions positions(x, key);
  return positions && positions.call(scatter, {object(x), value});
}

}  // namespace xt
