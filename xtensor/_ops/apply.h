// The op table as functions: `ops::table::add_::apply<T>(a, b, c)`. Unused operands are ignored.
#pragma once

#include "_ops/bessel.h"
#include "_ops/convert.h"
#include "_ops/exponents.h"
#include "_ops/incomplete.h"

namespace xt::ops {
namespace {
namespace table {

// A trailing underscore keeps the names from hiding the functions that the expressions call.
#define XT_OP(name, arity, category, result, ...)                        \
  struct name##_ {                                                       \
    template <class T, class A>                                          \
    static auto apply(A a, [[maybe_unused]] T b, [[maybe_unused]] T c) { \
      return __VA_ARGS__;                                                \
    }                                                                    \
  };
#include "_ops/op_table.h"
#undef XT_OP

}  // namespace table
}  // namespace
}  // namespace xt::ops
