// The seam between the call path and a device: allocation, transfer and a few kernels.
//
// The call path has checked shapes, dtypes and overlap, and never passes an empty output. It may
// have released the GIL round any method but `allocate` and `release`.
#pragma once

#include <memory>
#include <span>

#include "_core/error.h"
#include "_core/fused_call.h"
#include "_core/group.h"
#include "_core/layout.h"
#include "_ops/ops.h"
#include "_ops/reductions.h"

namespace xt {

struct Block {
  char* data = nullptr;
  int64_t nbytes = 0;
  void* handle = nullptr;              // the back end's own
  bool zeroed = false, fresh = false;  // from the system, and not from a cache
};

// Positions, of any integer dtype, along one axis of the array that a gather reads or a scatter
// writes.
struct Index {
  Tensor positions;  // from -extent up to but not including extent
  int64_t extent, stride;
  int axis;  // for messages
};

[[noreturn, gnu::noinline]] inline void fail_index(int64_t position, int axis, int64_t extent) {
  fail(ErrorType::index, "index ", position, " is out of bounds for axis ", axis, " with size ",
       extent);
}

class Backend {
 public:
  virtual Block allocate(int64_t nbytes) = 0;
  virtual void release(const Block& block) noexcept = 0;
  // Fills a block of its own with zeros if it has a cheaper way than to write them, and says so.
  virtual bool clear(const Block& /*block*/) { return false; }

  // Between host memory and the device's.
  virtual void upload(char* to, const char* host, int64_t nbytes) = 0;
  virtual void download(char* host, const char* from, int64_t nbytes) = 0;

  // From device number `peer` of the same kind. A back end with only one device is never asked.
  virtual void copy_from_peer(char* /*to*/, const char* /*from*/, int /*peer*/,
                              int64_t /*nbytes*/) {}

  // out = op(in...), computed in `dtype`. Inputs broadcast to out's shape; inputs and output may
  // have any dtype, and are cast on the way. An input overlaps `out` exactly or not at all.
  virtual void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) = 0;

  // Folds `x`, cast to `dtype` and not empty, over `axes`. `out` has x's shape with ones on those
  // axes. Positions count in row-major order over the folded axes. Moments are of real numbers,
  // and are rounded from double to out's dtype. Only they use the `divisor`.
  virtual void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
                      double divisor) = 0;

  // These work along the last axis. A scan casts `x` to out's dtype.
  virtual void scan(Reduction op, const Tensor& out, const Tensor& x) = 0;
  // Stable, with NaN as the largest value.
  virtual void argsort(const Tensor& out, const Tensor& x, bool descending) = 0;
  // The values in that order. Without a kernel for `x`, the device's array library sorts.
  virtual bool has_sort(const Tensor& x) = 0;
  virtual void sort(const Tensor& /*out*/, const Tensor& /*x*/, bool /*descending*/) {}
  // Positions of the extremes in order: the earlier among equals first, and NaN last.
  virtual void top_k(const Tensor& out, const Tensor& x, bool largest) = 0;

  // Where each of `values` belongs in `sorted`. All three are vectors.
  virtual void search(const Tensor& out, const Tensor& sorted, const Tensor& values,
                      bool right) = 0;

  // All tensors have one shape, and each element of `x` is displaced by its positions times their
  // strides. A gather reports bad positions, but need not wait to do so if they are `trusted`.
  // Those of a scatter have been checked, and of several writes to one place the last wins.
  virtual void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
                      bool trusted) = 0;
  virtual void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) = 0;

  // As a scatter, but every value is combined with what its place holds, and positions are checked
  // as by a gather. `x` is part of a row-major array whose items have at least 4 bytes.
  virtual void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                          const Tensor& values, bool trusted) = 0;

  // Fills a contiguous array with Philox4x32-10 blocks of 16 bytes. `stream` is the upper half of
  // the counter, and the lower half counts from `first`.
  virtual void random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) = 0;

  // How many items of a contiguous mask are set, and those items of a contiguous `x`, or without
  // `x` their positions.
  virtual int64_t count(const Tensor& mask) = 0;
  virtual void compact(const Tensor& out, const Tensor* x, const Tensor& mask) = 0;

  // (..., m, k) by (..., k, n) with k > 0, of one dtype and batch shape. Dtypes without a kernel
  // go to the device's array library.
  virtual bool has_matmul(DType dtype) = 0;
  virtual void matmul(const Tensor& out, const Tensor& a, const Tensor& b) = 0;

  // The kernel of a fused op, which checks the dtypes and sizes of the arrays itself. `name` lives
  // as long as the process. Without a kernel, the op's composite form runs.
  virtual bool has_fused(const char* name, DType dtype) = 0;
  virtual void fused(const char* name, const FusedCall& call) = 0;

  // Whether work may be put off just now. Only then are the two methods after this one called.
  virtual bool fuses() { return false; }
  // This must not run Python.
  virtual std::shared_ptr<GroupKernel> plan_group(const Group& /*group*/) { return nullptr; }
  // With the effect of running them in order. If it throws, `done` of them have run, and the rest
  // can run again.
  virtual void run_groups(std::span<const GroupCall> /*calls*/, size_t& /*done*/) {}
  // Says that groups of so many elements are being queued.
  virtual void expect_groups(int64_t /*size*/) {}
  // Whether two ranges of bytes are known to be equal.
  virtual bool are_equal(const char* /*a*/, const char* /*b*/, int64_t /*nbytes*/) { return false; }

 protected:
  ~Backend() = default;
};

}  // namespace xt
