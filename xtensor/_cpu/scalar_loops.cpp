// The loops of the ops that take one item at a time, which are compiled only once.
#include <cstring>

#include "_cpu/loops.h"
#include "_ops/apply.h"

namespace xt::cpu {
namespace {

template <class Function, int Arity, class T>
void map(char* out, const char* const* in, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T items[kMaxArity] = {};
    for (int k = 0; k < Arity; ++k) std::memcpy(&items[k], in[k] + i * sizeof(T), sizeof(T));
    const T result = Function::apply(items[0], items[1], items[2]);
    std::memcpy(out + i * sizeof(T), &result, sizeof(T));
  }
}

template <Op op, class Function>
MapLoop loop_for([[maybe_unused]] DType dtype) {
  if constexpr (info(op).category.scalar) {
    constexpr int kArity = info(op).arity;
    if constexpr (info(op).category.takes_complex) {
      if (dtype == DType::complex64) return map<Function, kArity, ops::Complex<float>>;
      if (dtype == DType::complex128) return map<Function, kArity, ops::Complex<double>>;
    }
    return dtype == DType::float32 ? map<Function, kArity, float> : map<Function, kArity, double>;
  }
  return nullptr;
}

}  // namespace

MapLoop scalar_loop(Op op, DType dtype) {
  switch (op) {
#define XT_OP(name, ...) \
  case Op::name:         \
    return loop_for<Op::name, ops::table::name##_>(dtype);
#include "_ops/op_table.h"
#undef XT_OP
  }
  return nullptr;
}

}  // namespace xt::cpu
