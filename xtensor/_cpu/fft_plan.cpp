#include "_cpu/fft_plan.h"

#include <bit>
#include <list>
#include <mutex>
#include <numbers>

#include "_cpu/fft.h"
#include "_cpu/loops.h"

namespace xt::cpu {
namespace {

using Wide = Pair<long double>;

template <class T>
Pair<T> rounded(Wide z) {
  return {T(z.re), T(z.im)};
}

Wide operator*(Wide a, Wide b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
Wide operator+(Wide a, Wide b) { return {a.re + b.re, a.im + b.im}; }

// exp(-2 pi i k / n), as the product of entries from two short tables.
class Roots {
 public:
  explicit Roots(int64_t n) : n_(n) {
    while (int64_t{1} << 2 * shift_ < n / 4) ++shift_;
    for (int64_t k = 0; k < 1 << shift_; ++k) low_.push_back(of_angle(k));
    for (int64_t k = 0; k <= n; k += 1 << shift_) high_.push_back(of_angle(k));
  }

  // The angle is reduced to the first octant, so that symmetries hold exactly.
  Wide operator()(int64_t k) const {
    const int64_t eighths = 8 * (k < n_ ? k : k % n_), octant = eighths / n_, rest = eighths % n_;
    const int64_t reduced = octant % 2 ? n_ - rest : rest;
    Wide z = low_[reduced & ((1 << shift_) - 1)] * high_[reduced >> shift_];
    if ((octant + 1) & 2) std::swap(z.re, z.im);
    return {(octant + 2) & 4 ? 0 - z.re : z.re, octant & 4 ? z.im : 0 - z.im};
  }

 private:
  Wide of_angle(int64_t k) const {
    const long double angle = std::numbers::pi_v<long double> / 4 * k / n_;
    return {std::cos(angle), std::sin(angle)};
  }

  int64_t n_;
  int shift_ = 0;
  std::vector<Wide> low_, high_;
};

// The plans last used, up to a limit on their number and bytes. The newest always stays.
class Cache {
 public:
  // `build(n, bytes)` makes a value, and says how much memory it takes.
  template <auto build>
  static auto find(int64_t n) {
    using Value = const decltype(build(n, n));
    const void* kind = reinterpret_cast<const void*>(build);
    if (auto known = look_up(kind, n)) return std::static_pointer_cast<Value>(known);
    int64_t bytes = 0;
    auto value = std::make_shared<Value>(build(n, bytes));
    add({kind, n, bytes, value});
    return value;
  }

  static void clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
    bytes_ = 0;
  }

 private:
  static constexpr int64_t kMostBytes = 128 << 20;
  static constexpr size_t kMostEntries = 128;

  struct Entry {
    const void* kind;
    int64_t n, bytes;
    std::shared_ptr<const void> value;
  };

  static std::shared_ptr<const void> look_up(const void* kind, int64_t n) {
    const std::lock_guard lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->n != n || entry->kind != kind) continue;
      entries_.splice(entries_.begin(), entries_, entry);
      return entry->value;
    }
    return nullptr;
  }

  static void add(Entry entry) {
    const std::lock_guard lock(mutex_);
    entries_.push_front(entry);
    bytes_ += entry.bytes;
    while (entries_.size() > (bytes_ > kMostBytes ? 1 : kMostEntries)) {
      bytes_ -= entries_.back().bytes;
      entries_.pop_back();
    }
  }

  static inline std::mutex mutex_;
  static inline std::list<Entry>& entries_ = *new std::list<Entry>;
  static inline int64_t bytes_ = 0;
};

template <class T>
int lanes() {
  return loops->vector_bytes / sizeof(T);
}

// In the order of the passes. Empty for 1, and if a prime factor is too large.
std::vector<int> radices_of(int64_t n) {
  std::vector<int> radices;
  int twos = std::countr_zero(uint64_t(n));
  n >>= twos;
  // Only the first pass has no twiddles, and so has the registers for 16 terms.
  const int first = twos % 3 == 1 && twos > 1 ? 4 : twos % 3;
  if (first) radices.push_back(1 << first);
  for (twos -= first; twos; twos -= 3) radices.push_back(8);
  for (int p = 3; p <= kLargestRadix && n > 1; p += 2) {
    for (; n % p == 0; n /= p) radices.push_back(p);
  }
  return n == 1 ? radices : std::vector<int>();
}

bool needs_chirp(int64_t n) { return n > 1 && radices_of(n).empty(); }

// Costs are about the vector instructions that a transform takes.
constexpr double kMoveCost = 10;

double cost_of_passes(int64_t n) {
  double per_term = 0;
  for (int radix : radices_of(n)) per_term += radix % 2 ? 6 + radix : 4 + std::log2(radix) * 2.5;
  return n * per_term;
}

int64_t largest_prime_factor(int64_t n) {
  for (int64_t p = 2; p * p <= n; ++p) {
    while (n % p == 0 && n > p) n /= p;
  }
  return n;
}

// Up to here other libraries sum a prime factor directly, which rounds less than a convolution.
constexpr int64_t kModerate = 512;

