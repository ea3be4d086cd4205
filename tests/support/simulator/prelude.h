// What a device compiler has built in, for the host's C++ compiler. No library header is included,
// because one would take longer to read than the kernel does to compile.
#pragma once

#define __global__ __attribute__((visibility("default")))
#define __launch_bounds__(threads, blocks)
#define __grid_constant__
#define __noinline__ __attribute__((noinline))
#define __shared__ static

struct Index {
  unsigned x;
};

extern "C" {
extern Index threadIdx, blockIdx, gridDim;
void __syncthreads();
unsigned __shfl_sync(unsigned mask, unsigned value, int source);
unsigned __ballot_sync(unsigned mask, int vote);
// Lets other threads run, so that atomics interleave.
void simulator_yield();
}

inline int __syncthreads_or(int vote) {
  static int any;
  __syncthreads();
  any = 0;
  __syncthreads();
  any |= vote;
  __syncthreads();
  return any;
}
inline void __threadfence() {}
inline unsigned __umulhi(unsigned a, unsigned b) { return (0ull + a) * b >> 32; }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __clz(unsigned a) { return a ? __builtin_clz(a) : 32; }
inline int __ffs(unsigned a) { return __builtin_ffs(a); }
inline auto __ldg(const auto* address) { return *address; }

template <class T, class Update>
T atomically(T* address, Update update) {
  simulator_yield();
  const T old = *address;
  *address = update(old);
  return old;
}

template <class T>
T atomicAdd(T* address, decltype(T()) value) {
  return atomically(address, [=](T old) { return old + value; });
}
// As on a card, subnormal operands and results become zero.
inline float atomicAdd(float* address, float value) {
  const auto flushed = [](float x) { return __builtin_fabsf(x) < 0x1p-126f ? 0 * x : x; };
  return atomically(address, [=](float old) { return flushed(flushed(old) + flushed(value)); });
}
template <class T>
T atomicMax(T* address, decltype(T()) value) {
  return atomically(address, [=](T old) { return old < value ? value : old; });
}
inline unsigned atomicInc(unsigned* address, unsigned last) {
  return atomically(address, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}
template <class T>
T atomicCAS(T* address, decltype(T()) expected, decltype(T()) value) {
  return atomically(address, [=](T old) { return old == expected ? value : old; });
}

#define UNARY(name)                                             \
  inline float name(float a) { return __builtin_##name##f(a); } \
  extern "C" double name(double) noexcept;
#define BINARY(name)                                                        \
  inline float name(float a, float b) { return __builtin_##name##f(a, b); } \
  extern "C" double name(double, double) noexcept;

// clang-format off
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(ceil) UNARY(cos)
UNARY(cosh) UNARY(exp) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(log) UNARY(log10) UNARY(log1p)
UNARY(log2) UNARY(rint) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(trunc)
UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma) UNARY(cbrt) UNARY(exp2) UNARY(logb) UNARY(round)
BINARY(atan2) BINARY(copysign) BINARY(fmod) BINARY(hypot) BINARY(nextafter) BINARY(pow)
BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(remainder)

inline float rsqrt(float a) { return 1 / __builtin_sqrtf(a); }
inline double rsqrt(double a) { return 1 / __builtin_sqrt(a); }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
extern "C" double fma(double, double, double) noexcept;
// clang-format on
