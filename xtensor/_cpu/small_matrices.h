// Factorisations of stacks of small real matrices, one matrix in each vector lane.
//
// They compute in double precision, as NumPy does. Whether a matrix is singular or positive
// definite can hang on a rounding, so one that is close to failing, or not finite, or of extreme
// size, is marked as doubtful. The caller leaves those to LAPACK, and so gives its results and its
// errors.
#pragma once

#include <span>

#include "_core/layout.h"

namespace xt::cpu {

enum class Factorisation { solve, inv, det, slogdet, cholesky, eigh, eigvalsh };

// The most rows, and the most columns of a right-hand side. Jacobi's method loses to LAPACK sooner.
constexpr int kLargestSmallMatrix = 16, kLargestJacobi = 8;

// `in` is the matrices and any right-hand sides. These and the results are matrices too, in float32
// or float64, with one shape of stack that is not empty. `doubtful` gets a bool for each matrix, in
// row-major order. Returns whether any is.
bool factorise(Factorisation kind, std::span<const Tensor> results, std::span<const Tensor> in,
               bool* doubtful);

// Works on bundles, which are row-major matrices of vectors, and gives each a bit for each lane
// that is in doubt. `a` has n columns, and `b` has m, or a single vector if m is 0. A solution, an
// inverse and a determinant come back in `b`, and a Cholesky factor in `a`. Eigenvalues come back
// in the first row of `a`, and their vectors in `b`. The sign of a determinant comes back in `a`,
// and its logarithm in `b`.
using FactorisationLoop = void (*)(Factorisation kind, double* a, double* b, int n, int m,
                                   int* doubts, int bundles);

// Between row-major matrices that follow each other, and whole bundles `pitch` vectors apart.
using MatrixMove = void (*)(double* buffer, int pitch, char* stack, int64_t bundles);

}  // namespace xt::cpu
