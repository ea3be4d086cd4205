// Shares a batch of matrix products among threads.
//
// The order in which an element's terms are added is set by the plan and by the cuts along k. These
// depend on the operands alone; only the cuts along other axes see the thread count.
#include "_cpu/matmul.h"

#include <atomic>
#include <bit>
#include <optional>
#include <utility>

#include "_cpu/allocator.h"
#include "_cpu/backend.h"
#include "_cpu/matmul_plan.h"
#include "_cpu/pool.h"

namespace xt::cpu {
namespace {

using Strategy = MatmulPlan::Strategy;

constexpr int64_t kStackBytes = 16 << 10;  // of packed operands that need no allocation
constexpr double kTaskCycles = 12e3;       // the least work that is worth a task
constexpr int64_t kTasksPerThread = 8;
constexpr int64_t kPackingRows = 256;  // a task of so many rows hardly notices packing `b`

// Limits on the parts of a cut along k, each of which has a result of its own.
constexpr int64_t kMaxParts = 64;
constexpr int64_t kMinPartDepth = 256;
constexpr int64_t kMaxPartialBytes = 4 << 20;

constexpr int64_t kSumsPerDepth = 4096;  // that are held at once, for a result of a half type

// From here on a plan is always the blocked one, and repays a scan of the operands.
constexpr int64_t kLeastTwinSide = 32;
constexpr int64_t kScanItems = 1 << 17;  // in a task

struct Batch {
  SmallVector<BatchAxis, 4> axes;  // the innermost first
  int64_t count = 1;
};

// Merges the batch axes where it can. Matrices that share one `b` become more rows of `p`.
Batch merge_batch(const Tensor& out, const Tensor& a, const Tensor& b, Product& p) {
  Batch batch;
  for (int axis = a.ndim() - 2; axis--;) {
    const BatchAxis next{out.shape[axis], out.strides[axis], a.strides[axis], b.strides[axis]};
    if (next.extent == 1) continue;
    if (batch.axes.empty()) {
      if (next.b_stride == 0 && (p.m == 1 || next.a_stride == p.m * p.a.row_stride)) {
        if (p.m == 1) p.a.row_stride = next.a_stride, p.out.row_stride = next.out_stride;
        p.m *= next.extent;
        continue;
      }
      batch.axes.push_back(next);
    } else if (BatchAxis& last = batch.axes.back(); next.a_stride == last.a_stride * last.extent &&
                                                    next.b_stride == last.b_stride * last.extent) {
      last.extent *= next.extent;
    } else {
      batch.axes.push_back(next);
    }
    batch.count *= next.extent;
  }
  return batch;
}

Product product_at(Product p, const Batch& batch, int64_t index) {
  for (const BatchAxis& axis : batch.axes) {
    p.out.data += index % axis.extent * axis.out_stride;
    p.a.data += index % axis.extent * axis.a_stride;
    p.b.data += index % axis.extent * axis.b_stride;
    index /= axis.extent;
  }
  return p;
}

// Computes the matrices [first, last) of the batch, given number 0 as `p`.
void run_range(const MatmulPlan& plan, Product& p, const Batch& batch, int64_t first,
               int64_t last) {
  alignas(64) char stack[kStackBytes];
  std::optional<Scratch<char>> heap;
  char* scratch = stack;
  if (plan.scratch_bytes() > kStackBytes) scratch = heap.emplace(plan.scratch_bytes()).data();
  if (batch.count == 1) return plan.run(p, {.extent = 1}, scratch);

  while (first < last) {
    Product start = product_at(p, batch, first);
    BatchAxis run = batch.axes[0];
    run.extent = std::min(last - first, run.extent - first % run.extent);
    plan.run(start, run, scratch);
    first += run.extent;
  }
}

// A rough time for one product: its arithmetic, its memory traffic and its loops' overheads.
double cycles(const Product& p, int lanes) {
  const double m = p.m, n = p.n, k = p.k;
  return (m * n * k + 3 * (m * k + k * n + m * n)) / lanes + (m + n) + 20;
}

// The depth of a task. A cut along k pays where the result is small beside the operands. It also
// adds a level to the summation, which keeps very long sums accurate.
int64_t task_depth(const MatmulPlan& plan, const Product& p, int64_t most_parts,
                   int64_t out_bytes) {
  if (plan.strategy() != Strategy::streamed && p.k < 4 * std::max(p.m, p.n)) return p.k;
  // Whole rows come from memory faster than pieces do, so they stay whole if there are enough.
  const bool has_rows = plan.strategy() == Strategy::inner && p.m >= kMaxParts * kMatmulRowStep / 2;
  if (has_rows && p.k <= kMaxParts * kMinPartDepth) return p.k;
  const int64_t parts = std::min({most_parts, p.k / kMinPartDepth, kMaxPartialBytes / out_bytes});
  return parts < 2 ? p.k : round_up(ceil_div(p.k, std::bit_floor<uint64_t>(parts)), 64);
}

struct Extent {
  int64_t height, width;
};

// The share of one result that a task takes, when there are `ways` tasks before any such cut.
Extent task_extent(const MatmulPlan& plan, const Product& p, int64_t panel, int64_t ways,
                   int64_t wanted) {
  const int64_t threads = std::min<int64_t>(thread_count(), wanted);
  int64_t down = 1, across = ceil_div(p.n, plan.block_width());
  for (int64_t tasks; (tasks = ways * down * across) < wanted;) {
    const int64_t m = p.m / down, n = p.n / across;
    const bool can_cut_rows = m >= 2 * kMatmulRowStep && plan.strategy() != Strategy::streamed;
    const bool cut_columns =
        plan.strategy() != Strategy::inner && n >= 2 * panel && (n >= m || !can_cut_rows);
    // Once every thread has work, more tasks only even it out, which is not worth more packing.
    const bool costly = cut_columns || (plan.scratch_bytes() && m < kPackingRows);
    if (costly && (tasks % threads == 0 || tasks >= 3 * threads)) break;
    if (!cut_columns && !can_cut_rows) break;
    (cut_columns ? across : down) *= 2;
  }
  return {round_up(ceil_div(p.m, down), kMatmulRowStep), round_up(ceil_div(p.n, across), panel)};
}

// A row of ones times the partial results is their sum.
void add_parts(const MatmulLoops& kernels, const Tensor& out, char* partials, int64_t parts) {
  const int64_t item = itemsize(out.dtype), size = out.size();
  const Tile ones{static_cast<char*>(const_cast<void*>(kernels.one)), 0, 0};
  Product sum{{out.data, 0, item}, ones, {partials, size * item, item}, 1, size, parts};
  sum.panel_stride = kernels.panel_width * item;
  parallel_ranges(size, 4096, [&](int64_t begin, int64_t end) {
    kernels.outer(sub_product(sum, 0, begin, 0, 1, end - begin, parts));
  });
}

// The last two axes. One of extent 1 counts as contiguous.
Tile matrix(const Tensor& x) {
  const auto stride = [&](int axis) {
    return x.shape[axis] == 1 ? itemsize(x.dtype) : x.strides[axis];
  };
  return {x.data, stride(x.ndim() - 2), stride(x.ndim() - 1)};
}

// As in `x @ x.T`, and large enough for the half that is spared to repay its copying.
bool is_symmetric(const MatmulPlan& plan, const Product& p) {
  return plan.strategy() == Strategy::blocked && p.m == p.n && p.m >= 128 && p.k >= 32 &&
         p.a.data == p.b.data && p.a.row_stride == p.b.column_stride &&
         p.a.column_stride == p.b.row_stride;
}

// Copies what lies under the diagonal blocks of this width to its place beside them.
void mirror(const Tensor& out, int64_t width) {
  const Tile all = matrix(out);
  const int64_t side = out.shape.back(), down = all.row_stride, across = all.column_stride;
  parallel_ranges(side, width, [&](int64_t begin, int64_t end) {
    if (end == side) return;
    Tensor beside{{{end - begin, side - end}, {down, across}},
                  all.data + begin * down + end * across,
                  out.dtype};
    const Tensor under{
        {beside.shape, {across, down}}, all.data + end * down + begin * across, out.dtype};
    const Tensor* const from = &under;
    CpuBackend().map(Op::copy, out.dtype, beside, &from);
  });
}

// Whether a product of bfloat16 is quicker by `twins`, and loses nothing.
bool suits_twins(const WideningLoops& kernels, const Product& p, const Batch& batch) {
  const auto has_lines = [](const Tile& t) {
    return std::min(t.row_stride, t.column_stride) == 2 && t.row_stride != t.column_stride;
  };
  if (!kernels.twins || p.k % 2 || std::min({p.m, p.n, p.k}) < kLeastTwinSide) return false;
  if (!has_lines(p.a) || !has_lines(p.b)) return false;
  const int64_t items = (p.m + p.n) * p.k, pieces = ceil_div(items, kScanItems);
  std::atomic<bool> tiny = false;
  const auto scan = [&](const Tile& t, int64_t rows, int64_t columns, int64_t piece) {
    const bool by_rows = t.column_stride == 2;
    const int64_t lines = by_rows ? rows : columns, step = by_rows ? t.row_stride : t.column_stride;
    for (int64_t i = lines * piece / pieces; i < lines * (piece + 1) / pieces; ++i) {
      if (kernels.has_tiny(t.data + i * step, by_rows ? columns : rows)) tiny = true;
    }
  };
  parallel_ranges(batch.count * pieces, ceil_div(kScanItems, items), [&](int64_t job, int64_t end) {
    for (; job < end && !tiny; ++job) {
      const Product own = product_at(p, batch, job / pieces);
      scan(own.a, p.m, p.k, job % pieces), scan(own.b, p.k, p.n, job % pieces);
    }
  });
  return !tiny;
}

// Doubles an operand's stride along k. Twins that lie side by side pass for a float32.
DType as_twins(int64_t& stride) {
  stride *= 2;
  return stride == sizeof(float) ? DType::float32 : DType::bfloat16;
}

// Halves a result of a half type until its float32 sums fit the room, and rounds those once.
void multiply_and_round(Tensor out, Tensor a, Tensor b, char* sums, int64_t room) {
  if (out.size() <= room) {
    Tensor wide{{out.shape}, sums, DType::float32};
    set_dense_strides(wide);
    matmul(wide, a, b);
    const Tensor* const from = &wide;
    return CpuBackend().map(Op::copy, out.dtype, out, &from);
  }
  const int rows = out.ndim() - 2, columns = rows + 1;
  int axis = 0;
  while (axis < rows && out.shape[axis] == 1) ++axis;
  if (axis == rows && out.shape[columns] > out.shape[rows]) axis = columns;
  const int64_t whole = out.shape[axis];
  const int64_t half = axis < rows ? whole / 2 : round_up(whole / 2, 64);
  for (const int64_t extent : {half, whole - half}) {
    Tensor* const cut[] = {&out, axis == columns ? nullptr : &a, axis == rows ? nullptr : &b};
    for (Tensor* x : cut) {
      if (x) x->shape[axis] = extent;
    }
    multiply_and_round(out, a, b, sums, room);
    for (Tensor* x : cut) {
      if (x) x->data += extent * x->strides[axis];
    }
  }
}

}  // namespace

void matmul(const Tensor& out, const Tensor& a, const Tensor& b) {
  if (is_half(out.dtype)) {
    // A shallow product wants its sums in the cache, and a deep one to pack its operands seldom.
    const int64_t room =
        std::min(out.size(), kSumsPerDepth * std::clamp<int64_t>(a.shape.back(), 64, 1024));
    return multiply_and_round(out, a, b, Scratch<char>(room * sizeof(float)).data(), room);
  }
  const MatmulLoops& kernels = *loops->matmul(out.dtype);
  Product p{matrix(out),           matrix(a),      matrix(b),
            a.shape[a.ndim() - 2], b.shape.back(), a.shape.back()};
  Batch batch = merge_batch(out, a, b, p);
  const MatmulLoops* tiles = &kernels;
  DType a_dtype = a.dtype, b_dtype = b.dtype;
  if (a_dtype == DType::bfloat16 && b_dtype == a_dtype &&
      suits_twins(*kernels.widening(a_dtype), p, batch)) {
    tiles = kernels.widening(a_dtype)->twins;
    a_dtype = as_twins(p.a.column_stride), b_dtype = as_twins(p.b.row_stride);
    p.k /= 2;
  }
  const MatmulPlan plan(*tiles, out.dtype, a_dtype, b_dtype, p);
  if (plan.swaps_operands()) {
    for (BatchAxis& axis : batch.axes) std::swap(axis.a_stride, axis.b_stride);
  }
  // The most tasks that the work can fill.
  const int64_t most = std::min(batch.count * cycles(p, kernels.lanes) * (1 / kTaskCycles), 1e6);
  if (most < 2) return run_range(plan, p, batch, 0, batch.count);

  const int64_t wanted = thread_count() == 1 ? 1 : std::min(most, kTasksPerThread * thread_count());
  const int64_t out_bytes = out.size() * itemsize(out.dtype);
  const int64_t depth = task_depth(plan, p, std::min(most, kMaxParts) / batch.count, out_bytes);
  const int64_t parts = ceil_div(p.k, depth);
  Extent extent = task_extent(plan, p, kernels.panel_width, batch.count * parts, wanted);
  const bool halves = batch.count == 1 && p.m == out.shape[out.ndim() - 2] && a.dtype == b.dtype &&
                      is_symmetric(plan, p);
  if (halves) {
    extent = {round_up(ceil_div(p.m, thread_count() / 2 + 1), kMatmulRowStep),
              std::min(plan.block_width(), round_up(p.n / 8, kernels.panel_width))};
  }
  const int64_t down = ceil_div(p.m, extent.height), across = ceil_div(p.n, extent.width);
  const int64_t group = ceil_div(batch.count, wanted), groups = ceil_div(batch.count, group);

  std::optional<Scratch<char>> partials;
  if (parts > 1) p.out.data = partials.emplace(parts * out_bytes).data();
  parallel_for(groups * parts * down * across, [&](int64_t task) {
    const auto take = [&](int64_t count) { return std::exchange(task, task / count) % count; };
    const int64_t j = take(across) * extent.width, i = take(down) * extent.height;
    const int64_t part = take(parts), first = take(groups) * group;
    const int64_t skipped = halves ? std::max<int64_t>(j - i, 0) : 0;
    if (skipped >= extent.height) return;
    Product share =
        sub_product(p, i + skipped, j, part * depth, extent.height - skipped, extent.width, depth);
    share.out.data += part * out_bytes;
    run_range(plan, share, batch, first, std::min(batch.count, first + group));
  });
  if (parts > 1) add_parts(kernels, out, partials->data(), parts);
  if (halves) mirror(out, extent.width);
}

}  // namespace xt::cpu
