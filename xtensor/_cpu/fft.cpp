// Takes the lines of an array through a transform: in bundles, or each as a matrix.
#include "_cpu/fft.h"

#include "_cpu/allocator.h"
#include "_cpu/fft_plan.h"
#include "_cpu/walk.h"

namespace xt::cpu {
namespace {

// Terms that repay a task of their own.
constexpr int64_t kTaskTerms = 4096;

template <class T>
const FftLoops<T>& fft_loops() {
  if constexpr (std::is_same_v<T, float>) return *loops->fft_single;
  if constexpr (std::is_same_v<T, double>) return *loops->fft_double;
}

// Calls `task(begin, end)` on runs of `count` jobs of so many terms each.
void share_out(int64_t count, int64_t terms, const auto& task) {
  parallel_ranges(count, ceil_div(task_size(count * terms, kTaskTerms), terms), task);
}

// Contiguous lines of one length, one at a time.
template <class T>
class LineTransform {
 public:
  explicit LineTransform(int64_t n) : plan_(line_plan<T>(n)) {}

  // `in` is apart from `out`.
  void operator()(char* out, const char* in, bool inverse, T scale) const {
    if (!plan_->chirp.padded) return as_matrix(*plan_, out, in, inverse, inverse, scale);
    const auto& [padded, factors, filter] = plan_->chirp;
    const int64_t n = plan_->n, length = padded->n;
    const Scratch<char> first(length * kTerm), second(length * kTerm);
    multiply(first.data(), in, factors, inverse, false, 1);
    std::memset(first.data() + n * kTerm, 0, (length - n) * kTerm);
    as_matrix(*padded, second.data(), first.data(), false, false, 1);
    multiply(second.data(), second.data(), filter, false, false, 1);
    as_matrix(*padded, first.data(), second.data(), true, true, 1);
    multiply(out, first.data(), factors, false, inverse, scale);
  }

 private:
  static constexpr int64_t kTerm = sizeof(Pair<T>);

  static void multiply(char* out, const char* in, const Pairs<T>& factors, bool before, bool after,
                       T scale) {
    parallel_ranges(factors.size(), kGrain, [&](int64_t begin, int64_t end) {
      fft_loops<T>().multiply(out + begin * kTerm, in + begin * kTerm, &factors[begin], end - begin,
                              before, after, scale);
    });
  }

  // `count` lines of `items` terms, which start `apart` terms from each other.
  static Bundle bundle_at(const char* first, int count, int64_t apart, int64_t step,
                          int64_t items) {
    Bundle bundle;
    for (int i = 0; i < count; ++i) bundle.lines[i] = const_cast<char*>(first) + i * apart * kTerm;
    bundle.count = count, bundle.adjacent = apart == 1, bundle.parts = 2;
    bundle.step = step * kTerm, bundle.items = items;
    return bundle;
  }

  // Transforms each column of a matrix with `plan.n` rows, and calls `finish(buffer, bundle,
  // first column)`.
  static void for_columns(const BundlePlan<T>& plan, const char* matrix, int64_t columns,
                          bool swapped, const auto& finish) {
    const FftLoops<T>& loop = fft_loops<T>();
    share_out(ceil_div(columns, loop.lanes), plan.n * loop.lanes, [&](int64_t begin, int64_t end) {
      const Scratch<T> buffer(2 * plan.room * loop.lanes);
      for (int64_t first = begin * loop.lanes; first < end * loop.lanes; first += loop.lanes) {
        const int count = std::min<int64_t>(loop.lanes, columns - first);
        const Bundle bundle = bundle_at(matrix + first * kTerm, count, 1, columns, plan.n);
        loop.read(buffer.data(), bundle, {0, swapped}, plan.slots.data());
        loop.transform(buffer.data(), plan);
        finish(buffer.data(), bundle, first);
      }
    });
  }

  // The columns of `in` become the rows of `out`, whose columns are then transformed in place.
  static void as_matrix(const LinePlan<T>& plan, char* out, const char* in, bool before, bool after,
                        T scale) {
    const FftLoops<T>& loop = fft_loops<T>();
    const int64_t rows = plan.down->n, columns = plan.across->n;
    for_columns(*plan.down, in, columns, before, [&](T* buffer, const Bundle& from, int64_t first) {
      loop.twiddle(buffer, rows, &plan.coarse[first / loop.lanes * rows], plan.fine.data());
      loop.write(bundle_at(out + first * rows * kTerm, from.count, rows, 1, rows), buffer, {}, 1);
    });
    for_columns(*plan.across, out, rows, false, [&](T* buffer, const Bundle& bundle, int64_t) {
      loop.write(bundle, buffer, {0, after}, scale);
    });
  }

