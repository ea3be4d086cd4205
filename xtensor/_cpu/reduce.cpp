// Reductions over any axes. How the work is cut depends on the shape alone, never on the number
// of threads, so the rounding does not either.
#include <cmath>
#include <cstdlib>

#include "_cpu/allocator.h"
#include "_cpu/backend.h"
#include "_cpu/feed.h"
#include "_cpu/walk.h"

namespace xt::cpu {
namespace {

// An axis shorter than this cannot fill vectors, so the loops run along the other one.
constexpr int64_t kShortAxis = 16;
// A reduction with fewer groups of results than this is also cut along the folded axes.
constexpr int64_t kEnoughTasks = 64;

enum Operand { kInput, kOutput };

// The results are cut into groups of neighbours along the innermost kept axis. A task folds one
// part of the reduced positions into the totals of one group.
//
// A variance sums the distances from a centre. Single precision is summed in double, which leaves
// enough digits for the first item to serve. Double precision takes a pass for the mean.
class Reducer {
 public:
  Reducer(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes, double divisor,
          const Feed* feed = nullptr, std::span<char* const> results_of_each = {})
      : plain_(*loops->reduce(op, dtype)),
        ranged_(loops->ranged_reduce(op, dtype)),
        watch_(ranged_),
        results_(results_of_each),
        arrays_(feed ? results_.size() : 1),
        mean_(is_centred(op) && dtype == DType::float64 ? loops->reduce(Reduction::mean, dtype)
                                                        : nullptr),
        kept_(x.shape, {&x, &out}, ~axes),
        folded_(x.shape, {&x}, axes),
        input_(x.dtype, dtype),
        output_(out.dtype, is_positional(op) ? DType::int64
                           : is_moment(op)   ? DType::float64
                                             : dtype),
        first_item_(x.dtype, DType::float64),
        counts_{double(folded_.size()), divisor},
        centred_(is_centred(op)),
        itemsize_(itemsize(dtype)) {
    kept_.order_by(kInput);
    kept_.merge();
    if (!is_positional(op)) folded_.order_by(0);
    folded_.merge();

    const int64_t results = kept_.extent(0), run = folded_.extent(0);
    const bool finer = std::abs(kept_.stride(0, kInput)) < std::abs(folded_.stride(0, 0));
    across_ = results >= kShortAxis / 2 && (run < kShortAxis || (finer && results >= kShortAxis));
    // A short line has the same moments whatever lines lie beside it.
    across_ |= is_moment(op) && folded_.size() < kShortAxis && folded_.ndim() <= 1;
    int64_t room = std::min({int64_t{kMaxTotals}, input_.capacity(), output_.capacity()});
    // A short axis is folded in one call, so it must fit one buffer.
    at_once_ = across_ && folded_.size() <= kShortAxis && folded_.ndim() <= 1;
    if (at_once_) room = std::min(room, input_.capacity() / run / 32 * 32);
    at_once_ |= is_moment(op) && !across_ && run == folded_.size() && run <= kBlockItems &&
                input_.is_direct({x.data, 0, folded_.stride(0, 0)}, 1, run);
    // Along lines, a group is a task's worth of them, or all of a short axis that they interleave.
    const int64_t wanted = across_ ? room : finer ? kShortAxis : kGrain / folded_.size() + 1;
    group_size_ = std::min({results, room, wanted});
    groups_per_row_ = ceil_div(results, group_size_);
    if (!feed) return;
    const int result_itemsize = is_positional(op) || is_moment(op) ? 8 : itemsize_;
    const bool is_in_order =
        folded_.ndim() <= 1 && std::abs(kept_.stride(1, kInput)) <= 64 * itemsize_ * kShortAxis;
    fed_.emplace(FedRuns::Setup{*feed, arrays_, watch_, input_, itemsize(x.dtype), itemsize_,
                                result_itemsize, x.size(), array_pitch(), across_, is_in_order});
  }

