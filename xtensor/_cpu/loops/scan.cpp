#include "_cpu/loops/entries.h"
#include "_cpu/loops/reductions.h"
#include "_cpu/loops/simd.h"

namespace xt::cpu::XT_ISA {
namespace {

using ops::Sum;

template <class F>
void start(char* carry, int64_t count) {
  using Lane = typename F::Lane;
  static_assert(sizeof(Lane) <= kMaxCarryBytes);
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<Lane*>(carry)[i] = F::neutral();
}

template <class F>
void along(char* carry, char* out, const char* in, int64_t count) {
  using Item = typename F::Item;
  using Lane = typename F::Lane;
  Lane total = load<Lane>(carry);
  const auto term = [&](int64_t i) { return F::term(Lane(load<Item>(in + i * sizeof(Item)))); };
  int64_t i = 0;
  // Each group is summed apart, so that only one addition in it waits for the total. Unlike a scan
  // across lanes, this keeps the totals of positive items ascending.
  if constexpr (ops::is_same<F, Sum<Item>> && ops::Float<Item>) {
    constexpr int kGroup = 4;
    for (; i + kGroup <= count; i += kGroup) {
      Lane parts[kGroup] = {term(i)};
      for (int k = 1; k < kGroup; ++k) parts[k] = parts[k - 1] + term(i + k);
      for (int k = 0; k < kGroup; ++k) store(out + (i + k) * sizeof(Item), Item(total + parts[k]));
      total += parts[kGroup - 1];
    }
  }
  for (; i < count; ++i) {
    total = F::combine(total, term(i));
    store(out + i * sizeof(Item), Item(total));
  }
  store(carry, total);
}

template <class F>
void across(char* carry, char* out, const char* in, int64_t count) {
  using Item = typename F::Item;
  using Lane = typename F::Lane;
  Lane* totals = reinterpret_cast<Lane*>(carry);
  XT_INDEPENDENT
  for (int64_t i = 0; i < count; ++i) {
    totals[i] = F::combine(totals[i], F::term(Lane(load<Item>(in + i * sizeof(Item)))));
    store(out + i * sizeof(Item), Item(totals[i]));
  }
}

template <class F>
constexpr ScanLoops kScan = {start<F>, along<F>, across<F>};

}  // namespace

const ScanLoops* scan_loops(Reduction op, DType dtype) {
  return loops_for<ScanLoops>(op, dtype, []<class Row>(Row) -> const ScanLoops* {
    if constexpr (info(Row::op).scans) return &kScan<typename Row::Fold>;
    return nullptr;
  });
}

const ScanLoops* ranged_scan_loops(Reduction op, DType dtype) {
  return loops_for<ScanLoops>(op, dtype, []<class Row>(Row) -> const ScanLoops* {
    if constexpr (info(Row::op).scans && Row::kHasSafeForm) return &kScan<typename Row::Safe>;
    return nullptr;
  });
}

}  // namespace xt::cpu::XT_ISA
