#include "_cpu/matmul_plan.h"

#include <cstdlib>
#include <utility>

namespace xt::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kRunBytes = 16 << 10;  // of a row that is streamed from memory in one go

// A block of `b` takes about half of a recent L2 cache. Where each pass over `a` must pack it, a
// wider block pays, provided that the vectors are narrow enough to be fed from the L3 cache.
struct BlockOfB {
  int64_t depth, row_bytes;
};
constexpr BlockOfB kBlock{512, 1024}, kWideBlock{256, 4096};
constexpr int64_t kBlockRows = 4 * kMatmulRowStep;

constexpr int64_t kNarrow = 16;   // rows or columns of a result, up to which inner products can win
constexpr int64_t kFewRows = 24;  // so few use `b` too little to repay packing it
constexpr int64_t kFewStreams = 16;  // rows that the caches can follow at once, however far apart
constexpr int64_t kNearBytes = 512;  // rows at most this far apart are as good as packed

// The length of a piece, in whole vectors, when `count` is cut evenly into pieces within `limit`.
int64_t even_piece(int64_t count, int64_t limit, int64_t lanes) {
  return count <= limit ? count : round_up(ceil_div(count, ceil_div(count, limit)), lanes);
}

Tile transposed(const Tile& t) { return {t.data, t.column_stride, t.row_stride}; }

Tile moved(const Tile& t, int64_t i, int64_t j) {
  return {t.data + i * t.row_stride + j * t.column_stride, t.row_stride, t.column_stride};
}

bool are_pairs(const Product& p, int64_t item) {
  return p.m == 2 && p.n == 2 && p.a.row_stride == item && p.a.column_stride == 2 * item &&
         p.b.column_stride == item && p.b.row_stride == 2 * item;
}

// Inner products waste no lanes on a narrow result, but each ends in a sum across lanes.
bool suits_inner(const Product& p, int64_t a_item, int64_t b_item) {
  const int64_t narrow = std::min(p.m, p.n);
  if (p.m == 1 && p.n == 1) return true;
  if (p.m >= p.n ? p.a.column_stride != a_item : p.b.row_stride != b_item) return false;
  return narrow == 1 ? p.k > 1 : narrow <= kNarrow && p.k >= kNarrow * narrow;
}

}  // namespace

Product sub_product(const Product& p, int64_t i, int64_t j, int64_t l, int64_t m, int64_t n,
                    int64_t k) {
  return {moved(p.out, i, j),
          moved(p.a, i, l),
          moved(p.b, l, j),
          std::min(m, p.m - i),
          std::min(n, p.n - j),
          std::min(k, p.k - l),
          p.add,
          p.panel_stride};
}

MatmulPlan::MatmulPlan(const MatmulLoops& kernels, DType out, DType a, DType b, Product& p)
    : kernels_(kernels),
      item_(itemsize(out)),
      a_{itemsize(a), a == out ? nullptr : kernels.widening(a)},
      b_{itemsize(b), b == out ? nullptr : kernels.widening(b)},
      height_(p.m),
      width_(p.n),
      depth_(p.k) {
  const bool uniform = a == out && b == out;
  if (uniform && p.k <= kTinySide && p.n <= kTinySide) return;
  if (uniform && kernels.pairs && are_pairs(p, item_)) {
    strategy_ = Strategy::pairs;
    kernel_ = kernels.pairs;
    depth_ = kRunBytes / item_;
    return;
  }
  const bool inner = suits_inner(p, a_.item, b_.item);
  swapped_ = inner ? p.m < p.n : p.n == 1 && p.a.row_stride == a_.item;
  if (swapped_) {
    p = {transposed(p.out), transposed(p.b), transposed(p.a), p.n, p.m, p.k};
    std::swap(a_, b_);
  }
  inner ? plan_inner(p) : plan_outer(p);
  p.panel_stride = kernels.panel_width * b_.item;
}

void MatmulPlan::plan_inner(const Product& p) {
  strategy_ = Strategy::inner;
  width_ = p.n;
  depth_ = even_piece(p.k, kRunBytes / item_, kernels_.lanes);
  height_ = p.n == 1 ? p.m : std::min(p.m, kMatmulRowStep);
  if (p.a.column_stride != a_.item) a_bytes_ = height_ * packed_stride(depth_);
  if (b_.widening || p.b.row_stride != item_) b_bytes_ = width_ * packed_stride(depth_);
  kernel_ = a_.widening && !a_bytes_ ? a_.widening->inner : kernels_.inner;
}

