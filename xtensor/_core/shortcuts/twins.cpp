// Small calls in NumPy, on views that are made and taken back without Python.
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "_core/buffer.h"
#include "_core/copy.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/hooks.h"
#include "_core/numpy/scalars.h"
#include "_core/operand.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

constexpr int kMostDepth = 3;
constexpr unsigned kWritable = 0x400;  // a flag of NumPy's arrays

// The items of a list or a tuple, each changed, in a new one. Null if a change gives null.
Ref mapped(PyObject* sequence, const auto& change) {
  const Ref given = Ref::steal(PySequence_Tuple(sequence));
  const Py_ssize_t count = PyTuple_GET_SIZE(given.get());
  Ref items = Ref::steal(PyList_Check(sequence) ? PyList_New(count) : PyTuple_New(count));
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!(PySequence_Fast_ITEMS(items.get())[i] = change(items_of(given)[i]).release())) return {};
  }
  return items;
}

// While it lives, NumPy treats every floating-point error in one way, and warns of none.
class ErrorState {
 public:
  void enter(bool raises) {
    static std::vector<PyObject*> unused[2];  // contexts, each of which one thread can be in
    std::vector<PyObject*>& spare = unused[raises];
    if (spare.empty()) {
      Ref made = Ref::steal(PyContext_New());
      const Ref set = import_from("numpy", "seterr");
      Ref::steal(PyObject_CallMethod(made, "run", "Os", set.get(), raises ? "raise" : "ignore"));
      spare.push_back(made.release());
    }
    check(PyContext_Enter(spare.back()));
    context_ = spare.back(), home_ = &spare;
    spare.pop_back();
  }
  ~ErrorState() {
    if (context_ && PyContext_Exit(context_) == 0) home_->push_back(context_);
  }

 private:
  PyObject* context_ = nullptr;
  std::vector<PyObject*>* home_ = nullptr;
};

bool are_finite(const char* data, int64_t count) {
  const double* first = reinterpret_cast<const double*>(data);
  return std::count_if(first, first + count, [](double x) { return !std::isfinite(x); }) == 0;
}

class Call {
 public:
  explicit Call(const Twin& twin) : twin_(twin) {}