  // False if it is one of several arrays that has left the range, as it cannot tell which.
  bool run() const {
    run(plain_);
    if (watch_.left_range() && arrays_ > 1) return false;
    if (watch_.left_range()) run(*ranged_);
    return true;
  }

 private:
  struct Group {
    Pointers at;
    int64_t size;
  };

  void run(const ReduceLoops& steps) const {
    const int64_t groups = groups_per_row_ * kept_.size(1), positions = folded_.size();
    const int64_t group_work = group_size_ * positions;
    // One thread merges the parts, which for a variance is slow enough to want fewer of them.
    const int64_t most = centred_ && across_
                             ? std::max(positions / 256, std::min<int64_t>(positions / 64, 2))
                             : positions / 64;
    const int64_t parts = std::min({kEnoughTasks / groups, group_work / kGrain, most});
    if (parts > 1) return run_in_parts(steps, groups, parts);
    const int64_t grain = task_size(groups * group_work, kGrain) / (group_work + 1) + 1;
    parallel_ranges(groups, grain, [&](int64_t begin, int64_t end) {
      watch_.run([&] { run_groups(steps, begin, end); });
    });
  }

  // The pass for a variance's centre takes a plain mean, whatever the variance divides by.
  Counts counts_of(const ReduceLoops& pass) const {
    return &pass == mean_ ? Counts{counts_.items, counts_.items} : counts_;
  }

  // The bytes of a group's totals: for one array, and for all.
  int64_t array_pitch() const { return ceil_div(group_size_ * kMaxTotalBytes, 64) * 64; }
  int64_t pitch() const { return arrays_ * array_pitch(); }

  void finish(const ReduceLoops& pass, char* results, const char* totals,
              const Group& group) const {
    for (int k = 0; k < arrays_; ++k) {
      pass.finish(results + k * kBufferBytes, totals + k * array_pitch(), group.size,
                  counts_of(pass));
    }
  }

  void run_groups(const ReduceLoops& steps, int64_t begin, int64_t end) const {
    const int64_t positions = folded_.size();
    const Scratch<char> memory(pitch() + group_size_ * sizeof(double));
    char *totals = memory.data(), *centres = totals + pitch();
    FedRuns::Window window;
    for (int64_t index = begin; index < end; ++index) {
      const Group group = locate(index);
      const auto reduce = [&](const ReduceLoops& pass, char* results) {
        fold(pass, totals, group, centres, window, 0, positions, at_once_ ? results : nullptr);
        if (!at_once_) finish(pass, results, totals, group);
      };
      if (centred_) mean_ ? reduce(*mean_, centres) : read_first_items(centres, group);
      emit(group, [&](char* results) { reduce(steps, results); });
    }
  }

  void run_in_parts(const ReduceLoops& steps, int64_t groups, int64_t parts) const {
    const int64_t positions = folded_.size(), share = ceil_div(positions, parts * 64) * 64;
    parts = ceil_div(positions, share);
    const Scratch<char> memory(groups * (parts * pitch() + group_size_ * sizeof(double)));
    const auto totals = [&](int64_t task) { return &memory[task * pitch()]; };
    const auto centres = [&](int64_t index) {
      return totals(groups * parts) + index * group_size_ * sizeof(double);
    };
    // Leaves the totals of each group in those of its first part.
    const auto fold_all = [&](const ReduceLoops& pass) {
      // Parts outermost, so that a thread's consecutive tasks are neighbours in memory.
      parallel_for(groups * parts, [&](int64_t task) {
        const int64_t index = task % groups, begin = task / groups * share;
        watch_.run([&] {
          FedRuns::Window window;
          fold(pass, totals(task), locate(index), centres(index), window, begin,
               std::min(positions, begin + share));
        });
      });
      watch_.run([&] {
        for (int64_t index = 0; index < groups; ++index) {
          const int64_t size = locate(index).size;
          for (int64_t part = 1; part < parts; ++part) {
            for (int64_t at = 0; at < pitch(); at += array_pitch()) {
              pass.merge(totals(index) + at, totals(part * groups + index) + at, size);
            }
          }
        }
      });
    };
    if (mean_) fold_all(*mean_);
    for (int64_t index = 0; centred_ && index < groups; ++index) {
      const Group group = locate(index);
      mean_ ? finish(*mean_, centres(index), totals(index), group)
            : read_first_items(centres(index), group);
    }
    fold_all(steps);
    for (int64_t index = 0; index < groups; ++index) {
      const Group group = locate(index);
      emit(group, [&](char* to) { finish(steps, to, totals(index), group); });
    }
  }

