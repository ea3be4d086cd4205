// Subscripts of an Array.
#pragma once

#include "_core/array.h"

namespace xt {

inline Args key_items(PyObject* const& key) {
  return PyTuple_Check(key) ? items_of(key) : Args(&key, 1);
}

// The elements that a key of integers, slices, None and an ellipsis names.
Tensor apply_basic_key(const Tensor& x, PyObject* key);

Ref get_item(Array* x, PyObject* key);
void set_item(Array* x, PyObject* key, PyObject* value);

// Their shortcuts: for one element or a few, and for keys whose arrays need no view taken first.
Ref load_element(Array* x, PyObject* key);
bool store_element(Array* x, PyObject* key, PyObject* value);
Ref take_few(Array* x, PyObject* key);
bool store_few(Array* x, PyObject* key, PyObject* value);
bool store_line(PyObject* target, PyObject* value);
Ref gather_by_key(Array* x, PyObject* key);
bool scatter_by_key(Array* x, PyObject* key, PyObject* value);

}  // namespace xt