  // Looks an argument over, before anything is made.
  bool admit(PyObject* value, bool is_target, int depth = 0) {
    if (Array* x = if_array(value)) return admit_array(x, is_target);
    if (is_target) return false;
    if (is_sequence(value)) {
      size_ += items_in(value).size();
      if (depth == (has(Twin::kScatters) ? 1 : kMostDepth) || size_ > twin_.most) return false;
      if (has(Twin::kMultiplies)) growth_ *= std::max<size_t>(items_in(value).size(), 1);
      // Running Python, as a flush may, could change a list.
      const Ref items = Ref::steal(PySequence_Tuple(value));
      return std::ranges::all_of(items_of(items),
                                 [&](PyObject* x) { return admit(x, false, depth + 1); });
    }
    if (PyFloat_CheckExact(value)) return count(value + 1, DType::float64);
    if (PyLong_CheckExact(value)) {
      int overflow;
      const int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow);
      return !overflow && count(&whole, DType::int64);
    }
    if (value == Py_None) return depth == 0;
    if (is_python_number(value))
      return PyBool_Check(value) || (admits(DType::complex128) && !has(Twin::kCounts));
    // NumPy wraps a position by subtracting the length again and again.
    if (PyUnicode_CheckExact(value))
      return depth == 0 && PyUnicode_CompareWithASCIIString(value, "wrap");
    if (const std::optional<DType> dtype = numpy_scalar_dtype(value))
      return admits_scalar(*dtype) && count(value + 1, *dtype);
    if (const std::optional<DType> dtype = plain_dtype(value)) return admits(*dtype);
    if (PyObject_TypeCheck(value, ufunc_type))
      return facts_of(value).is_exact || !has(Twin::kScatters);
    if (PyRange_Check(value))
      return (size_ += check(PyObject_Size(value))) <= twin_.most && !has(Twin::kCounts);
    return (PySlice_Check(value) || value == Py_Ellipsis) && !has(Twin::kScatters);
  }

  bool is_small() const {
    return size_ <= twin_.most &&
           growth_ * (has(Twin::kCounts) ? size_ + 1 : 1) <= 64. * twin_.most;
  }

  Ref give(PyObject* value, bool is_target) {
    if (Array* x = if_array(value)) {
      if (!if_readable(value) || (is_target && !guard(x))) return {};
      if (x->scalar) return numpy_scalar(x->tensor.data, x->tensor.dtype);
      Ref view = numpy_view(x, is_target);
      given_.push_back({x, view});
      return view;
    }
    if (is_sequence(value)) return mapped(value, [&](PyObject* item) { return give(item, false); });
    return Ref::borrow(PyObject_TypeCheck(value, ufunc_type) ? facts_of(value).numpy_ufunc : value);
  }

  // NumPy may write before it fails.
  void undo() const {
    if (target_) std::ranges::copy(before_, target_->tensor.data);
  }

  Ref take(PyObject* result) const {
    if (is_sequence(result)) return mapped(result, [&](PyObject* item) { return take(item); });
    if (is_python_number(result) || result == Py_None) return Ref::borrow(result);
    if (const std::optional<DType> dtype = numpy_scalar_dtype(result))
      return admits(*dtype) ? if_trusted(new_scalar(result + 1, *dtype)) : Ref();
    for (const Given& given : given_) {
      if (given.view == result) return Ref::borrow(object(given.array));
    }
    const std::optional<DType> dtype = plain_ndarray_dtype(result);
    if (!dtype || !admits(*dtype)) return {};
    const NDArray& fields = fields_of(result);
    Tensor elements{{Dims(fields.shape, fields.shape + fields.ndim),
                     Dims(fields.strides, fields.strides + fields.ndim)},
                    fields.data,
                    *dtype};
    if (!(fields.flags & kWritable)) return as_view(elements);
    const int64_t nbytes = elements.size() * itemsize(*dtype);
    const bool is_copied = nbytes <= kCopiedBytes && elements.is_contiguous();
    ArrayRef x =
        is_copied ? new_array(elements.shape, *dtype, &host) : import_ndarray(result, *dtype);
    if (is_copied) std::memcpy(x->tensor.data, elements.data, nbytes);
    x->scalar = x->storage->shared = false;
    const bool has_gaps = elements.ndim() == 1 && !elements.is_contiguous();
    return if_trusted(has_gaps ? row_major_copy(x, *dtype) : std::move(x));
  }

 private:
  static constexpr int64_t kCopiedBytes = 256;

  struct Given {
    Array* array;
    PyObject* view;
  };

  bool has(unsigned trait) const { return twin_.traits & trait; }

  bool admits(DType dtype) const {
    if (dtype == DType::bfloat16 || is_storage_only(dtype)) return false;
    // NumPy would widen it for an integer.
    if (is_half(dtype) && default_float() != DType::float64) return false;
    if (has(Twin::kRounds)) return !is_floating(dtype) || real_part(dtype) == DType::float64;
    return !has(Twin::kScatters) || (!is_half(dtype) && kind(dtype) != Kind::complex);
  }

  // Where NumPy wants real numbers, it drops the imaginary parts of its own scalars.
  bool admits_scalar(DType dtype) const { return kind(dtype) != Kind::complex && admits(dtype); }

  // NumPy knows of no default dtype, and xtensor's sums do not overflow on the way. NumPy's new
  // arrays are dense.
  Ref if_trusted(ArrayRef x) const {
    if (real_part(x->tensor.dtype) == DType::float64 && default_float() != DType::float64)
      return {};
    const bool may_differ = has(Twin::kRounds) && is_floating(x->tensor.dtype);
    return may_differ && !are_finite(x->storage->block.data, x->storage->block.nbytes / 8)
               ? Ref()
               : Ref(std::move(x));
  }

  // A number may be an extent, a count of repeats, or the inverse of one.
  bool count(const void* item, DType dtype) {
    if (has(Twin::kCounts)) growth_ *= size_of(item, dtype);
    return true;
  }
  static double size_of(const void* item, DType dtype) {
    Item value;
    copy_item(value.bytes, item, dtype);
    const double size =
        std::abs(dtype == DType::int64 ? std::bit_cast<std::array<int64_t, 2>>(value)[0]
                                       : check(PyFloat_AsDouble(from_item(value, dtype))));
    return size ? std::max(size, 1 / size) : 1;
  }

  // What `fuse` has put off is computed first, so that it does not change the way that is taken.
  bool admit_array(Array* x, bool is_target) {
    if (!has(Twin::kViews)) {
      if (x->device() != &host || root_of(x)->slots) return false;
      const Tensor& own = fuse::resolve(x)->tensor;
      if (!(is_target && has(Twin::kScatters) && own.ndim() == 1)) size_ += own.size();
      // NumPy's `ufunc.at` fails to broadcast a vector of values to positions with more axes.
      if (size_ > twin_.most || (has(Twin::kScatters) && !is_target && own.ndim() > 1))
        return false;
      if (has(Twin::kMultiplies)) growth_ *= own.size();
      is_target ? fuse::settle_for_write(x) : fuse::settle(x);
    }
    const Tensor& own = x->tensor;
    if (!if_readable(object(x)) || !own.size() ||
        !(own.ndim() ? admits(own.dtype) : admits_scalar(own.dtype)))
      return false;
    if (!has(Twin::kCounts) || (own.ndim() && (!is_integer(own.dtype) || itemsize(own.dtype) == 1)))
      return true;
    if (own.ndim() == 0) return count(own.data, own.dtype);
    if (own.dtype != DType::int64 || !own.is_dense()) return false;
    const uint64_t* first = reinterpret_cast<uint64_t*>(own.data);
    return std::reduce(first, first + own.size(), uint64_t{0}, std::bit_or()) < 1024;
  }

  // Whether `x` may be written, and if need be put back.
  bool guard(Array* x) {
    if (!is_writable_at_once(x) || x->scalar) return false;
    if (has(Twin::kScatters)) return true;
    if (target_ || !x->tensor.is_contiguous()) return false;
    target_ = new_alias(x);
    before_.assign(x->tensor.data, x->tensor.size() * itemsize(x->tensor.dtype));
    return true;
  }

  // Of the one argument that holds these elements.
  Ref as_view(const Tensor& elements) const {
    Array* base = nullptr;
    for (const Given& given : given_) {
      if (!elements.size() || !may_overlap(elements, given.array->tensor)) continue;
      if (base) return {};
      base = given.array;
    }
    return base && base->tensor.dtype == elements.dtype ? Ref(new_view(base, elements)) : Ref();
  }

  const Twin& twin_;
  SmallVector<Given, 8> given_;
  int64_t size_ = 0;
  double growth_ = 1;
  ArrayRef target_;
  std::string before_;
};

}  // namespace

