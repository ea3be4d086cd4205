// Attention for one query at a time, as in decoding, with vectors along the keys and values.
//
// Those are read in place, so their rows must be contiguous. Beside float32 queries they may have a
// half type. A key whose weight is zero is left out, whatever its value holds.
#include "_cpu/fused/common.h"
#include "_cpu/fused/heads.h"
#include "_cpu/matmul.h"

namespace xt::cpu::XT_ISA {
namespace {

constexpr int64_t kRunKeys = 256;  // are summed apart, which keeps a long sum accurate

template <class T>
struct AttentionByQuery {
  using V = Vector<T>;
  static constexpr int64_t kItem = sizeof(T);

  static Tile run_of(T* items) { return {reinterpret_cast<char*>(items), kItem, kItem}; }

  static void apply_mask(T* scores, int64_t count, const Tile& row, bool is_bool) {
    const T hidden = -kInfinity<V>;
    for (int64_t i = 0; i < count; ++i) {
      const char* given = row.data + i * row.column_stride;
      if (is_bool) {
        if (!load<bool>(given)) scores[i] = hidden;
      } else {
        scores[i] = load<T>(given) == hidden ? hidden : scores[i] + load<T>(given);
      }
    }
  }

  // In place. A query that may see no key gets weights of zero.
  static void softmax(T* scores, int64_t count) {
    V peaks = splat<V>(-kInfinity<V>);
    each_vector<T>(0, count,
                   [&](auto at) { peaks = kLarger(peaks, at.within(at(scores), -kInfinity<V>)); });
    const T peak = across_lanes(peaks, kLarger), origin = peak == -kInfinity<V> ? 0 : peak;
    const double total = sum_along<T>(count, [=](auto at) {
      const V power = Math<T>::exp(at(scores) - origin);
      at.put(scores, power);
      return power;
    });
    const T factor = total == 0 ? 0 : 1 / total;
    each_vector<T>(0, count, [=](auto at) { at.put(scores, at(scores) * factor); });
  }

  static void forward(const FusedCall& call) {
    const Tensor &q = *call.array("q"), &k = *call.array("k"), &v = *call.array("v");
    const Tensor &y = *call.array("y"), *mask = call.array("mask");
    const int64_t queries = q.shape[q.ndim() - 2], keys = k.shape[k.ndim() - 2];
    const int64_t depth = q.shape.back(), width = v.shape.back();
    const bool causal = call.integer("is_causal"), is_bool = mask && mask->dtype == DType::boolean;
    const T scale = call.real("scale");

    const MatmulLoops& products = *loops->matmul(kDType<T>);
    const WideningLoops* widening = products.widening ? products.widening(k.dtype) : nullptr;
    const DType stored = widening ? k.dtype : kDType<T>;
    const auto inner = widening ? widening->inner : products.inner;
    const auto outer = widening ? widening->outer : products.outer;
    require_matrices(q, k, keys, depth, stored), require_matrices(q, v, keys, width, stored);
    require_matrices(q, y, queries, width, kDType<T>);
    if (mask) require_matrices(q, *mask, queries, keys, is_bool ? DType::boolean : kDType<T>);
    for (const Tensor* x : {&q, &k, &v, &y}) {
      if (x->shape.back() > 1 && x->strides.back() != itemsize(x->dtype)) {
        fail(ErrorType::value, "attention: expected contiguous rows, not strides ", x->strides);
      }
    }

    const int64_t jobs = q.size() / depth, work = keys * (depth + width) / 4 + 256;
    parallel_ranges(jobs, ceil_div(kTaskItems, work), [&](int64_t begin, int64_t end) {
      const Scratch<T> scratch(keys);
      T* const weights = scratch.data();
      for (int64_t job = begin; job < end; ++job) {
        const int64_t head = job / queries, query = job % queries;
        const int64_t count = causal ? std::min(keys, query + 1) : keys;
        inner({run_of(weights), matrix(k, head, 0), matrix(q, head, query), count, 1, depth});
        each_vector<T>(0, count, [=](auto at) { at.put(weights, at(weights) * scale); });
        if (mask) apply_mask(weights, count, matrix(*mask, head, query), is_bool);
        softmax(weights, count);

        const Tile sums = matrix(y, head, query), values = matrix(v, head, 0);
        std::memset(sums.data, 0, width * kItem);
        for (int64_t first = 0; first < count;) {
          const int64_t run =
              std::find(weights + first, weights + std::min(count, first + kRunKeys), T(0)) -
              (weights + first);
          if (run) {
            outer({sums, run_of(weights + first), from_row(values, first), 1, width, run, true,
                   products.panel_width * itemsize(stored)});
          }
          first += std::max<int64_t>(run, 1);
        }
      }
    });
  }

  static constexpr NamedKernel kKernels[] = {{"attention_by_query", forward}};
};

}  // namespace

KernelList attention_by_query_kernels(DType dtype) { return kernels_of<AttentionByQuery>(dtype); }

}  // namespace xt::cpu::XT_ISA
