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

// Most casts of float8 have no loop of their own, as one for every pair would lengthen the build.
[[gnu::noinline]] void cast_through_float(DType from, DType to, char* out, const char* in,
                                          int64_t count) {
  constexpr int64_t kRun = 1024;
  alignas(64) char buffer[kRun * sizeof(float)];
  const MapLoop first = cast_loop(from, DType::float32), second = cast_loop(DType::float32, to);
  for (; count > 0; count -= kRun, in += kRun * itemsize(from), out += kRun * itemsize(to)) {
    const char* middle = buffer;
    first(buffer, &in, count < kRun ? count : kRun);
    second(out, &middle, count < kRun ? count : kRun);
  }
}

}  // namespace

MapLoop cast_loop(DType from, DType to) {
  return ops::visit_stored(from, [to]<class From>(From) {
    return ops::visit_stored(to, []<class To>(To) -> MapLoop {
      // A float64 would be rounded twice.
      constexpr bool kDirect = From::dtype == DType::float32 || From::dtype == DType::float64 ||
                               To::dtype == DType::float32;
      if constexpr (!kDirect && (is_storage_only(From::dtype) || is_storage_only(To::dtype))) {
        return [](char* out, const char* const* in, int64_t count) {
          cast_through_float(From::dtype, To::dtype, out, in[0], count);
        };
      } else {
        return cast<typename From::type, typename To::type>;
      }
    });
  });
}

}  // namespace xt::cpu::XT_ISA
