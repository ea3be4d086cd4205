// Fourier transforms of a bundle of lines, one in each lane, and the ways in and out of its buffer.

#include "_cpu/loops/butterflies.h"
#include "_cpu/loops/entries.h"
#include "_cpu/loops/transpose.h"

namespace xt::cpu::XT_ISA {
namespace {

template <class T>
Term<T>* terms_of(T* buffer) {
  return reinterpret_cast<Term<T>*>(buffer);
}

// Up to a vector of items from memory. Further lanes get any finite value.
template <class T>
Vector<T> load_some(const char* from, int count) {
  return count >= kLanes<T> ? load<Vector<T>>(from) : load_first<Vector<T>>(from, count);
}
template <class T>
void store_some(char* to, Vector<T> v, int count) {
  count >= kLanes<T> ? store(to, v) : store_first(to, v, count);
}

template <class T>
Term<T> load_terms(const char* from, int count) {
  using V = Vector<T>;
  const V a = load_some<T>(from, 2 * count);
  const V b = load_some<T>(from + sizeof a, std::max(0, 2 * count - kLanes<T>));
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Term<T>{__builtin_shufflevector(a, b, (2 * I)...),
                   __builtin_shufflevector(a, b, (2 * I + 1)...)};
  }(std::make_integer_sequence<int, kLanes<T>>());
}

template <class T>
void store_terms(char* to, Term<T> z, int count) {
  constexpr auto kEach = std::make_index_sequence<kLanes<T>>();
  store_some<T>(to, interleave<0>(z.re, z.im, kEach), 2 * count);
  store_some<T>(to + sizeof z.re, interleave<kLanes<T> / 2>(z.re, z.im, kEach),
                std::max(0, 2 * count - kLanes<T>));
}

// Whether the lines are contiguous, and are long and many enough to be transposed in blocks.
template <class T>
bool is_in_rows(const Bundle& x) {
  return x.step == x.parts * int64_t{sizeof(T)} && x.items * x.parts >= kLanes<T> &&
         4 * x.count > kLanes<T>;
}

// Calls `visit(first part)` for each block. The last steps back to fit.
template <class T>
[[gnu::always_inline]] inline void for_blocks(const Bundle& x, const auto& visit) {
  const int64_t last = x.items * x.parts - kLanes<T>;
  for (int64_t t = 0; t < last + kLanes<T>; t += kLanes<T>) visit(least(t, last));
}

// Columns are too far apart for the processor to see what comes next.
void prefetch_item(const char* at, int64_t step, int bytes) {
  for (int i = 0; i < bytes; i += 64) __builtin_prefetch(at + 12 * step + i);
}

template <class T>
void read(T* buffer, const Bundle& given, Slotting how, const int32_t* slots) {
  using V = Vector<T>;
  Bundle x = given;
  const auto put = [=](int64_t t, V v) {
    t <<= how.spread;
    reinterpret_cast<V*>(buffer)[(slots ? slots[t] : t) ^ how.swapped] = v;
  };
  if (is_in_rows<T>(x)) {
    for (int lane = x.count; lane < kLanes<T>; ++lane) x.lines[lane] = x.lines[0];
    return for_blocks<T>(x, [&](int64_t t) {
      transpose_lines<T, kLanes<T>>([&](int lane) { return x.lines[lane] + t * sizeof(T); },
                                    [&](int i, V v) { put(t + i, v); });
    });
  }
  for (int64_t i = 0; i < x.items; ++i) {
    const char* at = x.lines[0] + i * x.step;
    if (x.adjacent) prefetch_item(at, x.step, x.parts * sizeof(V));
    if (x.adjacent && x.parts == 2) {
      const Term<T> z = load_terms<T>(at, x.count);
      put(2 * i, z.re), put(2 * i + 1, z.im);
    } else if (x.adjacent) {
      put(i, load_some<T>(at, x.count));
    } else {
      for (int part = 0; part < x.parts; ++part) {
        const int64_t offset = i * x.step + part * sizeof(T);
        V v = splat<V>(load<T>(x.lines[0] + offset));
        if (x.count > 1) {
          for (int lane = 1; lane < x.count; ++lane) v[lane] = load<T>(x.lines[lane] + offset);
        }
        put(i * x.parts + part, v);
      }
    }
  }
}

template <class T>
void write(const Bundle& given, const T* buffer, Slotting how, T scale) {
  using V = Vector<T>;
  const Bundle x = given;
  const auto place = [=](int64_t t) {
    return buffer + ((t << how.spread) ^ how.swapped) * kLanes<T>;
  };
  const auto get = [=](int64_t t) { return load<V>(place(t)) * scale; };
  if (is_in_rows<T>(x)) {
    return for_blocks<T>(x, [&](int64_t t) {
      transpose_lines<T, kLanes<T>>(
          [&](int i) { return reinterpret_cast<const char*>(place(t + i)); },
          [&](int lane, V v) {
            if (lane < x.count) store(x.lines[lane] + t * sizeof(T), v * scale);
          });
    });
  }
  for (int64_t i = 0; i < x.items; ++i) {
    char* at = x.lines[0] + i * x.step;
    if (x.adjacent) prefetch_item(at, x.step, x.parts * sizeof(V));
    if (x.adjacent && x.parts == 2) {
      store_terms<T>(at, {get(2 * i), get(2 * i + 1)}, x.count);
    } else if (x.adjacent) {
      store_some<T>(at, get(i), x.count);
    } else {
      for (int part = 0; part < x.parts; ++part) {
        const T* values = place(i * x.parts + part);
        for (int lane = 0; lane < x.count; ++lane) {
          store(x.lines[lane] + i * x.step + part * sizeof(T), values[lane] * scale);
        }
      }
    }
  }
}

// One pass over `count` terms. A Radix of 0 stands for any odd one.
template <class T, int Radix>
[[gnu::noinline]] void join(Term<T>* terms, int64_t count, const Pass<T>& pass) {
  const auto radix = [&] {
    if constexpr (Radix) return std::integral_constant<int, Radix>();
    if constexpr (!Radix) return pass.radix;
  }();
  // Copied, since the compiler must assume that each store changes the plan.
  constexpr int kRoom = Radix ? Radix : kLargestRadix;
  Pair<T> roots[kRoom];
  if (radix % 2) std::copy_n(pass.roots.data(), int(radix), roots);
  const int64_t span = pass.span;
  const Pair<T>* const twiddles = pass.twiddles.data();
  for (Term<T>* block = terms; block < terms + count; block += radix * span) {
    for (int64_t k = 0; k < span; ++k) {
      Term<T> x[kRoom];
      x[0] = block[k];
#pragma GCC unroll 16
      for (int j = 1; j < Radix; ++j) x[j] = block[k + j * span];
      for (int j = Radix ? Radix : 1; j < radix; ++j) x[j] = block[k + j * span];
      if (Radix != 16 && k) {
        for (int j = 1; j < radix; ++j) x[j] = x[j] * twiddles[k * (radix - 1) + j - 1];
      }
      const auto put = [&](int j, Term<T> z) { block[k + j * span] = z; };
      if constexpr (Radix % 2 || !Radix) {
        odd_butterfly(x, radix, roots, put);
      } else {
        Term<T> y[Radix];
        power_of_two_butterfly<Radix, 1>(y, x);
#pragma GCC unroll 16
        for (int j = 0; j < Radix; ++j) put(j, y[j]);
      }
    }
  }
}

template <class T>
void run_pass(Term<T>* terms, int64_t count, const Pass<T>& pass) {
  // clang-format off
  switch (pass.radix) {
    case 2:  return join<T, 2>(terms, count, pass);
    case 3:  return join<T, 3>(terms, count, pass);
    case 4:  return join<T, 4>(terms, count, pass);
    case 5:  return join<T, 5>(terms, count, pass);
    case 7:  return join<T, 7>(terms, count, pass);
    case 8:  return join<T, 8>(terms, count, pass);
    case 16: return join<T, 16>(terms, count, pass);
    default: return join<T, 0>(terms, count, pass);
  }
  // clang-format on
}

// Passes up to `last`, depth first until a block fits the first-level cache.
template <class T>
void run_passes(Term<T>* terms, const Pass<T>* first, const Pass<T>* last) {
  const int64_t count = last->radix * last->span;
  if (count * sizeof(Term<T>) > 24 << 10 && last > first) {
    for (int j = 0; j < last->radix; ++j) run_passes(terms + j * last->span, first, last - 1);
    first = last;
  }
  for (; first <= last; ++first) run_pass(terms, count, *first);
}

template <class T>
void transform(T* buffer, const BundlePlan<T>& plan) {
  Term<T>* x = terms_of(buffer);
  if (!plan.passes.empty()) return run_passes(x, &plan.passes.front(), &plan.passes.back());
  if (!plan.chirp.padded) return;
  const BundlePlan<T>& padded = *plan.chirp.padded;
  const int64_t n = plan.n, length = padded.n;
  const Pair<T>*factors = plan.chirp.factors.data(), *filter = plan.chirp.filter.data();
  const int32_t* slots = padded.slots.data();
  Term<T>*a = x + n, *b = a + length;
  for (int64_t j = 0; j < length; ++j) a[slots[2 * j] / 2] = j < n ? x[j] * factors[j] : Term<T>{};
  transform(reinterpret_cast<T*>(a), padded);
  for (int64_t k = 0; k < length; ++k) b[slots[2 * k] / 2] = swapped(a[k] * filter[k]);
  transform(reinterpret_cast<T*>(b), padded);
  for (int64_t k = 0; k < n; ++k) x[k] = swapped(b[k]) * factors[k];
}

template <class T>
void twiddle(T* buffer, int64_t rows, const Pair<T>* coarse, const T* fine) {
  using V = Vector<T>;
  Term<T>* x = terms_of(buffer);
  for (int64_t k = 1; k < rows; ++k) {
    const Term<T> small{load<V>(fine + 2 * k * kLanes<T>), load<V>(fine + (2 * k + 1) * kLanes<T>)};
    x[k] = x[k] * (small * coarse[k] + Term<T>{splat<V>(coarse[k].re), splat<V>(coarse[k].im)});
  }
}

// A term and its mirror image, between a real signal's spectrum and that of its packed form.
template <class V, class W>
void mix(Pair<V>& term, Pair<V>& image, Pair<W> weight, bool inverse) {
  const Pair<V> a = term, b = conjugate(image);
  if (inverse) weight.im = -weight.im;
  term = multiply_add(a - b, weight, b);
  image = conjugate(multiply_add(b - a, weight, a));
}

// The same for the first and the last term, which in the real signal's spectrum are real.
template <class V>
void mix_ends(Pair<V>& first, Pair<V>& last, bool inverse) {
  const V a = inverse ? first.re / 2 : first.re, b = inverse ? last.re / 2 : first.im;
  first = {a + b, inverse ? a - b : V{}}, last = {a - b, V{}};
}

template <class T>
void untangle(T* buffer, int64_t n, const Pair<T>* weights) {
  Term<T>* x = terms_of(buffer);
  const int64_t half = n / 2;
  if (!weights) {
    for (int64_t k = 1; k <= half; ++k) x[k] = scale_add(conjugate(x[n - k]) - x[k], T(0.5), x[k]);
    return;
  }
  mix_ends(x[0], x[half], false);
  for (int64_t k = 1; 2 * k <= half; ++k) {
    Term<T> a = x[k], b = x[half - k];
    mix(a, b, weights[k], false);
    x[k] = a, x[half - k] = b;
  }
}

template <class T>
void tangle(T* buffer, const T* spectrum, int64_t n, const Pair<T>* weights, const int32_t* slots) {
  const Term<T>* x = terms_of(const_cast<T*>(spectrum));
  const auto put = [=](int64_t k, Term<T> z) { terms_of(buffer)[slots[2 * k] / 2] = swapped(z); };
  if (!weights) {
    put(0, {x[0].re, Vector<T>{}});
    for (int64_t k = 1; 2 * k < n; ++k) put(k, x[k]), put(n - k, conjugate(x[k]));
    if (n % 2 == 0) put(n / 2, {x[n / 2].re, Vector<T>{}});
    return;
  }
  for (int64_t k = 0, half = n / 2; 2 * k <= half; ++k) {
    Term<T> a = x[k], b = x[half - k];
    k ? mix(a, b, weights[k], true) : mix_ends(a, b, true);
    put(k, a);
    if (k) put(half - k, b);
  }
}

template <class V>
Pair<V> reversed(Pair<V> z) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Pair<V>{V{z.re[kCount<V> - 1 - I]...}, V{z.im[kCount<V> - 1 - I]...}};
  }(std::make_integer_sequence<int, kCount<V>>());
}

