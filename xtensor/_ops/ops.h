// What the op table says about types: which dtypes an op takes and which it gives.
#pragma once

#include "_core/dtype.h"

namespace xt {

enum class Op : uint8_t {
#define XT_OP(name, ...) name,
#include "_ops/op_table.h"
#undef XT_OP
};

// Those that are primitives.
inline constexpr Op kPublicOps[] = {
#define XT_OP(name, ...) Op::name,
#define XT_INNER_OP(...)
#include "_ops/op_table.h"
#undef XT_OP
};

constexpr int kMaxArity = 3;

// What becomes of a dtype that the standard leaves open and NumPy accepts.
enum class Lift : uint8_t {
  none,
  bool_to_int8,
  all_to_bool,
  to_float64,          // of bools and integers
  to_narrowest_float,  // of bools and integers: the first that holds them
};

// Ops that treat dtypes alike. `info` has the rules of each.
enum class Category : uint8_t {
  any,            // add
  numeric,        // subtract, which refuses bools
  real,           // floor
  arithmetic,     // square, which counts bools as integers
  power,          // pow
  modular,        // remainder
  integer,        // the shifts
  bitwise,        // bitwise_and
  logical,        // logical_and
  quotient,       // divide
  root,           // sqrt
  real_root,      // half_power
  floating,       // exp
  special,        // erf, which follows SciPy
  real_special,   // expit
  lengthy,        // gamma, which also follows SciPy
  real_lengthy,   // gammainc
  real_floating,  // atan2
  stored_float,   // nextafter, whose result depends on the very dtype
};

struct CategoryInfo {
  Lift lift;
  bool takes_bool, takes_real_floats, takes_complex;  // after lifting
  bool costly;                                        // an item takes many instructions
  bool widens_half;                                   // to float32, for the computation
  bool traced;          // its expressions are made of operators, which the loop compiler can follow
  bool scalar = false;  // vectors do not help it, so the CPU has one loop for all instruction sets
};

constexpr CategoryInfo info(Category category) {
  using enum Lift;
  // clang-format off
  switch (category) {
    //                                    lift                bool   real   complex costly widens traced scalar
    case Category::any:           return {none,               true,  true,  true,   false, true,  true};
    case Category::numeric:       return {none,               false, true,  true,   false, true,  true};
    case Category::real:          return {none,               true,  true,  false,  false, true,  true};
    case Category::arithmetic:    return {bool_to_int8,       false, true,  true,   false, true,  true};
    case Category::power:         return {bool_to_int8,       false, true,  true,   true,  true,  false};
    case Category::modular:       return {bool_to_int8,       false, true,  false,  true,  true,  false};
    case Category::integer:       return {bool_to_int8,       false, false, false,  false, true,  false};
    case Category::bitwise:       return {none,               true,  false, false,  false, true,  true};
    case Category::logical:       return {all_to_bool,        true,  false, false,  false, true,  true};
    case Category::quotient:      return {to_float64,         false, true,  true,   false, true,  true};
    case Category::root:          return {to_narrowest_float, false, true,  true,   true,  true,  true};
    case Category::real_root:     return {to_narrowest_float, false, true,  false,  true,  true,  true};
    case Category::floating:      return {to_narrowest_float, false, true,  true,   true,  true,  false};
    case Category::special:       return {to_float64,         false, true,  true,   true,  true,  false};
    case Category::real_special:  return {to_float64,         false, true,  false,  true,  true,  false};
    case Category::lengthy:       return {to_float64,         false, true,  true,   true,  true,  false, true};
    case Category::real_lengthy:  return {to_float64,         false, true,  false,  true,  true,  false, true};
    case Category::real_floating: return {to_narrowest_float, false, true,  false,  true,  true,  false};
    case Category::stored_float:  return {to_narrowest_float, false, true,  false,  true,  false, false};
  }
  // clang-format on
  __builtin_unreachable();
}

enum class Result : uint8_t {
  same,
  boolean,
  compare,  // `boolean`, and exact even where promotion would round the operands
  real,     // the real counterpart of a complex type
  select,   // `same`, but the first operand is a condition and takes no part in promotion
};

struct OpInfo {
  const char* name;
  int arity;
  CategoryInfo category;
  Result result;
};

inline constexpr OpInfo kOps[] = {
#define XT_OP(name, arity, category, result, ...) \
  {#name, arity, info(Category::category), Result::result},
#include "_ops/op_table.h"
#undef XT_OP
};
constexpr int kOpCount = sizeof kOps / sizeof *kOps;

constexpr const OpInfo& info(Op op) { return kOps[static_cast<int>(op)]; }

// The type that an op computes in, given the promoted type of its operands.
constexpr DType lift(Op op, DType t) {
  const Lift rule = info(op).category.lift;
  if (rule == Lift::all_to_bool) return DType::boolean;
  if (rule == Lift::none || is_floating(t)) return t;
  if (rule == Lift::bool_to_int8) return t == DType::boolean ? DType::int8 : t;
  return rule == Lift::to_float64 ? DType::float64 : promote(t, DType::float16);
}

constexpr bool computes_in(Op op, DType t) {
  const CategoryInfo& category = info(op).category;
  if (lift(op, t) != t) return false;
  if (t == DType::boolean) return category.takes_bool;
  if (kind(t) == Kind::real) return category.takes_real_floats;
  return kind(t) != Kind::complex || category.takes_complex;
}

// Those that only pass items on, and so take the types that are only for storage.
constexpr bool only_moves(Op op) { return op == Op::copy || op == Op::where; }

constexpr DType result_dtype(Op op, DType computed) {
  const Result rule = info(op).result;
  if (rule == Result::boolean || rule == Result::compare) return DType::boolean;
  return rule == Result::real ? real_part(computed) : computed;
}

constexpr DType operand_dtype(Op op, int position, DType computed) {
  return position == 0 && info(op).result == Result::select ? DType::boolean : computed;
}

constexpr DType working_dtype(Op op, DType computed) {
  return info(op).category.widens_half ? widened(computed) : computed;
}

}  // namespace xt
