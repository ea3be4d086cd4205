// The instructions through which a warp multiplies matrices of half types, from sm_80 on.
//
// Lane `4 * r + c` of a warp holds columns `2 * c` and `2 * c + 1` of row `r` of an 8 x 8 matrix.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// 16 x 16 items, as four such matrices: top left, bottom left, top right and bottom right.
struct Fragment {
  unsigned words[4];
};

// 16 x 8 sums: this lane's two of the top half, and its two of the bottom half.
using Accumulator = float[4];

#ifdef __CUDACC_RTC__  // the simulator has its own

// `sums += a @ b.T`, where `left` and `right` are the halves of the 8 x 16 matrix `b`.
template <Half T>
void multiply_add(Accumulator& sums, const Fragment& a, unsigned left, unsigned right) {
#define XT_MMA(type)                                                                            \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                           \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"           \
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                     \
               : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(left), \
                 "r"(right))
  if constexpr (is_same<T, BFloat16>) {
    XT_MMA("bf16");
  } else {
    XT_MMA("f16");
  }
}

// Four matrices of shared memory, each as it is or `Transposed`. Lane `8 * m + r` gives the address
// of row `r` of matrix `m`.
template <bool Transposed>
Fragment load_matrices(const void* row) {
  Fragment to;
#define XT_LDMATRIX(how)                                                                    \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];"    \
               : "=r"(to.words[0]), "=r"(to.words[1]), "=r"(to.words[2]), "=r"(to.words[3]) \
               : "r"(unsigned(__cvta_generic_to_shared(row)))                               \
               : "memory")
  if constexpr (Transposed) {
    XT_LDMATRIX(".trans");
  } else {
    XT_LDMATRIX("");
  }
  return to;
}

// Starts to copy 16 bytes to shared memory, or unless they are `real` to clear them there.
inline void start_copy(void* to, const void* from, bool real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(unsigned(__cvta_generic_to_shared(to))), "l"(from), "r"(real ? 16 : 0)
               : "memory");
}

// Closes a group of this thread's copies.
inline void group_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all but this thread's `Latest` groups.
template <int Latest>
void finish_groups() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Latest) : "memory");
}

// Two neighbours, rounded. A NaN loses its sign.
template <Half T>
unsigned narrow_pair(float first, float second) {
  unsigned word;
  if constexpr (is_same<T, BFloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  }
  return word;
}

// Within 2 ULP. A subnormal result becomes zero.
inline float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#else
#include "simulated_tensor_cores.h"
#endif

}  // namespace
}  // namespace xt::cuda
