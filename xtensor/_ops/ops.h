// What the op table says about types: which dtypes an op takes and which it gives.
#pragma once

#include "_core/dtype.h"

namespace xt {

enum class Op : uint8_t {
#define XT_OP(name, ...) name,
#include "_ops/table.h"
#undef XT_OP
};

constexpr int kMaxArity = 3;

// Where NumPy accepts a dtype that the standard leaves open, a category lifts it as NumPy does.
enum class Category : uint8_t {
  any,
  numeric,        // all but bool
  real,           // all but complex
  arithmetic,     // bool becomes int8
  modular,        // bool becomes int8; no complex
  integer,        // bool becomes int8; nothing floating
  bitwise,        // bool and integers
  logical,        // everything becomes bool
  quotient,       // bool and integers become float64
  floating,       // bool and integers become the narrowest float that holds them
  special,        // bool and integers become float64, as in SciPy
  real_special,   // the same, without complex
  real_floating,  // `floating` without complex
  stored_float,   // the same, and half types are not widened to float32 for the computation
};

enum class Result : uint8_t {
  same,
  boolean,
  real,    // the real counterpart of a complex type
  select,  // `same`, but the first operand is a condition and takes no part in promotion
};

struct OpInfo {
  const char* name;
  int arity;
  Category category;
  Result result;
};

inline constexpr OpInfo kOps[] = {
#define XT_OP(name, arity, category, result, ...) \
  {#name, arity, Category::category, Result::result},
#include "_ops/table.h"
#undef XT_OP
};
constexpr int kOpCount = sizeof kOps / sizeof *kOps;

constexpr const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

// The type that an op of this category computes in, given the promoted type of its operands.
constexpr DType lift(Category category, DType t) {
  using enum Category;
  if (category == logical) return DType::boolean;
  if (is_floating(t)) return t;
  if (category == quotient || category == special || category == real_special)
    return DType::float64;
  if (category >= floating) return promote(t, DType::float16);
  const bool counts = category == arithmetic || category == modular || category == integer;
  return counts && t == DType::boolean ? DType::int8 : t;
}

// Whether an op of this category computes in `t`.
constexpr bool accepts(Category category, DType t) {
  using enum Category;
  if (lift(category, t) != t) return false;
  if (category == numeric) return t != DType::boolean;
  if (category == integer || category == bitwise) return !is_floating(t);
  if (category == real || category == modular || category >= real_special) {
    return kind(t) != Kind::complex;
  }
  return true;
}

constexpr DType result_dtype(Op op, DType computed) {
  const Result rule = info(op).result;
  return rule == Result::boolean ? DType::boolean
         : rule == Result::real  ? real_part(computed)
                                 : computed;
}

constexpr DType operand_dtype(Op op, int position, DType computed) {
  return position == 0 && info(op).result == Result::select ? DType::boolean : computed;
}

// Kernels compute half types in float32.
constexpr DType widened(DType t) { return is_half(t) ? DType::float32 : t; }

constexpr DType working_dtype(Op op, DType computed) {
  return info(op).category == Category::stored_float ? computed : widened(computed);
}

// The first four also exist as scans, and combine in `accumulate`. The last five are the moments.
// clang-format off
enum class Reduction : uint8_t {
  sum, prod, max, min, any, all, argmax, argmin, mean, norm, mean_square, variance,
  standard_deviation,
};
inline constexpr const char* kReductionNames[] = {
  "sum", "prod", "max", "min", "any", "all", "argmax", "argmin", "mean", "norm", "mean_square",
  "var", "std",
};
// clang-format on
constexpr int kReductionCount = sizeof kReductionNames / sizeof *kReductionNames;

constexpr const char* name(Reduction op) { return kReductionNames[static_cast<int>(op)]; }
constexpr bool is_positional(Reduction op) {
  return op == Reduction::argmax || op == Reduction::argmin;
}
// Those that measure distances from the mean.
constexpr bool is_centred(Reduction op) {
  return op == Reduction::variance || op == Reduction::standard_deviation;
}
constexpr bool is_moment(Reduction op) {
  return op == Reduction::mean || op == Reduction::norm || op == Reduction::mean_square ||
         is_centred(op);
}
// Narrow integers are summed and multiplied as 64-bit ones.
constexpr DType working_dtype(Reduction op, DType computed) {
  const bool arithmetic = op == Reduction::sum || op == Reduction::prod;
  return arithmetic && computed < DType::int64 ? DType::int64 : widened(computed);
}
constexpr bool accumulates(DType t) { return working_dtype(Reduction::sum, t) == t; }
constexpr bool has_identity(Reduction op) {
  return op != Reduction::max && op != Reduction::min && !is_positional(op);
}

}  // namespace xt
