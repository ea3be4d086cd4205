// The batched matrix product, and the loops that it is built from.
#pragma once

#include "_core/layout.h"
#include "_cpu/loops.h"

namespace xt::cpu {

// out = a @ b. `out` is (batch..., m, n), row-major, not empty and apart from the operands.
// `a` is (batch..., m, k) and `b` is (batch..., k, n), with k >= 1 and any strides. The result does
// not depend on the thread count.
//
// Either all three have one dtype: float64, an integer or bool. Or the sums are float32: then each
// is float32 or a half type, and an operand may also be int8.
void matmul(const Tensor& out, const Tensor& a, const Tensor& b);

// An (m, k) by (k, n) product.
struct Product {
  Tile out, a, b;
  int64_t m, n, k;
  bool add = false;          // to what `out` holds
  int64_t panel_stride = 0;  // `outer` takes `b` in panels of `panel_width` columns, so far apart
};

struct BatchAxis {
  int64_t extent, out_stride, a_stride, b_stride;
};

struct MatmulLoops;

// For float32 products with an operand that is stored in fewer bytes.
struct WideningLoops {
  void (*outer)(const Product&);  // as in MatmulLoops, with such a `b`
  void (*inner)(const Product&);  // likewise, with such an `a`
  MoveLoop widen;                 // into contiguous rows of float32
  // Null but for bfloat16 on a processor that multiplies two of its items in each float32 lane.
  // These have only `outer`, whose operands hold such twins along k in the place of floats. Their
  // `widen` joins twins that lie apart, the second half a stride after the first.
  const MatmulLoops* twins;
  // Whether a run holds a number so near zero that `twins` could flush it, or a sum of products.
  bool (*has_tiny)(const char* items, int64_t count);
};

struct MatmulLoops {
  // Sums outer products, with vectors along the rows of `out` and `b`, which must be contiguous.
  void (*outer)(const Product&);
  // Takes inner products, with vectors along k, on which both operands must be contiguous.
  void (*inner)(const Product&);
  // Does a run of products whose k and n are at most kTinySide. The operands may have any strides.
  void (*tiny)(const Product&, const BatchAxis&);
  // For a 2 by 2 result, of operands that hold their two items for each k side by side.
  void (*pairs)(const Product&);
  int lanes;
  int panel_width;
  const void* one;
  const WideningLoops* (*widening)(DType stored);  // only float32 has this
};

constexpr int kTinySide = 4;

// Every tile's height divides this, so a cut at a multiple of it leaves the tiles as they were.
constexpr int64_t kMatmulRowStep = 12;

}  // namespace xt::cpu