// The cheapest smooth length for the convolution that stands for a transform of length n. A longer
// one spreads its rounding errors more thinly, and so makes up for that.
int64_t padded_length(int64_t n) {
  const int64_t prime = largest_prime_factor(n);
  const bool is_moderate = prime < (prime < n ? kModerate : kModerate / 2);
  const int64_t least = is_moderate ? 7 * n / 2 : 2 * n - 1;
  int64_t best = 0;
  for (int64_t odd : {1, 3, 5, 7, 9, 15, 25, 27, 45, 75}) {
    int64_t length = odd;
    while (length < least) length *= 2;
    if (!best || cost_of_passes(length) < cost_of_passes(best)) best = length;
  }
  return best;
}

double cost_of_bundle(int64_t n) {
  const int64_t length = needs_chirp(n) ? padded_length(n) : n;
  const double work = length == n ? cost_of_passes(n) : 2 * cost_of_passes(length) + 8 * length;
  const int64_t bytes = (length == n ? 2 : 5) * length * loops->vector_bytes;
  const double for_cache = bytes > 4 << 20 ? 4 : bytes > 512 << 10 ? 2 : bytes > 32 << 10 ? 1.2 : 1;
  return (work + kMoveCost * n) * for_cache + 200;
}

struct Route {
  double bundle_cost, line_cost;
  int64_t rows;  // of a line as a matrix, or 0 if it takes a convolution
};

template <class T>
Route choose_route(int64_t n, int64_t& bytes) {
  Route route{cost_of_bundle(n), HUGE_VAL, 0};
  if (needs_chirp(n)) {
    const int64_t length = padded_length(n);
    route.line_cost = 2 * choose_route<T>(length, bytes).line_cost + 40. * length / lanes<T>();
  }
  for (int64_t rows = 1; rows * rows <= n; ++rows) {
    if (n % rows) continue;
    const double cost = ceil_div(n / rows, lanes<T>()) * (cost_of_bundle(rows) + 8 * rows) +
                        ceil_div(rows, lanes<T>()) * cost_of_bundle(n / rows);
    if (cost < route.line_cost) route.line_cost = cost, route.rows = rows;
  }
  return route;
}

// The plainest decimation in time, of a smooth length whose terms lie `step` apart.
void wide_transform(Wide* out, const Wide* in, int64_t n, int64_t step, const Wide* roots) {
  if (n == 1) return void(*out = *in);
  int radix = 2;
  while (n % radix) ++radix;
  const int64_t span = n / radix;
  for (int j = 0; j < radix; ++j) {
    wide_transform(out + j * span, in + j * step, span, step * radix, roots);
  }
  for (int64_t k = 0; k < span; ++k) {
    Wide parts[8];
    for (int j = 0; j < radix; ++j) parts[j] = out[k + j * span];
    for (int64_t i = k; i < n; i += span) {
      out[i] = parts[0];
      for (int j = 1; j < radix; ++j) out[i] = out[i] + parts[j] * roots[i * j % n * step];
    }
  }
}

// Calls `put(k, term)` with the spectrum of a symmetric kernel, of which `half(j)` gives n terms.
// A short one is worth computing in extended precision.
template <class T>
void transform_kernel(int64_t length, int64_t n, const auto& half, const auto& put) {
  const auto with = [&]<class U>(Pairs<U> kernel, const auto& transform) {
    Pairs<U> spectrum(length);
    for (int64_t j = 0; j < n; ++j) kernel[j] = kernel[j ? length - j : 0] = rounded<U>(half(j));
    transform(spectrum.data(), kernel.data());
    // The spectrum is symmetric too, so the mean of two terms has less error than either.
    for (int64_t k = 0; k < length; ++k) {
      const Pair<U> a = spectrum[k], b = spectrum[k ? length - k : 0];
      put(k, (Wide{a.re, a.im} + Wide{b.re, b.im}) * Wide{0.5, 0});
    }
  };
  if (std::is_same_v<T, double> && length <= 1 << 13) {
    const Roots roots(length);
    Pairs<long double> table(length);
    for (int64_t k = 0; k < length; ++k) table[k] = roots(k);
    return with(Pairs<long double>(length),
                [&](Wide* out, Wide* in) { wide_transform(out, in, length, 1, table.data()); });
  }
  with(Pairs<double>(length), [&](void* out, void* in) {
    const auto line = [=](void* at) {
      return Tensor{{{length}, {16}}, static_cast<char*>(at), DType::complex128};
    };
    fft(line(out), line(in), {length, false, false, 1});
  });
}

template <class T, class Plan>
Chirp<T, Plan> make_chirp(int64_t n, std::shared_ptr<const Plan> padded) {
  const int64_t length = padded->n;
  Chirp<T, Plan> chirp{padded, Pairs<T>(n), Pairs<T>(length)};
  const Roots roots(2 * n);
  const auto conjugate_factor = [&](int64_t j) {
    const Wide z = roots(__int128_t{j} * j % (2 * n));
    chirp.factors[j] = rounded<T>(z);
    return Wide{z.re, -z.im};
  };
  transform_kernel<T>(length, n, conjugate_factor, [&](int64_t k, Wide z) {
    chirp.filter[k] = rounded<T>({z.re / length, z.im / length});
  });
  return chirp;
}

