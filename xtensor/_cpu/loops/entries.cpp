#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {

extern const Loops table = {XT_ISA_NAME,         kVectorBytes,      map_loop,     vector_math_loop,
                            cast_loop,           move_loop,         reduce_loops, scan_loops,
                            ranged_reduce_loops, ranged_scan_loops, compact_loop, count_set,
                            matmul_loops,        random_bits,       fused_kernel, &fft_single,
                            &fft_double,         factorise_lanes,   matrix_move,  rank_keys};

}  // namespace xt::cpu::XT_ISA
