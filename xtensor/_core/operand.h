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
    // Filled in where it lies, as a Tensor is slow to copy.
    Tensor& tensor = immediate_.emplace();
    tensor.data = item_.bytes;
    tensor.dtype = dtype;
    tensor.immediate = true;
    return tensor;
  }

  // Replaces an array by a copy if writing `out` would change it before it has been read.
  void separate_from(const Tensor& out);

 private:
  ArrayRef array_;
  PyObject* scalar_ = nullptr;
  DType dtype_;
  bool weak_ = false;
  Item item_;
  // With a constructor, `emplace` does not first fill it with zeros.
  struct Immediate : Tensor {
    Immediate() {}
  };
  std::optional<Immediate> immediate_;
};

bool is_python_number(PyObject* value);
// A Python number or a NumPy scalar, which an Operand keeps as it is.
bool is_number(PyObject* value);

// Whether an operator should take `value`, and not leave it to that object's own method.
bool is_operand(PyObject* value, bool in_place = false);

inline bool is_double(const Array* x) { return x && real_part(x->tensor.dtype) == DType::float64; }

// While it lives, the default float is another, for this thread or task.
class DefaultFloat {
 public:
  DefaultFloat() = default;
  DefaultFloat(const DefaultFloat&) = delete;
  explicit DefaultFloat(DType dtype) { set(dtype); }
  // Float64 if a list meets an array of doubles, so that its numbers are not rounded.
  explicit DefaultFloat(Args operands, const Array* out = nullptr) {
    for (PyObject* x : operands) {
      if (PyType_HasFeature(Py_TYPE(x), Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS))
          [[unlikely]] {
        set_for_list(operands, out);
        return;
      }
    }
  }
  ~DefaultFloat() {
    if (token_) [[unlikely]]
      reset();
  }

  void set(DType dtype);

 private:
  void set_for_list(Args operands, const Array* out);
  void reset();

  Ref token_;
};

// As in NumPy, each integer meets the floats on its own: int16, uint16 and float32 give float32.
class Promotion {
 public:
  // Of an array.
  void add(DType dtype) {
    if (is_floating(dtype)) array_floats_ = promote(array_floats_, dtype);
    add_strong(dtype);
  }
  void add(const Operand& x) {
    if (x.array()) return add(x.dtype());
    if (!x.is_weak()) return add_strong(x.dtype());
    weak_ = promote(weak_, x.dtype());
  }

  // NumPy's result, which holds the operands as well as any dtype can. `floating` is for an op in
  // which integers alone become the narrowest float that holds them.
  DType common(bool floating = false) const {
    if (stored_ != DType::boolean) {
      if (has_strong_ || weak_ == DType::complex128) require_computable(stored_);
      return stored_;
    }
    if (!has_strong_) return weak_;
    const bool lifted =
        floating && !is_floating(floats_) && !is_floating(weak_) && signed_ != DType::boolean;
    const DType first = lifted ? DType::float16 : floats_;
    return promote_weak(promote(promote(first, signed_), unsigned_), weak_);
  }

  // The dtype of a result that NumPy gives as `common`. Under the default float32, as in PyTorch,
  // neither an integer nor a scalar widens an array of floats, and nothing else gives doubles.
  DType under_default(DType common) const {
    if (common == array_floats_ || !is_floating(common) || is_storage_only(common)) return common;
    return default_float() == DType::float64 ? common : narrowed(common);
  }
  DType result() const { return under_default(common()); }

 private:
  DType narrowed(DType common) const;

  void add_strong(DType dtype) {
    if (is_storage_only(dtype)) {
      if (stored_ != DType::boolean && stored_ != dtype) require_computable(dtype);
      stored_ = dtype;
    } else {
      DType& so_far = is_floating(dtype)                    ? floats_
                      : kind(dtype) == Kind::signed_integer ? signed_
                                                            : unsigned_;
      so_far = promote(so_far, dtype);
      has_strong_ = true;
    }
  }

  // bool promotes to anything, and so also stands for none.
  DType floats_{}, array_floats_{}, signed_{}, unsigned_{}, weak_{}, stored_{};
  bool has_strong_ = false;
};

// Of two arrays.
inline DType result_of(DType a, DType b) {
  if (a == b) return a;
  Promotion promotion;
  promotion.add(a), promotion.add(b);
  return promotion.result();
}

}  // namespace xt