  std::shared_ptr<const LinePlan<T>> plan_;
};

template <class T>
class Transform {
 public:
  Transform(const Tensor& out, const Tensor& x, const Fourier& how)
      : how_(how),
        weights_(how.halved ? real_weights<T>(how.n) : nullptr),
        packed_(weights_ && !weights_->empty()),
        tangled_(how.halved && how.inverse),
        n_(packed_ ? how.n / 2 : how.n),
        in_(side_of(x, tangled_ ? how.n / 2 + 1 : how.n)),
        out_(side_of(out, how.n)),
        scale_(how.scale * (packed_ && how.inverse ? 2 : 1)),
        walk_(out.shape, {&out, &x}, ~(Axes{1} << (out.ndim() - 1))) {
    walk_.order_by(0);
    walk_.merge();
  }

  void run() const {
    const bool contiguous = in_.is_contiguous() && out_.is_contiguous();
    prefers_bundles<T>(n_, walk_.size(), contiguous) ? in_bundles() : line_by_line();
  }

 private:
  static constexpr int64_t kTerm = sizeof(Pair<T>);

  // The lines of the input or of the output.
  struct Side {
    int parts;
    int64_t step, items, wanted;  // the input is padded from `items` to `wanted`

    int64_t itemsize() const { return parts * sizeof(T); }
    bool is_contiguous() const { return step == itemsize(); }
  };

  static Side side_of(const Tensor& x, int64_t wanted) {
    return {int(itemsize(x.dtype) / sizeof(T)), x.strides.back(), std::min(x.shape.back(), wanted),
            wanted};
  }

  // Real items that are not packed two to a term leave out the imaginary parts.
  int spread(const Side& side) const { return side.parts == 1 && !packed_; }

  // Bundles stay on the walk's inner axis if that fills their lanes, so that they can be adjacent.
  void in_bundles() const {
    const auto plan = bundle_plan<T>(n_);
    const int lanes = fft_loops<T>().lanes;
    const int64_t inner = walk_.extent(0), run = inner >= lanes ? inner : walk_.size();
    const int64_t per_run = ceil_div(run, lanes);
    share_out(walk_.size() / run * per_run, n_ * lanes, [&](int64_t begin, int64_t end) {
      const Scratch<T> buffer(2 * lanes * (plan->room + 1 + (tangled_ ? how_.n / 2 + 1 : 0)));
      for (int64_t i = begin; i < end; ++i) {
        const int64_t offset = i % per_run * lanes;
        Bundle to, from;
        locate(to, from, i / per_run * run + offset, std::min<int64_t>(lanes, run - offset));
        transform_bundle(*plan, buffer.data(), to, from);
      }
    });
  }

  void locate(Bundle& to, Bundle& from, int64_t first, int count) const {
    const int64_t inner = walk_.extent(0), column = first % inner;
    const bool in_one_row = column + count <= inner;
    Pointers at;
    for (int64_t lane = 0, wraps_at = 0; lane < count; ++lane) {
      if (lane == wraps_at) {
        walk_.seek(at = walk_.origin(), 0, first + lane);
        wraps_at += lane ? inner : inner - column;
      }
      to.lines[lane] = at[0], from.lines[lane] = at[1];
      walk_.advance(at, 0, 1);
    }
    for (auto [bundle, side, k] : {std::tuple{&to, &out_, 0}, std::tuple{&from, &in_, 1}}) {
      bundle->count = count, bundle->parts = side->parts;
      bundle->adjacent = in_one_row && walk_.stride(0, k) == side->itemsize();
      bundle->step = side->step, bundle->items = side->items;
    }
  }

