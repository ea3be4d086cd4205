#include "_core/numpy/conversion.h"

#include <set>

#include "_core/binding.h"
#include "_core/buffer.h"
#include "_core/numpy/scalars.h"

namespace xt {
namespace {

PyObject *dtype_name, *number_name, *size_name, *numpy_asarray;

Ref attribute(PyObject* owner, PyObject* name) { return Ref::steal(PyObject_GetAttr(owner, name)); }

bool is_sequence(PyObject* value) { return PyList_CheckExact(value) || PyTuple_CheckExact(value); }
Args items_in(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), size_t(PySequence_Fast_GET_SIZE(sequence))};
}

// The numbers of nested sequences, in row-major order. Reading them runs no Python.
struct Numbers {
  struct Number {
    DType dtype;
    union {
      int64_t whole;
      double real;
    };
  };

  Dims shape;
  SmallVector<Number, 16> all;
  DType dtype = DType::boolean;

  bool add(DType own, const void* item) {
    Number number{own};
    if (own == DType::boolean) {
      number.whole = *static_cast<const char*>(item) != 0;
    } else if (own == DType::int64 || own == DType::float64) {
      std::memcpy(&number.whole, item, sizeof number.whole);
    } else {
      return false;
    }
    all.push_back(number);
    dtype = promote(dtype, own);
    return true;
  }

  bool add_number(PyObject* value) {
    if (PyFloat_CheckExact(value)) return add(DType::float64, value + 1);
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflow;
      const int64_t whole = PyLong_AsLongLongAndOverflow(value, &overflow);
      const char truth = whole;
      return PyBool_Check(value) ? add(DType::boolean, &truth)
                                 : !overflow && add(DType::int64, &whole);
    }
    if (const std::optional<DType> own = numpy_scalar_dtype(value)) return add(*own, value + 1);
    const Array* x = if_array(value);
    return x && is_plain_scalar(x) && !x->storage->writer && add(x->tensor.dtype, x->tensor.data);
  }

  bool add_all(PyObject* value, int axis) {
    if (axis == shape.size()) return add_number(value);
    if (!is_sequence(value) || std::ssize(items_in(value)) != shape[axis]) return false;
    return std::ranges::all_of(items_in(value), [&](PyObject* x) { return add_all(x, axis + 1); });
  }
};

ArrayRef from_sequences(PyObject* value) {
  constexpr int64_t kMostItems = 1 << 24;  // of more, Python first asks whether they fit in memory
  Numbers numbers;
  int64_t count = 1;
  for (PyObject* first = value; is_sequence(first); first = items_in(first)[0]) {
    count *= items_in(first).size();
    if (count == 0 || count > kMostItems || numbers.shape.size() == kMaxDims) return {};
    numbers.shape.push_back(items_in(first).size());
  }
  if (!numbers.add_all(value, 0)) return {};
  ArrayRef x = new_array(numbers.shape, numbers.dtype, &host);
  for (int i = 0; const Numbers::Number& number : numbers.all) {
    if (numbers.dtype == DType::boolean) {
      x->tensor.data[i++] = number.whole;
    } else if (numbers.dtype == DType::int64) {
      reinterpret_cast<int64_t*>(x->tensor.data)[i++] = number.whole;
    } else {
      reinterpret_cast<double*>(x->tensor.data)[i++] =
          number.dtype == DType::float64 ? number.real : number.whole;
    }
  }
  return x;
}

Ref array_for_numpy(Array* x, Handover handover) {
  const bool is_plain = x->device() == &host && !root_of(x)->slots;
  if (!is_plain && handover == Handover::lenient) return ArrayRef::borrow(x);
  Ref view = call_with(numpy_asarray, object(x));
  return x->scalar ? Ref::steal(PyObject_GetItem(view, make_tuple())) : std::move(view);
}

// A library may be called in a loop with one long list, which must not be searched each time.
bool is_worth_a_search(size_t size, PyObject* first) {
  for (int depth = 0; depth < 4 && size > 64; ++depth) {
    if (if_array(first)) return true;
    if (!is_sequence(first) || items_in(first).empty()) return false;
    first = items_in(first)[0];
  }
  return size <= 64;
}

// Deep containers that are being searched, or hold no Array. A list may contain itself.
using Searched = std::set<PyObject*>;

