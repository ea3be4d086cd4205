// One contiguous loop per op and dtype, which the compiler vectorises from the op table.
#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/apply.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
struct RealPart {
  using type = T;
};
template <class T>
struct RealPart<ops::Complex<T>> {
  using type = T;
};

template <Op op, class Function, class T>
[[gnu::flatten]] void map(char* out, const char* const* in, int64_t count) {
  constexpr OpInfo kInfo = info(op);
  using First = std::conditional_t<kInfo.result == Result::select, bool, T>;
  using Value = std::conditional_t<kInfo.result == Result::real, typename RealPart<T>::type, T>;
  using Out = std::conditional_t<result_dtype(op, DType::float64) == DType::boolean, bool, Value>;
  const char *a = in[0], *b = in[kInfo.arity > 1], *c = in[kInfo.arity - 1];
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    store(out + i * sizeof(Out),
          Out(Function::apply(load<First>(a + i * sizeof(First)), load<T>(b + i * sizeof(T)),
                              load<T>(c + i * sizeof(T)))));
  }
}

template <Op op, class Function>
MapLoop loop_of(DType dtype) {
  return ops::visit(dtype, []<class E>(E) -> MapLoop {
    constexpr DType t = E::dtype;
    if constexpr (op != Op::copy && !info(op).category.scalar && computes_in(op, t) &&
                  working_dtype(op, t) == t) {
      return map<op, Function, typename E::type>;
    }
    return nullptr;
  });
}

}  // namespace

MapLoop map_loop(Op op, DType dtype) {
  switch (op) {
#define XT_OP(name, ...) \
  case Op::name:         \
    return loop_of<Op::name, ops::table::name##_>(dtype);
#include "_ops/op_table.h"
#undef XT_OP
  }
  return nullptr;
}

}  // namespace xt::cpu::XT_ISA
