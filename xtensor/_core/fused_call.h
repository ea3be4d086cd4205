// The arguments of a fused kernel, under the names that its op declares.
#pragma once

#include <string_view>

#include "_core/error.h"
#include "_core/layout.h"

namespace xt {

class FusedCall {
 public:
  // An operand or a result. An op that takes many groups of operands has several under each name.
  struct Arrays {
    const char* name;
    int first, count;  // in `tensors`
    bool grouped;
  };
  // An option, or one `field` of an option that is a record.
  struct Number {
    const char *name, *field;
    bool is_real;
    int64_t integer;
    double real;
  };

  DType dtype;                             // of the first array that is read
  SmallVector<const Tensor*, 12> tensors;  // none is empty, and one that is left out is null
  SmallVector<Arrays, 12> arrays;
  SmallVector<Number, 20> numbers;
  mutable bool flag = false;  // for a kernel to tell its caller of something that it came across

  int count(std::string_view name) const { return find(name).count; }
  const Tensor* array(std::string_view name, int group = 0) const {
    return tensors[find(name).first + group];
  }
  int64_t integer(std::string_view name, std::string_view field = "") const {
    return find(name, field, false).integer;
  }
  double real(std::string_view name) const { return find(name, "", true).real; }

 private:
  const Arrays& find(std::string_view name) const {
    for (const Arrays& x : arrays) {
      if (x.name == name) return x;
    }
    fail(ErrorType::type, "the kernel needs an array named '", name, "'");
  }
  const Number& find(std::string_view name, std::string_view field, bool is_real) const {
    for (const Number& x : numbers) {
      if (x.name == name && x.field == field && x.is_real == is_real) return x;
    }
    fail(ErrorType::type, "the kernel needs ", is_real ? "a float" : "an integer", " named '", name,
         field.empty() ? "" : ".", field, "'");
  }
};

}  // namespace xt
