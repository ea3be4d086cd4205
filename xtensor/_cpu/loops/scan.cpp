#include "_cpu/loops/entries.h"
#include "_cpu/loops/simd.h"
#include "_ops/element.h"
#include "_ops/fold.h"

namespace xt::cpu::XT_ISA {
namespace {

using ops::Extreme, ops::Product, ops::Sum;

template <class F>
void start(char* carry, int64_t count) {
  using Lane = typename F::Lane;
  for (int64_t i = 0; i < count; ++i) reinterpret_cast<Lane*>(carry)[i] = F::neutral();
}

template <class F>
void along(char* carry, char* out, const char* in, int64_t count) {
  using Item = typename F::Item;
  using Lane = typename F::Lane;
  Lane total = load<Lane>(carry);
  for (int64_t i = 0; i < count; ++i) {
    total = F::combine(total, F::term(Lane(load<Item>(in + i * sizeof(Item))), 0));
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
    totals[i] = F::combine(totals[i], F::term(Lane(load<Item>(in + i * sizeof(Item))), 0));
    store(out + i * sizeof(Item), Item(totals[i]));
  }
}

template <class F>
constexpr ScanLoops kScan = {start<F>, along<F>, across<F>};

}  // namespace

const ScanLoops* scan_loops(Reduction op, DType dtype) {
  return ops::visit(dtype, [op]<class E>(E) -> const ScanLoops* {
    if constexpr (accumulates(E::dtype)) {
      if (op == Reduction::sum) return &kScan<Sum<typename E::type>>;
      if (op == Reduction::prod) return &kScan<Product<typename E::type>>;
    }
    if constexpr (!is_half(E::dtype)) {
      if (op == Reduction::max) return &kScan<Extreme<typename E::type, true>>;
      if (op == Reduction::min) return &kScan<Extreme<typename E::type, false>>;
    }
    return nullptr;
  });
}

}  // namespace xt::cpu::XT_ISA