template <class T>
void mix_mirrored(char* out, const char* in, int64_t half, const Pair<T>* weights, bool inverse,
                  int64_t begin, int64_t end) {
  constexpr int64_t kTerm = sizeof(Pair<T>);
  for (int64_t k = begin; k < end;) {
    const int count = k && k + kLanes<T> <= end ? kLanes<T> : 1;
    const int64_t image = half - k - (count - 1);
    const auto in_order = [=](Term<T> z) { return count > 1 ? reversed(z) : z; };
    Term<T> a = load_terms<T>(in + k * kTerm, count);
    Term<T> b = k || inverse ? in_order(load_terms<T>(in + image * kTerm, count)) : Term<T>{};
    const Term<T> weight = load_terms<T>(reinterpret_cast<const char*>(weights + k), count);
    k ? mix(a, b, weight, inverse) : mix_ends(a, b, inverse);
    store_terms<T>(out + k * kTerm, a, count);
    store_terms<T>(out + image * kTerm, in_order(b), count);
    k += count;
  }
}

template <class T>
void multiply(char* out, const char* in, const Pair<T>* factors, int64_t count, bool before,
              bool after, T scale) {
  for (int64_t k = 0; k < count; k += kLanes<T>) {
    const int some = least(kLanes<T>, count - k);
    Term<T> z = load_terms<T>(in + k * sizeof *factors, some);
    z = (before ? swapped(z) : z) * load_terms<T>(reinterpret_cast<const char*>(factors + k), some);
    z = {z.re * scale, z.im * scale};
    store_terms<T>(out + k * sizeof *factors, after ? swapped(z) : z, some);
  }
}

template <class T>
constexpr FftLoops<T> kLoops = {kLanes<T>,   read<T>,   write<T>,        transform<T>, twiddle<T>,
                                untangle<T>, tangle<T>, mix_mirrored<T>, multiply<T>};

}  // namespace

const FftLoops<float> fft_single = kLoops<float>;
const FftLoops<double> fft_double = kLoops<double>;

}  // namespace xt::cpu::XT_ISA
