// What the function of a group needs, and the jobs that reduce its values as they are computed.
#pragma once

#include "map.cuh"
#include "reduce.cuh"

namespace xt::cuda {
namespace {

// A scalar, from the kernel's words that hold its bits.
template <class T>
T immediate(const i64* words) {
  Pack<T, 1> pack;
  __builtin_memcpy(static_cast<void*>(&pack), words, sizeof pack);
  return T(pack.items[0]);
}

// `Job` on what `Function` gives, converted to `T`.
template <class Function, class T, class Job>
struct Fed : Function {
  Job job;

  using State = typename Job::State;
  T value(auto&&... items) const { return convert<T>(this->apply(items...)); }
  void add(State& total, i64 position, auto&&... items) const {
    job.add(total, position, value(items...));
  }
  void finish(const State& total, i64 offset) const { job.finish(total, offset); }
};

// The same for a job with a pivot, which is computed from the `first` item of each operand.
template <class Plain, class... Items>
struct Pivoted : Plain {
  void add(typename Plain::State& total, i64 position, Items... items, Items... first) const {
    this->job.add(total, position, this->value(items...), this->value(first...));
  }
};

}  // namespace
}  // namespace xt::cuda