Ref converted(PyObject* value, Handover handover, int depth, Searched& searched) {
  if (Array* x = if_array(value)) return array_for_numpy(x, handover);
  const bool lenient = handover == Handover::lenient, is_dict = PyDict_CheckExact(value);
  Ref result = Ref::borrow(value);
  if (!(is_dict || is_sequence(value)) || depth == (lenient ? 4 : kMaxDims)) return result;
  if (lenient) {
    PyObject* first = nullptr;
    Py_ssize_t position = 0;
    if (is_dict) PyDict_Next(value, &position, nullptr, &first);
    if (!is_dict && !items_in(value).empty()) first = items_in(value)[0];
    if (!is_worth_a_search(PyObject_Length(value), first)) return result;
  }
  if (depth > 3 && !searched.insert(value).second) return result;
  // Snapshots, since a conversion can run any code.
  const Ref keys = is_dict ? Ref::steal(PyDict_Keys(value)) : Ref();
  const Ref items = Ref::steal(is_dict ? PyDict_Values(value) : PySequence_Tuple(value));
  for (int64_t i = 0; i < std::ssize(items_in(items)); ++i) {
    const Ref item = converted(items_in(items)[i], handover, depth + 1, searched);
    if (item == items_in(items)[i]) continue;
    if (result == value && (!lenient || PyTuple_Check(value))) {
      result = Ref::steal(is_dict ? PyDict_Copy(value) : PySequence_List(value));
    }
    check(PyObject_SetItem(result, is_dict ? to_python(items_in(keys)[i]) : to_python(i), item));
  }
  if (result != value) searched.erase(value);
  return PyTuple_Check(value) ? Ref::steal(PySequence_Tuple(result)) : std::move(result);
}

Ref plain_array(PyObject* value, PyObject* device) {
  if (Array* x = if_array(value)) {
    return is_storage_only(x->tensor.dtype) ? none() : Ref::borrow(value);
  }
  ArrayRef x = to_device(device) == &host ? quick_array(value) : ArrayRef();
  return x && !is_storage_only(x->tensor.dtype) ? Ref(std::move(x)) : none();
}

Ref strictly_for_numpy(PyObject* value) { return for_numpy(value, Handover::strict); }

Ref call_and_adopt(PyObject* function, PyObject* args, PyObject* options) {
  if (!PyTuple_Check(args) || !PyDict_Check(options))
    fail(ErrorType::type, "needs a tuple and a dict");
  return adopt(Ref::steal(PyObject_Call(function, args, options)), 0, false);
}

}  // namespace

bool holds_numbers(PyObject* value) {
  if (numpy_scalar_dtype(value)) return true;
  // NumPy's type numbers. Those of ml_dtypes are among the user-defined ones.
  constexpr int kLongDouble = 13, kComplexDouble = 15, kHalf = 23, kUserDefined = 256, kEnd = 2048;
  const int64_t number = to_integer(attribute(attribute(value, dtype_name), number_name));
  return (number <= kComplexDouble && number >= 0 && number != kLongDouble) || number == kHalf ||
         (number >= kUserDefined && number < kEnd);
}

std::optional<DType> plain_ndarray_dtype(PyObject* value) {
  if (!Py_IS_TYPE(value, numpy.ndarray)) return std::nullopt;
  const Ref dtype = attribute(value, dtype_name);
  if (const std::optional<DType> known = known_dtype(dtype)) return known;
  // An equal dtype may be another object, as after a pickle.
  if (!holds_numbers(value)) return std::nullopt;
  const Ref name = Ref::steal(PyObject_Str(dtype));  // with any other byte order or fields
  if (Ref::steal(PyObject_GetAttrString(dtype, "metadata")) != Py_None) return std::nullopt;
  for (const DTypeInfo& row : kDTypes) {
    if (PyUnicode_CompareWithASCIIString(name, row.name) == 0) return row.dtype;
  }
  return std::nullopt;
}

ArrayRef quick_array(PyObject* value) {
  if (is_sequence(value)) return from_sequences(value);
  const std::optional<DType> dtype = plain_ndarray_dtype(value);
  return dtype ? import_ndarray(value, *dtype) : ArrayRef();
}

Ref for_numpy(PyObject* value, Handover handover) {
  Searched searched;
  return converted(value, handover, 0, searched);
}

Ref adopt(Ref result, int64_t least, bool only_new) {
  PyObject* value = result;
  if (Py_IS_TYPE(value, numpy.ndarray)) {
    if (only_new && Py_REFCNT(value) > 1) return result;
    if (least && to_integer(attribute(value, size_name)) < least) return result;
    return plain_ndarray_dtype(value) ? Ref(to_array(value)) : std::move(result);
  }
  if (!(PyTuple_Check(value) || PyList_CheckExact(value)) || Py_REFCNT(value) > 1) return result;
  if (Py_EnterRecursiveCall(" in a result of NumPy")) throw PythonError();
  struct Leave {
    ~Leave() { Py_LeaveRecursiveCall(); }
  } const leave;
  // Nobody else can see this container, so even a tuple may change.
  for (Py_ssize_t i = 0; i < std::ssize(items_in(value)); ++i) {
    PyObject*& place = PySequence_Fast_ITEMS(value)[i];
    Ref item = Ref::steal(std::exchange(place, Py_NewRef(Py_None)));
    Py_SETREF(place, adopt(std::move(item), least, only_new).release());
  }
  return result;
}

void bind_numpy_conversion(PyObject* module) {
  dtype_name = Ref::steal(PyUnicode_InternFromString("dtype")).release();
  number_name = Ref::steal(PyUnicode_InternFromString("num")).release();
  size_name = Ref::steal(PyUnicode_InternFromString("size")).release();
  numpy_asarray = import_from("numpy", "asarray").release();
  define_function<plain_array>(module, "plain_array");
  define_function<strictly_for_numpy>(module, "for_numpy");
  define_function<call_and_adopt>(module, "call_and_adopt");
}

}  // namespace xt
