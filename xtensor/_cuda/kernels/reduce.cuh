// Reductions over any axes. A team of threads shares each result. Where there are too few results
// to fill the card, each is also cut into parts, which the last block to finish merges.
//
// A job says what is reduced: `add` takes one item of each operand into a `State`, and `finish`
// writes a result.
#pragma once

#include "operand.cuh"
#include "teams.cuh"

namespace xt::cuda {
namespace {

template <class F, class Out>
struct Fold {
  char* out;

  using State = Total<F>;
  using Lane = typename F::Lane;
  void add(State& total, i64, auto x) const { total.add(F::term(Lane(x))); }
  void finish(const State& total, i64 offset) const {
    store(out + offset, convert<Out>(total.result()));
  }
};

// Where a thread meets its items `InOrder`, it need not compare their positions.
template <class F, bool InOrder>
struct Locate {
  char* out;

  using State = Winner<F>;
  void add(State& best, i64 position, auto x) const {
    const typename F::Lane value = F::term(typename F::Lane(x));
    if constexpr (InOrder) {
      if (F::beats(value, best.value)) best = {value, position};
    } else {
      best.add({value, position});
    }
  }
  void finish(const State& best, i64 offset) const { store(out + offset, best.result()); }
};

// A variance takes one pass, with the first item as its pivot.
template <class T, class Of, class Out>
struct Moment {
  char* out;
  i64 count;
  double divisor;

  using State = Moments<T, Of::kPowers>;
  void add(State& total, i64, T x, T pivot = 0) const { total.add(x, pivot); }
  void finish(const State& total, i64 offset) const {
    store(out + offset, convert<Out>(total.template result<Of::kTakesRoot>(count, divisor)));
  }
};

// A thread reads `Count` neighbours at once: items of one result, or `Across` as many results.
// It has `Batch` such packs in flight.
//
// Where packs straddle the rows of an operand they are `Ragged`: `folded` then counts items, and
// each is found on its own. They are added in the same order.
template <class Job, int Count, bool Across, int Batch, bool Ragged, class Kept, class Folded,
          class... In>
struct Reduce {
  static constexpr int kInputs = sizeof...(In), kWidth = Across ? Count : 1;
  using State = typename Job::State;
  using Start = typename Kept::Place;

  Job job;
  Source operands[kInputs];
  unsigned* counters;     // one for each group of results that a block takes
  Shared<State>* totals;  // of the parts
  i64 results;            // positions of `kept`
  i64 parts, team, spacing;
  i64 packs;      // of one result
  i64 tail;       // items past the last pack
  i64 next;       // from one neighbour to the next: in position, or `Across` in the output
  Kept kept;      // the inputs, and the output
  Folded folded;  // the inputs, and the position

  // Takes in `Packs` packs, `step` apart, that end at `index`. The recursion makes all loads first.
  template <int N, int Packs>
  void take(State (&states)[kWidth], const Start& start, i64 index, i64 step, i64 skip) const {
    const auto place = folded.at(index);
    const auto add = [&](auto&&... packs) {
      if constexpr (Packs > 1) take<N, Packs - 1>(states, start, index - step, step, skip);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        const i64 position = place.offset[kInputs] + (Across ? 0 : (skip + i) * next);
        job.add(states[Across ? i : 0], position, In::item(packs, i)...);
      }
      (In::finish(packs), ...);
    };
    add(In::template fetch<N>(
        operands[In::kIndex],
        start.offset[In::kIndex] + (In::kStill ? 0 : place.offset[In::kIndex]), skip)...);
  }

  void fold(State (&states)[kWidth], const Start& start, i64 first, i64 step) const {
    i64 index = first;
    if constexpr (Batch > 1) {
#pragma unroll 1
      for (; index + (Batch - 1) * step < packs; index += Batch * step) {
        take<Count, Batch>(states, start, index + (Batch - 1) * step, step, 0);
      }
    }
#pragma unroll 1
    for (; index < packs; index += step) take<Count, 1>(states, start, index, step, 0);
    if constexpr (Count > 1 && !Across) {
#pragma unroll 1
      for (i64 i = first; i < tail; i += step) take<1, 1>(states, start, 0, 0, packs * Count + i);
    }
  }

  void fold_ragged(State (&states)[kWidth], const Start& start, i64 first, i64 step) const {
    static_assert(!Across && Count % Batch == 0);
#pragma unroll 1
    for (i64 index = first; index < packs; index += step) {
#pragma unroll 1
      for (int last = Batch - 1; last < Count; last += Batch) {
        take<1, Batch>(states, start, index * Count + last, 1, 0);
      }
    }
#pragma unroll 1
    for (i64 i = first; i < tail; i += step) take<1, 1>(states, start, packs * Count + i, 0, 0);
  }

  void merge(State (&states)[kWidth]) const {
#pragma unroll
    for (State& state : states) state = merge_team(state, team, spacing);
  }

  void operator()() const {
    const unsigned members = team, gap = spacing, cuts = parts;
    const int member = threadIdx.x / gap % members;
    const int own = gap == 1 ? threadIdx.x / members : threadIdx.x % gap;
    const unsigned part = blockIdx.x % cuts, group = blockIdx.x / cuts;
    const i64 result = i64{group} * (kThreads / members) + own;
    const bool exists = result < results;
    const Start start = kept.at(exists ? result : 0);
    State states[kWidth];
    if constexpr (Ragged) {
      if (exists) fold_ragged(states, start, part * members + member, cuts * members);
    } else {
      if (exists) fold(states, start, part * members + member, cuts * members);
    }
    merge(states);

    if (cuts > 1) {
      Shared<State>* line = totals + result * cuts * kWidth;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) {
        if (exists && member == 0) line[part * kWidth + i].write(states[i]);
        states[i] = {};
      }
      if (arrive(counters + group, cuts) != cuts - 1) return;
      for (unsigned other = member; exists && other < cuts; other += members) {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) states[i].add(line[other * kWidth + i].read());
      }
      merge(states);
    }
    if (!exists || member != 0) return;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) job.finish(states[i], start.offset[kInputs] + i * next);
  }
};

}  // namespace
}  // namespace xt::cuda
