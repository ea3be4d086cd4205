// Small factorisations with a matrix in each lane. No lane's result depends on another's.

#include "_cpu/loops/entries.h"
#include "_cpu/loops/vector_lanes.h"

namespace xt::cpu::XT_ISA {
namespace {

using V = Vector<double>;
constexpr int kAllLanes = (1 << kCount<V>)-1;

// The lanes in which low < x < high does not hold.
int outside(V x, V low, V high) { return kAllLanes & ~(less_bits(low, x) & less_bits(x, high)); }

int outside_range(V x, int exponent) {
  return outside(x, power_of_two(splat<V>(-exponent)), power_of_two(splat<V>(exponent)));
}

void swap_where(auto mask, V& a, V& b) {
  const V old = a;
  a = mask ? b : a, b = mask ? old : b;
}

// Gaussian elimination with partial pivoting, of `a` and the right-hand sides. It is in doubt if
// the determinant is tiny beside the product of the columns' norms, which bounds it.
[[gnu::always_inline]] inline int eliminate(V* a, V* b, auto n, int m, V& determinant) {
  int doubts = 0;
  V bound = determinant = splat<V>(1);
  for (int j = 0; j < n; ++j) {
    V squares{};
    for (int i = 0; i < n; ++i) squares = fma(a[i * n + j], a[i * n + j], squares);
    doubts |= outside_range(squares, 900 / n);
    bound *= squares;
  }
  for (int k = 0; k < n; ++k) {
    V largest = abs(a[k * n + k]), row = splat<V>(k);
    for (int i = k + 1; i < n; ++i) {
      const V size = abs(a[i * n + k]);
      row = size > largest ? splat<V>(i) : row;
      largest = size > largest ? size : largest;
    }
    for (int i = k + 1; i < n; ++i) {
      const auto chosen = row == splat<V>(i);
      if (n > 4 && !any_lane(chosen)) continue;
      for (int j = k; j < n; ++j) swap_where(chosen, a[k * n + j], a[i * n + j]);
      for (int j = 0; j < m; ++j) swap_where(chosen, b[k * m + j], b[i * m + j]);
    }
    const V pivot = a[k * n + k];
    determinant *= row == splat<V>(k) ? pivot : -pivot;
    for (int i = k + 1; i < n; ++i) {
      const V factor = -(a[i * n + k] / pivot);
      for (int j = k + 1; j < n; ++j) a[i * n + j] = fma(a[k * n + j], factor, a[i * n + j]);
      for (int j = 0; j < m; ++j) b[i * m + j] = fma(b[k * m + j], factor, b[i * m + j]);
    }
  }
  return doubts | outside(determinant * determinant, bound * 1e-22, bound * 2);
}

[[gnu::always_inline]] inline int solve(V* a, V* b, auto n, int m) {
  V determinant, sizes{};
  const int doubts = eliminate(a, b, n, m, determinant);
  for (int i = n; i--;) {
    for (int j = 0; j < m; ++j) {
      V rest = b[i * m + j];
      for (int k = i + 1; k < n; ++k) rest = fma(-a[i * n + k], b[k * m + j], rest);
      b[i * m + j] = rest / a[i * n + i];
      sizes += abs(b[i * m + j]);
    }
  }
  return doubts | outside(sizes, splat<V>(-1), splat<V>(kInfinity<V>));
}

// It is in doubt if the pivots have lost most of the diagonal's digits between them.
[[gnu::always_inline]] inline int cholesky(V* a, auto n) {
  int doubts = 0;
  V kept = splat<V>(1);
  for (int j = 0; j < n; ++j) {
    const V diagonal = a[j * n + j];
    doubts |= outside_range(diagonal, 900);
    for (int i = j; i < n; ++i) {
      V rest = a[i * n + j];
      for (int k = 0; k < j; ++k) rest = fma(-a[i * n + k], a[j * n + k], rest);
      if (i == j) kept *= at_least(rest, 0) / diagonal;
      a[i * n + j] = i == j ? sqrt(rest) : rest / a[j * n + j];
    }
    for (int k = j + 1; k < n; ++k) a[j * n + k] = V{};
  }
  return doubts | outside(kept, splat<V>(1e-11), splat<V>(2));
}

// Jacobi's rotation that clears the element (q, p) of the lower triangle, in the lanes where it is
// not negligible. Returns those lanes.
int rotate(V* a, V* vectors, int n, int m, int p, int q, V floor) {
  const V off = a[q * n + p], first = a[p * n + p], second = a[q * n + q];
  const V square = off * off, limit = fma(abs(first * second), 0x1p-108, floor);
  const int active = less_bits(limit, square);
  if (!active) return 0;
  const V gap = second - first;
  const V steep = flip_sign(off + off, gap) / (abs(gap) + sqrt(fma(gap, gap, 4 * square)));
  const V tangent = square > limit ? steep : V{}, secant = sqrt(fma(tangent, tangent, 1));
  // With the tangent of half the angle, a small rotation adds a small term, and so rounds little.
  const V sine = tangent / secant, half = tangent / (1 + secant);
  const auto turn = [=](V& x, V& y) {
    const V old = x;
    x = fma(-sine, fma(half, old, y), old), y = fma(sine, fma(-half, y, old), y);
  };
  a[p * n + p] = fma(-tangent, off, first), a[q * n + q] = fma(tangent, off, second);
  a[q * n + p] = square > limit ? V{} : off;
  for (int k = 0; k < p; ++k) turn(a[p * n + k], a[q * n + k]);
  for (int k = p + 1; k < q; ++k) turn(a[k * n + p], a[q * n + k]);
  for (int k = q + 1; k < n; ++k) turn(a[k * n + p], a[k * n + q]);
  for (int k = 0; k < m; ++k) turn(vectors[k * n + p], vectors[k * n + q]);
  return active;
}

int diagonalise(V* a, V* vectors, int n, int m) {
  constexpr int kMostSweeps = 20;
  V squares{};
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j <= i; ++j) squares = fma(a[i * n + j], a[i * n + j], squares);
  }
  int active = kAllLanes;
  for (int sweep = 0; active && sweep < kMostSweeps; ++sweep) {
    active = 0;
    // Pairs with one sum share no index, so the processor can overlap their roots and divisions.
    for (int sum = 1; sum <= 2 * n - 3; ++sum) {
      for (int q = sum / 2 + 1; q < n && q <= sum; ++q) {
        active |= rotate(a, vectors, n, m, sum - q, q, squares * 0x1p-140);
      }
    }
  }
  for (int i = 1; i < n; ++i) {
    a[i] = a[i * n + i];
    for (int j = i; j > 0; --j) {
      const auto is_before = a[j] < a[j - 1];
      swap_where(is_before, a[j], a[j - 1]);
      for (int k = 0; k < m; ++k) swap_where(is_before, vectors[k * n + j], vectors[k * n + j - 1]);
    }
  }
  return active | outside_range(squares, 800);
}