template <class T>
Pass<T> make_pass(int radix, int64_t span, const Roots& roots, int64_t n) {
  Pass<T> pass{radix, span};
  for (int64_t k = 0; k < span; ++k) {
    for (int j = 1; j < radix; ++j) {
      pass.twiddles.push_back(rounded<T>(roots(j * k * (n / span / radix))));
    }
  }
  for (int j = 0; j < radix; ++j) pass.roots.push_back(rounded<T>(roots(j * (n / radix))));
  return pass;
}

template <class T>
BundlePlan<T> make_bundle_plan(int64_t n, int64_t& bytes) {
  BundlePlan<T> plan{n, n};
  std::vector<int32_t> places{0};
  if (needs_chirp(n)) {
    plan.chirp = make_chirp<T>(n, bundle_plan<T>(padded_length(n)));
    plan.room += 2 * plan.chirp.padded->n;
    for (int32_t j = 1; j < n; ++j) places.push_back(j);
  }
  const Roots roots(n);
  for (int radix : radices_of(n)) {
    const int64_t span = places.size();
    plan.passes.push_back(make_pass<T>(radix, span, roots, n));
    std::vector<int32_t> joined;
    for (int32_t place : places) {
      for (int j = 0; j < radix; ++j) joined.push_back(j * span + place);
    }
    places.swap(joined);
  }
  for (int32_t place : places) plan.slots.insert(plan.slots.end(), {2 * place, 2 * place + 1});
  bytes = plan.room * (sizeof(Pair<T>) + 8);
  return plan;
}

template <class T>
LinePlan<T> make_line_plan(int64_t n, int64_t& bytes) {
  const int64_t rows = Cache::find<choose_route<T>>(n)->rows, width = lanes<T>();
  LinePlan<T> plan{n};
  if (!rows) {
    plan.chirp = make_chirp<T>(n, line_plan<T>(padded_length(n)));
    bytes = (n + plan.chirp.filter.size()) * sizeof(Pair<T>);
    return plan;
  }
  plan.down = bundle_plan<T>(rows), plan.across = bundle_plan<T>(n / rows);
  const Roots roots(n);
  plan.coarse.reserve(ceil_div(n / rows, width) * rows);
  for (int64_t column = 0; column < n / rows; column += width) {
    for (int64_t k = 0; k < rows; ++k) plan.coarse.push_back(rounded<T>(roots(column * k)));
  }
  plan.fine.resize(rows * 2 * width);
  for (int64_t k = 0; k < rows; ++k) {
    for (int lane = 0; lane < width; ++lane) {
      const Wide z = roots(lane * k);
      plan.fine[2 * k * width + lane] = z.re - 1, plan.fine[(2 * k + 1) * width + lane] = z.im;
    }
  }
  bytes = plan.coarse.size() * sizeof(Pair<T>) + plan.fine.size() * sizeof(T);
  return plan;
}

// (1 - i exp(-2 pi i k / n)) / 2
template <class T>
Pairs<T> make_real_weights(int64_t n, int64_t& bytes) {
  const int64_t prime = largest_prime_factor(n);
  if (n % 2 || (prime > kLargestRadix && prime < kModerate)) return {};
  const Roots roots(n);
  Pairs<T> weights(n / 4 + 1);
  for (int64_t k = 0; k <= n / 4; ++k) {
    const Wide z = roots(k);
    weights[k] = rounded<T>({(1 + z.im) / 2, 0 - z.re / 2});
  }
  bytes = weights.size() * sizeof(Pair<T>);
  return weights;
}

}  // namespace

void forget_fft_plans() { Cache::clear(); }

template <class T>
std::shared_ptr<const BundlePlan<T>> bundle_plan(int64_t n) {
  return Cache::find<make_bundle_plan<T>>(n);
}

template <class T>
std::shared_ptr<const LinePlan<T>> line_plan(int64_t n) {
  return Cache::find<make_line_plan<T>>(n);
}

template <class T>
std::shared_ptr<const Pairs<T>> real_weights(int64_t n) {
  return Cache::find<make_real_weights<T>>(n);
}

template <class T>
bool prefers_bundles(int64_t n, int64_t lines, bool contiguous) {
  constexpr int64_t kLongest = 1 << 17;  // beyond which a bundle's buffer would take over 16 MiB
  const auto route = Cache::find<choose_route<T>>(n);
  const double line_cost = route->line_cost + (contiguous ? 0 : 2 * kMoveCost * n);
  return n <= kLongest && ceil_div(lines, lanes<T>()) * route->bundle_cost <= lines * line_cost;
}

#define XT_PLANS_FOR(T)                                                  \
  template std::shared_ptr<const BundlePlan<T>> bundle_plan<T>(int64_t); \
  template std::shared_ptr<const LinePlan<T>> line_plan<T>(int64_t);     \
  template std::shared_ptr<const Pairs<T>> real_weights<T>(int64_t);     \
  template bool prefers_bundles<T>(int64_t, int64_t, bool);
XT_PLANS_FOR(float)
XT_PLANS_FOR(double)

}  // namespace xt::cpu