// Through NumPy's C API, whose numbers are part of its ABI (numpy_api.py).
Ref numpy_view(Array* x, bool writable) {
  using NewFromDescr = PyObject* (*)(PyTypeObject*, PyObject*, int, const int64_t*, const int64_t*,
                                     void*, int, PyObject*);
  using SetBaseObject = int (*)(PyObject*, PyObject*);
  constexpr int kNewFromDescr = 94, kSetBaseObject = 282;
  static void** api;
  if (!api) {
    const Ref capsule = import_from("numpy._core._multiarray_umath", "_ARRAY_API");
    if (!(api = static_cast<void**>(PyCapsule_GetPointer(capsule, nullptr)))) throw PythonError();
  }
  // An alias, since another thread may give `x` other contents.
  ArrayRef base = new_alias(x);
  const Tensor& own = base->tensor;
  Ref view = Ref::steal(reinterpret_cast<NewFromDescr>(api[kNewFromDescr])(
      numpy.ndarray, to_python(own.dtype).release(), own.ndim(), own.shape.begin(),
      own.strides.begin(), own.data, writable ? kWritable : 0, nullptr));
  check(reinterpret_cast<SetBaseObject>(api[kSetBaseObject])(view, base.release()));
  return view;
}

Ref Twin::operator()(Args args, PyObject* keywords, int out) const {
  Ref given[8];
  PyObject* views[std::size(given)];
  if (!twins_are_on || args.empty() || args.size() > std::size(given) ||
      to_device(Py_None) != &host)
    return {};
  const Args names = keywords ? items_of(keywords) : Args();
  const int count = args.size(), first_named = count - names.size();
  if (traits & (kUpdates | kScatters)) {
    out = PyObject_TypeCheck(args[0], ufunc_type);
    if (out >= first_named) return {};
  }
  for (int k = first_named; k < count; ++k) {
    if (args[k] != Py_None && !PyUnicode_CompareWithASCIIString(names[k - first_named], "out"))
      out = k;
  }
  Call one(*this);
  for (int k = 0; k < count; ++k) {
    if (!one.admit(args[k], k == out)) return {};
  }
  if (!one.is_small()) return {};
  for (int k = 0; k < count; ++k) {
    if (!(views[k] = given[k] = one.give(args[k], k == out))) return {};
  }
  ErrorState errors;
  if (traits & (kWarns | kScatters)) errors.enter(!(traits & kScatters));
  try {
    Ref result = one.take(call(function, Args(views, count), keywords));
    if (!result) one.undo();
    return result;
  } catch (const PythonError&) {
    one.undo();
    throw;
  }
}

}  // namespace xt
