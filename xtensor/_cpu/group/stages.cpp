#include "_cpu/group/stages.h"

#include "_cpu/group/trace.h"

namespace xt::cpu {
namespace {

using Kind = Group::Value::Kind;

// Calls that do not depend on each other run side by side, up to so many, so that the values
// round them fall into fewer loops. A value waits for its first use for at most so many levels.
constexpr int kCallsPerLevel = 4, kLongestWait = 2;

// The processor overlaps the rounds of a short loop, and the parts of a long one often repeat. So a
// loop is cut, past this length, where few values would have to go through memory.
constexpr int kShortLoop = 40, kLongestLoop = 512, kMostCarried = 6;

bool is_plain(DType dtype) { return !is_half(dtype) && !is_storage_only(dtype); }

// The level of a call counts the calls that must come before it. Any other value comes after the
// calls of its level, and as late as it can.
std::vector<int> find_levels(const Group& group, const std::vector<char>& is_call) {
  const int count = group.values.size();
  std::vector<int> levels(count), latest(count), calls{0};
  for (int v = 0; v < count; ++v) {
    const Group::Value& value = group.values[v];
    for (int k = 0; k < value.arity(); ++k) levels[v] = std::max(levels[v], levels[value.args[k]]);
    if (is_call[v]) {
      levels[v] = std::max<int>(levels[v] + 1, calls.size() - (calls.back() < kCallsPerLevel));
      calls.resize(levels[v] + 1);
      ++calls.back();
    }
    latest[v] = calls.size() - 1 + kLongestWait;
  }
  for (int v = count; v--;) {
    const Group::Value& value = group.values[v];
    if (!is_call[v]) levels[v] = std::min<int>(latest[v], calls.size() - 1);
    for (int k = 0; k < value.arity(); ++k) {
      latest[value.args[k]] = std::min(latest[value.args[k]], levels[v] - is_call[v]);
    }
  }
  return levels;
}

void add_loops(const Group& group, const std::vector<int>& values, Stages& stages) {
  const int count = values.size();
  if (count == 0) return;
  // carried[i] is how many values before position i are used from there on.
  std::vector<int> carried(count + 1), last_use(count);
  for (int i = 0; i < count; ++i) {
    const Group::Value& value = group.values[values[i]];
    last_use[i] = i;
    for (int k = 0; k < value.arity(); ++k) {
      const auto found = std::ranges::lower_bound(values, value.args[k]);
      if (*found == value.args[k]) last_use[found - values.begin()] = i;
    }
  }
  for (int i = 0; i < count; ++i) ++carried[i + 1], --carried[last_use[i] + 1];
  for (int i = 0; i < count; ++i) carried[i + 1] += carried[i];

  for (int begin = 0, end; begin < count; begin = end) {
    end = std::min(count, begin + kLongestLoop);
    for (int from = begin + kShortLoop; from + kShortLoop / 2 < end; from += kShortLoop) {
      const int to = std::min(from + kShortLoop, count - kShortLoop / 2);
      const int best = std::min_element(&carried[from], &carried[to]) - carried.data();
      if (carried[best] <= kMostCarried) end = best;
    }
    stages.emplace_back(values.begin() + begin, values.begin() + end);
  }
}

}  // namespace

bool is_compilable(const Group& group, const Group::Value& value) {
  if (value.kind == Kind::load || !is_plain(value.working)) return false;
  if (value.kind == Kind::op) return !formula_of(value.op, value.working).empty();
  // C++ leaves open what becomes of a float that no integer holds, and `convert` settles it.
  const DType from = group.values[value.args[0]].dtype;
  return is_plain(from) && !(is_floating(from) && is_integer(value.dtype)) &&
         (kind(from) != xt::Kind::complex || kind(value.dtype) == xt::Kind::complex);
}

Stages single_stages(const Group& group) {
  Stages stages;
  for (int v = 0; v < std::ssize(group.values); ++v) {
    if (group.values[v].kind != Kind::load) stages.push_back({v});
  }
  return stages;
}

Stages joined_stages(const Group& group) {
  std::vector<char> is_call;
  for (const Group::Value& x : group.values) {
    is_call.push_back(x.kind != Kind::load && !is_compilable(group, x));
  }
  const std::vector<int> levels = find_levels(group, is_call);
  struct Level {
    std::vector<int> calls, others;
  };
  std::vector<Level> sorted;
  for (int v = 0; v < std::ssize(group.values); ++v) {
    if (group.values[v].kind == Kind::load) continue;
    if (levels[v] >= std::ssize(sorted)) sorted.resize(levels[v] + 1);
    (is_call[v] ? sorted[levels[v]].calls : sorted[levels[v]].others).push_back(v);
  }
  Stages stages;
  for (const Level& level : sorted) {
    for (int v : level.calls) stages.push_back({v});
    add_loops(group, level.others, stages);
  }
  return stages;
}

}  // namespace xt::cpu