  void read_first_items(char* centres, const Group& group) const {
    const Tile items{group.at[kInput], 0, kept_.stride(0, kInput)};
    Buffer fed;
    first_item_.read(centres, fed_ ? fed_->fetch(fed.data, 0, items, 1, group.size) : items, 1,
                     group.size);
  }

  Group locate(int64_t index) const {
    const int64_t first = index % groups_per_row_ * group_size_;
    Group group{kept_.origin(), std::min(group_size_, kept_.extent(0) - first)};
    kept_.seek(group.at, 1, index / groups_per_row_);
    kept_.advance(group.at, 0, first);
    return group;
  }

  // Sets `totals`, or else `results`, to the fold over the positions [begin, end).
  void fold(const ReduceLoops& steps, char* totals, const Group& group, const char* centres,
            FedRuns::Window& window, int64_t begin, int64_t end, char* results = nullptr) const {
    for (int k = 0; k < arrays_ && !results; ++k)
      steps.start(totals + k * array_pitch(), group.size);
    while (begin < end) {
      Pointers at{group.at[kInput]};
      folded_.seek(at, 0, begin);
      const int64_t count = std::min(end - begin, folded_.extent(0) - begin % folded_.extent(0));
      fold_run(steps, totals, window,
               {at[0], group.size, count, kept_.stride(0, kInput), begin, centres, results,
                counts_of(steps)});
      begin += count;
    }
  }

  // Folds a run of evenly spaced positions, given as one line for each total.
  void fold_run(const ReduceLoops& steps, char* totals, FedRuns::Window& window,
                const Lines& run) const {
    const int64_t step = folded_.stride(0, 0);
    char* data = const_cast<char*>(run.data);
    Tile tile = across_ ? Tile{data, step, run.stride} : Tile{data, run.stride, step};
    if (fed_) return fed_->fold(steps, totals, run, tile, window);
    const bool direct = input_.is_direct(tile, 1, across_ ? run.lines : run.length);
    const int64_t piece = direct ? run.length : input_.capacity() / run.lines;
    Buffer buffer;
    for (int64_t done = 0; done < run.length; done += piece, tile.data += piece * step) {
      Lines in = run;
      in.length = std::min(piece, run.length - done);
      in.position += done;
      if (across_) std::swap(in.lines, in.length);
      if (!direct) input_.read(buffer.data, tile, in.lines, in.length);
      in.data = direct ? tile.data : buffer.data;
      in.stride = direct ? tile.row_stride : in.length * itemsize_;
      (across_ ? steps.fold_across : steps.fold_along)(totals, in);
    }
  }

  template <class Produce>
  void emit(const Group& group, const Produce& produce) const {
    const int64_t stride = kept_.stride(0, kOutput);
    if (arrays_ == 1) return output_.emit(group.at[kOutput], stride, group.size, produce);
    const Scratch<char> results(arrays_ * kBufferBytes);
    produce(results.data());
    for (int k = 0; k < arrays_; ++k) {
      char* to = results_[k] + (group.at[kOutput] - results_[0]);
      output_.write({to, 0, stride}, &results[k * kBufferBytes], 1, group.size);
    }
  }

