// Small calls in NumPy, on views that are made and taken back without Python.
#include "_core/buffer.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/hooks.h"
#include "_core/numpy/scalars.h"
#include "_core/operand.h"
#include "_core/shortcuts/shortcuts.h"

namespace xt {
namespace {

// Up to about this many elements, the time of a call goes to its steps and not to its elements.
constexpr int64_t kFew = 1024;
constexpr int kMostDepth = 3;

// NumPy's view of an Array, through its C API, whose numbers are part of its ABI (numpy_api.py).
Ref numpy_view(Array* x, bool writable) {
  using NewFromDescr = PyObject* (*)(PyTypeObject*, PyObject*, int, const int64_t*, const int64_t*,
                                     void*, int, PyObject*);
  using SetBaseObject = int (*)(PyObject*, PyObject*);
  constexpr int kNewFromDescr = 94, kSetBaseObject = 282, kWritable = 0x400;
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

class Call {
 public:
  explicit Call(Twin::Kind kind) : kind_(kind) {}

  // Looks an argument over, before anything is made.
  bool admit(PyObject* value, int depth = 0) {
    if (Array* x = if_array(value)) return admit_array(x);
    if (is_sequence(value)) {
      size_ += items_in(value).size();
      if (depth == kMostDepth || size_ > kFew) return false;
      // Running Python, as a flush may, could change a list.
      const Ref items = Ref::steal(PySequence_Tuple(value));
      return std::ranges::all_of(items_of(items), [&](PyObject* x) { return admit(x, depth + 1); });
    }
    if (PyLong_CheckExact(value)) {
      int overflow;
      extents_ *= std::max(1., std::abs(double(PyLong_AsLongLongAndOverflow(value, &overflow))));
      return !overflow;
    }
    if (const std::optional<DType> dtype = numpy_scalar_dtype(value)) {
      extents_ *= is_integer(*dtype) ? kFew * kFew : 1;
      return admits(*dtype);
    }
    return is_python_number(value) || value == Py_None || PyUnicode_CheckExact(value) ||
           PyObject_TypeCheck(value, ufunc_type);
  }

  // Without arrays, integers may be the extents of the result, and there is nothing to update.
  bool fits() const {
    return size_ <= kFew &&
           (!arrays_.empty() || (extents_ <= 4 * kFew && kind_ <= Twin::Kind::computing));
  }

  Ref give(PyObject* value) {
    if (Array* x = if_array(value)) {
      const bool is_target = kind_ == Twin::Kind::updating && !target_;
      if (!if_readable(value)) return {};
      if (is_target) {
        if (!is_writable_at_once(x) || x->scalar || !x->tensor.is_contiguous()) return {};
        target_ = new_alias(x);
        before_.assign(x->tensor.data, x->tensor.size() * itemsize(x->tensor.dtype));
      }
      return x->scalar ? numpy_scalar(x->tensor.data, x->tensor.dtype) : numpy_view(x, is_target);
    }
    if (is_sequence(value)) return mapped(value, [&](PyObject* item) { return give(item); });
    return PyObject_TypeCheck(value, ufunc_type) ? numpy_ufunc_of(value) : Ref::borrow(value);
  }

  // NumPy may write before it fails.
  void undo() const {
    if (target_) std::ranges::copy(before_, target_->tensor.data);
  }

  Ref take(PyObject* result) const {
    if (is_sequence(result)) return mapped(result, [&](PyObject* item) { return take(item); });
    if (is_python_number(result) || result == Py_None) return Ref::borrow(result);
    if (const std::optional<DType> dtype = numpy_scalar_dtype(result))
      return new_scalar(result + 1, *dtype);
    const std::optional<DType> dtype = plain_ndarray_dtype(result);
    if (!dtype) return {};
    const NDArray& given = fields_of(result);
    constexpr unsigned kWritable = 0x400;
    if (kind_ != Twin::Kind::viewing) {
      // A view of an argument would be read-only.
      if (!(given.flags & kWritable)) return {};
      ArrayRef x = import_ndarray(result, *dtype);
      x->storage->shared = false;
      return x;
    }
    const Tensor view{{Dims(given.shape, given.shape + given.ndim),
                       Dims(given.strides, given.strides + given.ndim)},
                      given.data,
                      *dtype};
    const bool is_view =
        arrays_.size() == 1 && view.size() && may_overlap(view, arrays_[0]->tensor);
    return is_view ? Ref(new_view(arrays_[0], view)) : Ref();
  }

 private:
  bool admits(DType dtype) const {
    if (dtype == DType::bfloat16) return false;
    return (kind_ != Twin::Kind::computing && kind_ != Twin::Kind::updating) ||
           !is_floating(dtype) || real_part(dtype) == DType::float64;
  }

  // What `fuse` has put off is computed first, so that it does not change the way that is taken.
  bool admit_array(Array* x) {
    if (kind_ != Twin::Kind::viewing) {
      if (x->device() != &host || root_of(x)->slots) return false;
      size_ += fuse::resolve(x)->tensor.size();
      if (size_ > kFew) return false;
      kind_ == Twin::Kind::updating ? fuse::settle_for_write(x) : fuse::settle(x);
    }
    arrays_.push_back(x);
    return if_readable(object(x)) && x->tensor.size() && admits(x->tensor.dtype);
  }

  Twin::Kind kind_;
  SmallVector<Array*, 8> arrays_;
  int64_t size_ = 0;
  double extents_ = 1;
  ArrayRef target_;
  std::string before_;
};

// While it lives, NumPy raises for every floating-point error, and so warns of none.
class StrictArithmetic {
 public:
  StrictArithmetic() {
    if (context_) return;
    const Ref context = Ref::steal(PyContext_New());
    Ref::steal(
        PyObject_CallMethod(context, "run", "Os", import_from("numpy", "seterr").get(), "raise"));
    context_ = Py_NewRef(context);
  }
  // False while another thread is inside.
  bool enter() {
    if (is_entered_ || PyContext_Enter(context_)) return false;
    return is_entered_ = is_own_ = true;
  }
  ~StrictArithmetic() {
    if (is_own_) is_entered_ = PyContext_Exit(context_);
  }

 private:
  static inline PyObject* context_;
  static inline bool is_entered_;
  bool is_own_ = false;
};

}  // namespace

Ref Twin::operator()(Args args, PyObject* keywords) const {
  Ref given[8];
  PyObject* views[std::size(given)];
  Call one(kind);
  if (!twins_are_on || args.size() > std::size(given) || to_device(Py_None) != &host) return {};
  if (!std::ranges::all_of(args, [&](PyObject* x) { return one.admit(x); })) return {};
  if (!one.fits()) return {};
  for (size_t k = 0; k < args.size(); ++k) {
    if (!(views[k] = given[k] = one.give(args[k]))) return {};
  }
  StrictArithmetic strict;
  if (may_warn && !strict.enter()) return {};
  try {
    return one.take(call(function, Args(views, args.size()), keywords));
  } catch (const PythonError&) {
    one.undo();
    throw;
  }
}

}  // namespace xt
