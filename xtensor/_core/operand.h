// An argument that may be an array or a scalar, and the promotion of several.
#pragma once

#include "_core/array.h"
#include "_core/values.h"

namespace xt {

class Operand {
 public:
  Operand() {}
  explicit Operand(PyObject* value) { set(value); }
  Operand(const Operand&) = delete;

  void set(PyObject* value);

  Array* array() const { return array_; }  // null for a scalar
  PyObject* scalar() const { return scalar_; }
  DType dtype() const { return dtype_; }
  // A Python scalar brings only its kind to promotion. A NumPy scalar brings its precision too.
  bool is_weak() const { return weak_; }

  // An array as it is, or a scalar as an immediate of `dtype`.
  const Tensor& tensor(DType dtype) {
    if (array_) return array_->tensor;
    return immediate(to_item(scalar_, dtype), dtype);
  }
  const Tensor& immediate(const Item& item, DType dtype) {
    item_ = item;
    return immediate_.emplace(Tensor{{}, item_.bytes, dtype, true});
  }

  // Replaces an array by a copy if writing `out` would change it before it has been read.
  void separate_from(const Tensor& out);

 private:
  ArrayRef array_;
  PyObject* scalar_ = nullptr;
  DType dtype_;
  bool weak_ = false;
  Item item_;
  std::optional<Tensor> immediate_;
};

// Whether an operator should take `value`, and not leave it to that object's own method.
bool is_operand(PyObject* value);

class Promotion {
 public:
  void add(DType dtype, bool weak) {
    std::optional<DType>& so_far = weak ? weak_ : strong_;
    so_far = !so_far || *so_far == dtype ? dtype : promote(*so_far, dtype);
  }
  DType result() const {
    return !weak_ ? *strong_ : strong_ ? promote_weak(*strong_, *weak_) : *weak_;
  }

 private:
  std::optional<DType> strong_, weak_;
};

}  // namespace xt