  const ReduceLoops& plain_;
  const ReduceLoops* ranged_;
  mutable RangeWatch watch_;
  std::span<char* const> results_;  // of each array that is fed
  int arrays_;
  std::optional<FedRuns> fed_;
  const ReduceLoops* mean_;
  Walk kept_, folded_;
  Stage input_, output_, first_item_;
  Counts counts_;
  bool centred_;
  int itemsize_;
  bool across_, at_once_;
  int64_t group_size_, groups_per_row_;
};

// Of a float64 or a complex128.
bool is_finite_item(const char* data, int nbytes) {
  double first, last;
  std::memcpy(&first, data, sizeof first);
  std::memcpy(&last, data + nbytes - sizeof last, sizeof last);
  return std::isfinite(first) && std::isfinite(last);
}

// The position of the first byte that is set, or that is not, or else `count`.
int64_t find_truth(const char* mask, int64_t count, bool truth) {
  if (!truth) {
    const void* found = std::memchr(mask, 0, count);
    return found ? static_cast<const char*>(found) - mask : count;
  }
  int64_t i = 0;
  for (uint64_t words[4]; i + 32 <= count; i += 32) {
    std::memcpy(words, mask + i, sizeof words);
    if (words[0] | words[1] | words[2] | words[3]) break;
  }
  while (i < count && !mask[i]) ++i;
  return i;
}

// Reduces contiguous bools if an item near their start decides the result, or if they are few.
bool try_early_exit(Reduction op, const Tensor& out, const Tensor& x) {
  using enum Reduction;
  const bool sought = op == any || op == max || op == argmax;
  if (!sought && op != all && op != min && op != argmin) return false;
  const int64_t count = std::min<int64_t>(x.size(), std::max<int64_t>(x.size() / 16, 1 << 16));
  const int64_t found = find_truth(x.data, count, sought);
  if (found == count && count < x.size()) return false;
  const int64_t position = found < count ? found : 0;
  if (is_positional(op)) return std::memcpy(out.data, &position, sizeof position);
  if (out.dtype == DType::boolean) *out.data = (found < count) == sought;
  return out.dtype == DType::boolean;
}

}  // namespace

void CpuBackend::reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
                        double divisor) {
  dtype = working_dtype(op, dtype);
  const bool whole = out.size() == 1 && !is_moment(op) && x.is_contiguous();
  if (whole && op == Reduction::sum && x.dtype == DType::boolean && out.dtype == DType::int64) {
    const int64_t set = count(x);
    std::memcpy(out.data, &set, sizeof set);
    return;
  }
  if (whole && x.dtype == DType::boolean && try_early_exit(op, out, x)) return;
  const ReduceLoops *plain = loops->reduce(op, dtype), *ranged = loops->ranged_reduce(op, dtype);
  // A short sum shows by its result whether it overflowed, which is cheaper to look at than flags.
  if (whole && x.size() < 2 * kGrain && x.dtype == dtype &&
      (out.dtype == dtype || is_positional(op)) && (!ranged || op == Reduction::sum)) {
    alignas(64) char total[kMaxTotalBytes];
    plain->start(total, 1);
    plain->fold_along(total, {x.data, 1, x.size()});
    plain->finish(out.data, total, 1, {});
    if (!ranged || is_finite_item(out.data, itemsize(dtype))) return;
  }
  Reducer(op, dtype, out, x, axes, divisor).run();
}

void reduce_fed(Reduction op, DType dtype, const Tensor& out, std::span<char* const> results,
                Tensor x, Axes axes, double divisor, const Feed& feed) {
  x.data = FedRuns::kNoMemory;
  const auto run = [&](const Feed& source, std::span<char* const> to) {
    return Reducer(op, working_dtype(op, dtype), {out, to[0], out.dtype}, x, axes, divisor, &source,
                   to)
        .run();
  };
  if (run(feed, results)) return;
  for (size_t k = 0; k < results.size(); ++k) {
    run(OneOfFeed(feed, k, results.size(), itemsize(x.dtype)), results.subspan(k, 1));
  }
}

}  // namespace xt::cpu
