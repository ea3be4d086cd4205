// Running groups on the pool.
#include "_cpu/backend.h"

#include <chrono>

#include "_cpu/group/kernel.h"
#include "_cpu/group/runner.h"
#include "_cpu/reduce.h"

namespace xt::cpu {
namespace {

using Clock = std::chrono::steady_clock;

const CpuGroupKernel& kernel_of(GroupCall call) {
  return *static_cast<CpuGroupKernel*>(call.kernel);
}

Job job_of(GroupCall call) {
  const CpuGroupKernel& kernel = kernel_of(call);
  return {kernel.geometry, kernel.schedule(), kernel.interpreted, kernel.group, call.addresses};
}

// A task takes whole rows, planes and so on where those are small enough.
int64_t task_positions(const Geometry& geometry, int64_t grain) {
  const Walk& walk = geometry.walk;
  const int64_t wanted = task_size(walk.size(), grain);
  int64_t unit = 1;
  int axis = 0;
  const int through = geometry.is_transposed ? geometry.row_axis : 0;
  while (axis < walk.ndim() && (axis < through || unit * walk.extent(axis) <= wanted)) {
    unit *= walk.extent(axis++);
  }
  unit *= axis == 0 ? 64 : axis == through ? 16 : 1;
  return ceil_div(wanted, unit) * unit;
}

void run_map(const Job& job, int64_t grain) {
  const int64_t size = job.geometry.walk.size(), share = task_positions(job.geometry, grain);
  const Workspaces workspaces(job.scratch_bytes(), size <= share ? 1 : thread_count());
  parallel_ranges(size, share, [&](int64_t begin, int64_t end) {
    const Workspaces::Claim claim(workspaces);
    Runner(job, claim.data()).run(begin, end);
  });
}

// Computes the input of a reduction as that asks for it.
class GroupFeed final : public Feed {
 public:
  explicit GroupFeed(const Job& job) : job_(job), workspaces_(job.scratch_bytes()) {}

  void produce(char* to, int64_t first, int64_t length, int64_t runs, int64_t step) const override {
    const Workspaces::Claim claim(workspaces_);
    Runner runner(job_, claim.data());
    const int64_t nbytes = length * itemsize(job_.group.operands.back().dtype);
    for (; runs--; first += step, to += nbytes) runner.produce(first, first + length, to);
  }

 private:
  const Job& job_;
  Workspaces workspaces_;
};

void run_reduction(CpuBackend& backend, const Job& job) {
  const Group::Closing& closing = *job.group.closing;
  Tensor out = closing.out, x = closing.x;
  x.data = job.addresses[job.group.operands.size() - 1];
  out.data = job.addresses[job.group.operands.size()];
  if (job.group.values.empty()) {
    backend.CpuBackend::reduce(closing.op, closing.dtype, out, x, closing.axes, closing.divisor);
  } else {
    reduce_fed(closing.op, closing.dtype, out, x, closing.axes, closing.divisor, GroupFeed(job));
  }
}

}  // namespace

std::shared_ptr<GroupKernel> CpuBackend::plan_group(const Group& group) {
  return std::make_shared<CpuGroupKernel>(group);
}

void CpuBackend::run_groups(std::span<const GroupCall> calls, size_t& done) {
  auto start = Clock::now();
  for (; done < calls.size(); ++done) {
    const CpuGroupKernel& kernel = kernel_of(calls[done]);
    const Job job = job_of(calls[done]);
    job.group.closing ? run_reduction(*this, job) : run_map(job, kernel.grain());
    const auto before = std::exchange(start, Clock::now());
    const int64_t nanoseconds = std::chrono::nanoseconds(start - before).count();
    kernel.count_time(nanoseconds);
    CompiledLoop::count_work(nanoseconds);
  }
}

bool CpuBackend::are_equal(const char* a, const char* b, int64_t nbytes) {
  std::atomic<bool> differ = false;
  parallel_ranges(nbytes, task_size(nbytes, 8 * kGrain), [&](int64_t begin, int64_t end) {
    if (!differ && std::memcmp(a + begin, b + begin, end - begin)) differ = true;
  });
  return !differ;
}

}  // namespace xt::cpu