void set_identity(V* b, int n) {
  for (int i = 0; i < n * n; ++i) b[i] = V{};
  for (int i = 0; i < n; ++i) b[i * n + i] = splat<V>(1);
}

// A constant `n` unrolls the loops, and keeps a copy of the matrix in registers.
template <class Size>
[[gnu::always_inline]] inline int determinant(V* a, V* b, Size n) {
  if constexpr (std::is_same_v<Size, int>) {
    return eliminate(a, b, n, 0, b[0]);
  } else if constexpr (Size::value == 2) {
    // Kahan's formula, which takes back the rounding of one product, and so needs no pivot.
    const V cross = a[1] * a[2], size = abs(a[0] * a[3]) + abs(cross);
    const V result = b[0] = fma(a[0], a[3], -cross) - fma(a[1], a[2], -cross);
    return outside_range(size, 900) | outside(abs(result), size * 1e-11, size * 2);
  } else {
    V copy[n * n], result;
    std::memcpy(copy, a, sizeof copy);
    const int doubts = eliminate(copy, b, n, 0, result);
    b[0] = result;
    return doubts;
  }
}

void of_size(Factorisation kind, V* a, V* b, auto n, int m, int* doubts, int bundles) {
  using enum Factorisation;
  if (kind == det || kind == slogdet) {
    for (int k = 0; k < bundles; ++k) doubts[k] = determinant(a + k * n * n, b + k, n);
    return;
  }
  for (int k = 0; k < bundles; ++k, a += n * n, b += n * m) {
    if (kind == inv) set_identity(b, n);
    doubts[k] = kind == cholesky ? XT_ISA::cholesky(a, n) : XT_ISA::solve(a, b, n, m);
  }
}

}  // namespace

void factorise_lanes(Factorisation kind, double* matrices, double* others, int n, int m,
                     int* doubts, int bundles) {
  using enum Factorisation;
  V *a = reinterpret_cast<V*>(matrices), *b = reinterpret_cast<V*>(others);
  if (kind == eigh || kind == eigvalsh) {
    for (int k = 0; k < bundles; ++k, a += n * n, b += n * m) {
      if (kind == eigh) set_identity(b, n);
      doubts[k] = diagonalise(a, b, n, m);
    }
    return;
  }
  n == 2   ? of_size(kind, a, b, std::integral_constant<int, 2>(), m, doubts, bundles)
  : n == 3 ? of_size(kind, a, b, std::integral_constant<int, 3>(), m, doubts, bundles)
           : of_size(kind, a, b, n, m, doubts, bundles);
  for (int k = 0; kind == slogdet && k < bundles; ++k, a += n * n, ++b) {
    a[0] = flip_sign(splat<V>(1), b[0]);
    for (int i = 0; i < kCount<V>; ++i) b[0][i] = b[0][i] ? __builtin_log(a[0][i] * b[0][i]) : 0;
  }
}

}  // namespace xt::cpu::XT_ISA
