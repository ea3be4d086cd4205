// The quick conversions between Arrays and what NumPy programs hold.
#pragma once

#include "_core/array.h"

namespace xt {

// Whether a NumPy array or scalar holds numbers that an Array can hold, in any byte order.
bool holds_numbers(PyObject* value);

// The dtype of a plain NumPy array, if an Array can have exactly that one.
std::optional<DType> plain_ndarray_dtype(PyObject* value);

// A CPU array on the memory of such an array, or from nested lists and tuples of bools, 64-bit
// integers and doubles. Null for anything else, which Python converts.
ArrayRef quick_array(PyObject* value);

// `value` with NumPy's views and scalars for its Arrays, also within lists, tuples and dicts.
enum class Handover {
  // To NumPy itself. The containers are copied, and an Array that NumPy cannot read raises.
  strict,
  // To any library, which may hold on to a list or a dict, so these are changed in place. An Array
  // with layers or on another device stays.
  lenient,
};
Ref for_numpy(PyObject* value, Handover handover);

// A result of NumPy, with Arrays for its plain arrays of at least `least` numbers, also within
// new lists and tuples. They go to the default device. With `only_new`, one that others hold stays.
Ref adopt(Ref result, int64_t least, bool only_new);

}  // namespace xt
