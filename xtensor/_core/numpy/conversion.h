// The quick conversions to Arrays of what NumPy programs hold.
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

inline bool is_sequence(PyObject* value) {
  return PyList_CheckExact(value) || PyTuple_CheckExact(value);
}
// Of a list or a tuple. Running any Python may free them.
inline Args items_in(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), size_t(PySequence_Fast_GET_SIZE(sequence))};
}

}  // namespace xt