  void transform_bundle(const BundlePlan<T>& plan, T* buffer, const Bundle& to,
                        const Bundle& from) const {
    const FftLoops<T>& loop = fft_loops<T>();
    const int64_t term = 2 * loop.lanes;
    const bool has_gaps = in_.items < in_.wanted || spread(in_);
    const Pair<T>* weights = packed_ ? weights_->data() : nullptr;
    if (tangled_) {
      T* spectrum = buffer + (plan.room + 1) * term;
      if (has_gaps) std::fill_n(spectrum, in_.wanted * term, 0);
      loop.read(spectrum, from, {}, nullptr);
      loop.tangle(buffer, spectrum, how_.n, weights, plan.slots.data());
    } else {
      if (has_gaps) std::fill_n(buffer, n_ * term, 0);
      loop.read(buffer, from, {spread(in_), how_.inverse}, plan.slots.data());
    }
    loop.transform(buffer, plan);
    if (how_.halved && !how_.inverse) loop.untangle(buffer, how_.n, weights);
    if (in_.parts == 1) std::fill_n(buffer + (how_.inverse ? 0 : loop.lanes), loop.lanes, 0);
    loop.write(to, buffer, {spread(out_), how_.inverse}, scale_);
  }

  // Threads share the work within a line unless there are lines enough for all.
  void line_by_line() const {
    const LineTransform<T> transform(n_);
    const auto run = [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        Pointers at = walk_.origin();
        walk_.seek(at, 0, i);
        transform_line(transform, at[0], at[1]);
      }
    };
    const int64_t lines = walk_.size();
    const bool is_plenty = lines >= 4 * thread_count() || lines % thread_count() == 0;
    is_plenty ? share_out(lines, n_, run) : run(0, lines);
  }

  void transform_line(const LineTransform<T>& transform, char* out, const char* in) const {
    std::optional<Scratch<char>> staged, result;
    const bool is_whole = in_.is_contiguous() && in_.items == in_.wanted && in != out;
    if (!is_whole || spread(in_) || tangled_) {
      char* terms = staged.emplace((n_ + 1) * kTerm).data();
      if (!is_whole || !packed_) in = stage(terms, in);
      if (tangled_) packed_ ? mix(terms, in) : mirror(terms);
      in = terms;
    }
    const bool is_direct = out_.is_contiguous() && (packed_ || !how_.halved);
    char* terms = is_direct ? out : result.emplace((n_ + 1) * kTerm).data();
    transform(terms, in, how_.inverse, scale_);
    if (how_.halved && !how_.inverse) packed_ ? mix(terms, terms) : average_mirrored(terms);
    if (in_.parts == 1) std::memset(terms + sizeof(T), 0, sizeof(T));
    if (is_direct) return;
    const Tile from{terms, 0, out_.itemsize() << spread(out_)};
    loops->move(out_.itemsize())({out, 0, out_.step}, from, 1, out_.items);
  }

  const char* stage(char* terms, const char* in) const {
    const int64_t step = in_.itemsize() << spread(in_), filled = spread(in_) ? 0 : in_.items;
    std::memset(terms + filled * step, 0, (in_.wanted - filled) * step);
    loops->move(in_.itemsize())({terms, 0, step}, {const_cast<char*>(in), 0, in_.step}, 1,
                                in_.items);
    return terms;
  }

  void mirror(char* spectrum) const {
    Pair<T>* terms = reinterpret_cast<Pair<T>*>(spectrum);
    terms[0].im = terms[n_ % 2 ? 0 : n_ / 2].im = 0;
    for (int64_t k = 1; 2 * k < n_; ++k) terms[n_ - k] = {terms[k].re, -terms[k].im};
  }

  void average_mirrored(char* spectrum) const {
    Pair<T>* terms = reinterpret_cast<Pair<T>*>(spectrum);
    for (int64_t k = 1; 2 * k <= n_; ++k) {
      terms[k].re += (terms[n_ - k].re - terms[k].re) / 2;
      terms[k].im -= (terms[n_ - k].im + terms[k].im) / 2;
    }
  }

  void mix(char* out, const char* in) const {
    parallel_ranges(n_ / 2 + 1, kGrain / 2, [&](int64_t begin, int64_t end) {
      fft_loops<T>().mix_mirrored(out, in, n_, weights_->data(), how_.inverse, begin, end);
    });
  }

  const Fourier how_;
  const std::shared_ptr<const Pairs<T>> weights_;
  const bool packed_;   // whether two real items make one complex term
  const bool tangled_;  // whether the input is a halved spectrum
  const int64_t n_;     // of the complex transform
  const Side in_, out_;
  const T scale_;
  Walk walk_;
};

}  // namespace

void fft(const Tensor& out, const Tensor& x, const Fourier& how) {
  if (real_part(x.dtype) == DType::float32) return Transform<float>(out, x, how).run();
  Transform<double>(out, x, how).run();
}

}  // namespace xt::cpu
