// What each file of this folder contributes to its instruction set's Loops.
#pragma once

#include "_cpu/loops.h"

namespace xt::cpu::XT_ISA {

MapLoop map_loop(Op op, DType dtype);
MapLoop vector_math_loop(Op op, DType dtype);
MapLoop division_loop(Op op, DType dtype);  // part of vector_math_loop
MapLoop cast_loop(DType from, DType to);
MoveLoop move_loop(int itemsize);
const ReduceLoops* reduce_loops(Reduction op, DType dtype);
const ReduceLoops* moment_loops(Reduction op, DType dtype);  // part of reduce_loops
const ScanLoops* scan_loops(Reduction op, DType dtype);
const ReduceLoops* ranged_reduce_loops(Reduction op, DType dtype);
const ScanLoops* ranged_scan_loops(Reduction op, DType dtype);
CompactLoop compact_loop(int itemsize);
int64_t count_set(const char* mask, int64_t count);
const MatmulLoops* matmul_loops(DType dtype);
void random_bits(char* out, int64_t blocks, uint64_t key, uint64_t stream, uint64_t first);
FusedKernel fused_kernel(std::string_view name, DType dtype);  // from the folder fused/
extern const FftLoops<float> fft_single;
extern const FftLoops<double> fft_double;
void rank_keys(int64_t* places, const uint64_t* keys, int count);
void factorise_lanes(Factorisation kind, double* a, double* b, int n, int m, int* doubts,
                     int bundles);
MatrixMove matrix_move(DType dtype, int items, bool in);

}  // namespace xt::cpu::XT_ISA
