// Reductions over any axes. A team of threads shares each result; where there are too few results
// to fill the card, each is also cut into parts, which a second kernel merges in a fixed order.
#pragma once

#include "common.cuh"

namespace xt::cuda {
namespace {

// Merges the totals of the `team` threads that lie `spacing` apart; the first of them gets the
// result. Both are powers of two, and the whole block must call this.
template <class State>
State merge_team(State total, int team, int spacing) {
  __shared__ unsigned handed[kThreads][(sizeof(State) + 3) / 4];
  for (int distance = spacing; distance < team * spacing; distance *= 2) {
    if (distance < kWarp) {
      total.add(shuffle(total, (threadIdx.x ^ distance) % kWarp));
      continue;
    }
    State other;
    __syncthreads();
    __builtin_memcpy(handed[threadIdx.x], &total, sizeof total);
    __syncthreads();
    __builtin_memcpy(static_cast<void*>(&other), handed[threadIdx.x ^ distance], sizeof other);
    total.add(other);
  }
  return total;
}

// `State` is a Total or a Winner, of items that are stored as `In` and folded as `T`.
template <class State, class T, class In, class Out, int Count, class Kept, class Folded>
struct Reduce {
  char* data[4];  // input, output, centre (of type Out) or null, the parts' totals
  i64 results, parts, team, spacing;
  i64 packs;      // of `Count` contiguous items, for each result
  i64 tail;       // items past the last pack; only a single folded axis has any
  i64 numbering;  // from one item's position to the next within a pack
  Kept kept;      // input, output, centre
  Folded folded;  // input, position

  using F = typename State::Fold;
  using Lane = typename F::Lane;

  static void take(State& total, In item, Lane centre, i64 position) {
    const Lane term = F::term(Lane(convert<T>(item)), centre);
    if constexpr (is_same<State, Winner<F>>) {
      total.add({term, position});
    } else {
      total.add(term);
    }
  }

  State fold(i64 result, i64 first, i64 step) const {
    const auto start = kept.at(result);
    const char* in = data[0] + start.offset[0];
    Lane centre = F::identity();
    if constexpr (is_same<F, Deviation<T>>)
      centre = convert<T>(load<Out>(data[2] + start.offset[2]));
    State total;
#pragma unroll 4
    for (i64 index = first; index < packs; index += step) {
      const auto place = folded.at(index);
      const auto pack = load_pack<In, Count>(in + place.offset[0]);
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        take(total, In(pack.items[i]), centre, place.offset[1] + i * numbering);
      }
    }
    for (i64 i = packs * Count + first; i < packs * Count + tail; i += step) {
      take(total, load<In>(in + i * sizeof(In)), centre, i);
    }
    return total;
  }

  void operator()() const {
    const int members = team, gap = spacing, per_block = kThreads / members;
    const int member = threadIdx.x / gap % members;
    const int own = gap == 1 ? threadIdx.x / members : threadIdx.x % gap;
    const i64 part = blockIdx.x % unsigned(parts), groups = gridDim.x / unsigned(parts);
    for (i64 group = blockIdx.x / unsigned(parts); group * per_block < results; group += groups) {
      const i64 result = group * per_block + own;
      State total;
      if (result < results) total = fold(result, part * members + member, parts * members);
      total = merge_team(total, members, gap);
      if (member != 0 || result >= results) continue;
      if (parts > 1) {
        reinterpret_cast<State*>(data[3])[result * parts + part] = total;
      } else {
        store(data[1] + kept.at(result).offset[1], convert<Out>(total.result()));
      }
    }
  }
};

// One warp for each result.
template <class State, class Out, class Kept>
struct MergeParts {
  char* data[2];  // output, the parts' totals
  i64 results, parts;
  Kept kept;

  void operator()() const {
    const i64 result = first_thread() / kWarp, lane = threadIdx.x % kWarp;
    State total;
    for (i64 part = lane; result < results && part < parts; part += kWarp) {
      total.add(reinterpret_cast<const State*>(data[1])[result * parts + part]);
    }
    total = merge_team(total, kWarp, 1);
    if (lane == 0 && result < results) {
      store(data[0] + kept.at(result).offset[1], convert<Out>(total.result()));
    }
  }
};

}  // namespace
}  // namespace xt::cuda
