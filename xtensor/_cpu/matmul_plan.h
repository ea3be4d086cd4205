// How one thread multiplies: which loop it uses, on what blocks, and which operands it packs.
#pragma once

#include "_cpu/matmul.h"

namespace xt::cpu {

inline int64_t round_up(int64_t count, int64_t step) { return ceil_div(count, step) * step; }

// The part of `p` that starts at row i, column j and depth l, and has at most the given extents.
Product sub_product(const Product& p, int64_t i, int64_t j, int64_t l, int64_t m, int64_t n,
                    int64_t k);

class MatmulPlan {
 public:
  enum class Strategy {
    tiny,      // `b` fits in a few registers
    pairs,     // the parts of a complex inner product
    inner,     // a narrow result, from a large operand that is contiguous along k
    streamed,  // a few rows by a large `b`, which is read once, in place and in order
    blocked,   // all else: a block of `b` stays in the cache while the rows of `a` pass by
  };

  // Prepares `p` for `run`, which may transpose it. The dtypes are those of its three matrices.
  MatmulPlan(const MatmulLoops& kernels, DType out, DType a, DType b, Product& p);

  // Computes `p`, or any part of it, for each index of `batch`. Moves `p` along as it goes.
  void run(Product& p, const BatchAxis& batch, char* scratch) const;

  Strategy strategy() const { return strategy_; }
  bool swaps_operands() const { return swapped_; }
  int64_t block_width() const { return width_; }
  int64_t scratch_bytes() const { return a_bytes_ + b_bytes_; }

 private:
  // How an operand is stored. A narrow one is widened as it is packed, or else by the kernel.
  struct Format {
    int64_t item;
    const WideningLoops* widening;  // null if it has the dtype of the result
  };

  MoveLoop packer(const Format& x) const;
  void plan_inner(const Product& p);
  void plan_outer(const Product& p);
  void run_blocks(const Product& p, char* scratch) const;
  void pack_a(Product& p, char* scratch) const;
  void pack_b(Product& p, char* scratch) const;
  int64_t packed_stride(int64_t count) const;

  const MatmulLoops& kernels_;
  int64_t item_;
  Format a_, b_;
  void (*kernel_)(const Product&) = nullptr;
  Strategy strategy_ = Strategy::tiny;
  bool swapped_ = false;
  int64_t height_, width_, depth_;     // of a block
  int64_t a_bytes_ = 0, b_bytes_ = 0;  // zero for an operand that is read in place
};

}  // namespace xt::cpu
