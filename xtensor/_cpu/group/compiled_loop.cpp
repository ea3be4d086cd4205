#include "_cpu/group/compiled_loop.h"

#include <chrono>
#include <unordered_map>

namespace xt::cpu {
namespace {

// All times are in nanoseconds. These are about what it takes to load LLVM, and to compile.
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kStartTime = 80 * kMillisecond;
constexpr int64_t kLoopTime = 8 * kMillisecond, kOpTime = kMillisecond / 5;

// A function that is called again and again is likely to go on, so its loops need only have waited
// so long. Within one call, compiling gets at most a share of the time that groups have taken.
constexpr int64_t kRepeatedWait = 2 * kMillisecond;
constexpr int kShare = 4;

// Machine code is never freed, so there is a limit to it. Descriptions without code are dropped.
constexpr size_t kMostCompiled = 8192, kMostCold = 4096;

std::atomic<int64_t> work_time = 0;
int64_t compile_time = 0;
size_t compiled_count = 0;

}  // namespace

std::shared_ptr<CompiledLoop> CompiledLoop::find(const std::string& description, int ops) {
  static auto& known = *new std::unordered_map<std::string_view, std::shared_ptr<CompiledLoop>>;
  static size_t most = kMostCold;
  if (const auto found = known.find(description); found != known.end()) return found->second;
  if (known.size() >= most) {
    std::erase_if(known,
                  [](const auto& x) { return x.second.use_count() == 1 && !x.second->was_tried_; });
    most = known.size() + kMostCold;
  }
  const auto loop = std::make_shared<CompiledLoop>(description, ops);
  return known[loop->description_] = loop;
}

bool CompiledLoop::is_hot(int64_t scope, bool always) {
  if (was_tried_) return false;
  if (always) return true;
  repeats_.note(scope);
  const int64_t waited = waited_.load(std::memory_order_relaxed);
  if (compiled_count >= kMostCompiled || waited < kRepeatedWait) return false;
  const int64_t cost = kLoopTime + ops_ * kOpTime;
  const int64_t budget = work_time.load(std::memory_order_relaxed) / kShare - compile_time;
  return repeats_.are_many() ||
         (waited >= cost && budget >= cost + (compiled_count ? 0 : kStartTime));
}

void CompiledLoop::compile() {
  const auto start = std::chrono::steady_clock::now();
  function_.store(reinterpret_cast<Function>(compile_loop(description_)),
                  std::memory_order_release);
  compile_time += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  was_tried_ = true;
  ++compiled_count;
}

void CompiledLoop::count_work(int64_t nanoseconds) {
  work_time.fetch_add(nanoseconds, std::memory_order_relaxed);
}

}  // namespace xt::cpu
