// The shape of softmax and the norms: fold each set of items to a total, then map it by that total.
//
// A job has a `State`, which is the total, and a `Set`, which is what it knows of one set. Its
// steps:
//   open(set)                         gives the Set
//   fetch(run)                        loads a Run of each dense input
//   fold(state, set, run, fetched)    if kFolds
//   close(set, state, number, leads)  takes in the total; one thread `leads`, and may write results
//   apply(set, run, fetched)          if kApplies
#pragma once

#include "teams.cuh"

namespace xt::cuda {
namespace {

template <class T, int N>
struct Items {
  Pack<T, N> pack;
  Working<T> operator[](int i) const { return convert<Working<T>>(pack.items[N > 1 ? i : 0]); }
};

template <class A, class B>
struct Both {
  A first;
  B second;
};

template <int N, class T>
Items<T, N> items_at(const T* from) {
  return {*reinterpret_cast<const Pack<T, N>*>(from)};
}

// N neighbours, which lie at `offset` in each dense array and at `column` in their set.
template <int N>
struct Run {
  i64 offset, column;

  auto operator()(const auto* array) const { return items_at<N>(array + offset); }
  template <class T, class U>
  Both<Items<T, N>, Items<U, N>> operator()(const T* first, const U* second) const {
    return {(*this)(first), (*this)(second)};
  }

  static void each(auto f) {
#pragma unroll
    for (int i = 0; i < N; ++i) f(i);
  }
  template <class T>
  void put(T* array, auto value) const {
    Pack<T, N> pack;
    each([&](int i) { pack.items[i] = convert<T>(value(i)); });
    *reinterpret_cast<Pack<T, N>*>(array + offset) = pack;
  }
};

template <class T, int N>
struct Sums {
  T values[N] = {};
  void add(const Sums& other) {
    for (int i = 0; i < N; ++i) values[i] += other.values[i];
  }
};

// Sets start `pitch` items apart, and `pieces` finds the packs of `Count` items within one. Sets
// are `Ragged` if they are single rows that may start or end within a pack.
//
// A team of threads shares each set. If the sets are too few to fill the card they are `Split` into
// parts, and a block either folds one part or maps one. It maps a part `lag` parts after that was
// folded, which is soon enough to find it in the cache and late enough to seldom wait for its
// total.
template <class Job, int Count, bool Ragged, bool Split, class Pieces>
struct Sets {
  using State = typename Job::State;
  using Set = typename Job::Set;
  static constexpr int kBatch = Job::kBatch;  // packs in flight

  Job job;
  unsigned* counters;     // the tickets', and then three for each set
  Shared<State>* totals;  // (sets, parts)
  i64 sets, size, pitch;
  i64 team, parts, lag;
  Pieces pieces;

  // Calls `f(run, fetched)` on this thread's share of one part of a set.
  void each(i64 set, unsigned part, int member, auto f) const {
    const i64 start = set * pitch, head = Ragged ? smaller<i64>(-start & (Count - 1), size) : 0;
    const i64 packs = (size - head) / Count, share = Split ? (packs + parts - 1) / parts : packs;
    const i64 end = Split ? smaller(packs, (part + 1) * share) : packs;
    const auto run_at = [&](i64 pack) {
      const i64 column = head + pieces.at(pack).offset[0];
      return Run<Count>{start + column, column};
    };
    i64 pack = part * share + member;
#pragma unroll 1
    for (; pack + (kBatch - 1) * team < end; pack += kBatch * team) {
      decltype(job.fetch(run_at(0))) fetched[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) fetched[j] = job.fetch(run_at(pack + j * team));
#pragma unroll
      for (int j = 0; j < kBatch; ++j) f(run_at(pack + j * team), fetched[j]);
    }
#pragma unroll 1
    for (; pack < end; pack += team) f(run_at(pack), job.fetch(run_at(pack)));
    if constexpr (Ragged) {
#pragma unroll 1
      for (i64 i = member; part == 0 && i < size - packs * Count; i += team) {
        const i64 column = i < head ? i : i + packs * Count;
        const Run<1> run{start + column, column};
        f(run, job.fetch(run));
      }
    }
  }

  State fold(i64 number, const Set& set, unsigned part, int member) const {
    State total;
    if constexpr (Job::kFolds) {
      if (number < sets) {
        each(number, part, member, [&](auto run, const auto& x) { job.fold(total, set, run, x); });
      }
      total = merge_team(total, team, 1);
    }
    return total;
  }

  void apply(i64 number, Set set, const State& total, unsigned part, int member) const {
    job.close(set, total, number, part == 0 && member == 0);
    if constexpr (Job::kApplies) {
      each(number, part, member, [&](auto run, const auto& x) { job.apply(set, run, x); });
    }
  }

  void run_part() const {
    const unsigned ticket = draw_ticket(counters), cuts = parts;
    const bool maps = ticket % 2;
    const i64 unit = i64{ticket / 2} - (maps ? lag : 0);
    if (unit < 0 || unit >= sets * parts) return;
    const unsigned number = unsigned(unit) / cuts, part = unsigned(unit) % cuts;
    unsigned *folded = counters + 1 + 3 * number, *ready = folded + 1, *mapped = folded + 2;
    Shared<State>* line = totals + number * cuts;
    const Set set = job.open(number);
    if (maps) {
      if (threadIdx.x == 0) {
        while (!*static_cast<volatile unsigned*>(ready)) continue;
        __threadfence();
        if (atomicInc(mapped, cuts - 1) == cuts - 1) *ready = 0;
      }
      __syncthreads();
      return apply(number, set, line[0].read(), part, threadIdx.x);
    }
    const State own = fold(number, set, part, threadIdx.x);
    if (threadIdx.x == 0) line[part].write(own);
    if (arrive(folded, cuts) != cuts - 1) return;
    State total;
    for (unsigned other = threadIdx.x; other < cuts; other += kThreads) {
      total.add(line[other].read());
    }
    total = merge_team(total, kThreads, 1);
    if (threadIdx.x != 0) return;
    line[0].write(total);
    __threadfence();
    *static_cast<volatile unsigned*>(ready) = 1;
  }

  void operator()() const {
    if constexpr (Split) {
      run_part();
    } else {
      const int member = threadIdx.x % unsigned(team);
      const i64 number =
          i64{blockIdx.x} * (kThreads / unsigned(team)) + threadIdx.x / unsigned(team);
      const Set set = job.open(smaller(number, sets - 1));
      const State total = fold(number, set, 0, member);
      if (number < sets) apply(number, set, total, 0, member);
    }
  }
};

}  // namespace
}  // namespace xt::cuda
