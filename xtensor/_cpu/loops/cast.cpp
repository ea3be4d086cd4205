#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/element.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class From, class To>
[[gnu::flatten]] void cast(char* out, const char* const* in, int64_t count) {
  const char* from = in[0];
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    store(out + i * sizeof(To), ops::convert<To>(load<From>(from + i * sizeof(From))));
  }
}

}  // namespace

MapLoop cast_loop(DType from, DType to) {
  return ops::visit(from, [to]<class From>(From) {
    return ops::visit(
        to, []<class To>(To) -> MapLoop { return cast<typename From::type, typename To::type>; });
  });
}

}  // namespace xt::cpu::XT_ISA