void MatmulPlan::plan_outer(const Product& p) {
  const int64_t panel = kernels_.panel_width;
  const auto is_near = [&](int64_t step) {
    return p.k <= kFewStreams || std::abs(step) <= kNearBytes;
  };
  const bool contiguous = p.b.column_stride == b_.item;
  if (contiguous && !is_near(p.b.row_stride) && p.m <= kFewRows) {
    strategy_ = Strategy::streamed;
    height_ = p.m;
    width_ = kRunBytes / item_;
    depth_ = p.m <= 4 ? kFewStreams / 2 : kFewStreams;
    if (a_.widening) a_bytes_ = height_ * packed_stride(depth_);
    kernel_ = b_.widening ? b_.widening->outer : kernels_.outer;
    return;
  }
  strategy_ = Strategy::blocked;
  kernel_ = kernels_.outer;
  height_ = kBlockRows;
  const bool packs_a = p.m > 1 && !is_near(p.a.column_stride);
  const BlockOfB block = packs_a && kernels_.lanes * item_ < 64 ? kWideBlock : kBlock;
  width_ = block.row_bytes / item_;
  depth_ = even_piece(p.k, block.depth, kernels_.lanes);
  if (b_.widening || !contiguous || !is_near(p.b.row_stride)) {
    b_bytes_ = depth_ * round_up(std::min(p.n, width_), panel) * item_;
  }
  if (a_.widening || packs_a) a_bytes_ = height_ * packed_stride(depth_);
}

void MatmulPlan::run(Product& p, const BatchAxis& batch, char* scratch) const {
  if (strategy_ == Strategy::tiny) return kernels_.tiny(p, batch);
  const bool as_it_lies = scratch_bytes() == 0 && p.m <= height_ && p.k <= depth_;
  for (int64_t left = batch.extent; left--;) {
    as_it_lies ? kernel_(p) : run_blocks(p, scratch);
    p.out.data += batch.out_stride;
    p.a.data += batch.a_stride;
    p.b.data += batch.b_stride;
  }
}

void MatmulPlan::run_blocks(const Product& p, char* scratch) const {
  for (int64_t j = 0; j < p.n; j += width_) {
    for (int64_t l = 0; l < p.k; l += depth_) {
      Product slab = sub_product(p, 0, j, l, p.m, width_, depth_);
      slab.add = l > 0;
      if (b_bytes_) pack_b(slab, scratch);
      for (int64_t i = 0; i < p.m; i += height_) {
        Product block = sub_product(slab, i, 0, 0, height_, slab.n, slab.k);
        if (a_bytes_) pack_a(block, scratch + b_bytes_);
        kernel_(block);
      }
    }
  }
}

// An odd number of cache lines, which spreads packed rows over all the sets of a cache.
int64_t MatmulPlan::packed_stride(int64_t count) const {
  return (ceil_div(count * item_, kCacheLine) | 1) * kCacheLine;
}

MoveLoop MatmulPlan::packer(const Format& x) const {
  return x.widening ? x.widening->widen : loops->move(item_);
}

void MatmulPlan::pack_a(Product& p, char* scratch) const {
  const Tile rows{scratch, packed_stride(p.k), item_};
  packer(a_)(rows, std::exchange(p.a, rows), p.m, p.k);
}

void MatmulPlan::pack_b(Product& p, char* scratch) const {
  const MoveLoop move = packer(b_);
  if (strategy_ == Strategy::inner) {
    const Tile columns{scratch, packed_stride(p.k), item_};
    return move(columns, transposed(std::exchange(p.b, transposed(columns))), p.n, p.k);
  }
  const int64_t panel = kernels_.panel_width;
  const Tile packed{scratch, panel * item_, item_}, b = std::exchange(p.b, packed);
  p.panel_stride = p.k * packed.row_stride;
  // Contiguous rows are read a few at a time from end to end, which the prefetcher can follow.
  const int64_t rows = b.column_stride == b_.item ? kFewStreams : p.k;
  for (int64_t l = 0; l < p.k; l += rows) {
    Tile to = moved(packed, l, 0);
    for (int64_t j = 0; j < p.n; j += panel, to.data += p.panel_stride) {
      move(to, moved(b, l, j), std::min(rows, p.k - l), std::min(panel, p.n - j));
    }
  }
}

}  // namespace xt::cpu
