#include "_core/python_groups.h"

#include "_core/fuse/queue.h"
#include "_core/group_steps.h"

namespace xt::python {
namespace {

// In seconds, and about those of a GPU: a launch, a byte of memory traffic, and compiling a kernel,
// which takes longer for each unit of its weight.
constexpr double kLaunchTime = 4e-6, kByteTime = 1e-12, kKernelTime = 0.2, kWeightTime = 2e-3;
// A function that is called again and again is likely to go on, so it need only have lost a
// share of that time.
constexpr double kRepeatedShare = 0.01;
constexpr size_t kMostHeats = 4096;

using Launches = std::vector<Launch>;

// About how much code a group is, where an addition counts as one. So does a load or a cast.
int64_t code_weight(const Group& group) {
  int64_t weight = 0;
  for (const Group::Value& x : group.values) {
    weight += weight_of(x.op) * (kind(x.working) == Kind::complex ? 5 : 1);
  }
  return weight;
}

Tensor located(Tensor x, char* data) {
  x.data = data;
  return x;
}

}  // namespace

struct Groups::Heat {
  double lost = 0;
  Repeats repeats;
};

namespace {

class Kernel final : public GroupKernel {
 public:
  Kernel(const Planner& planner, const Group& group, std::shared_ptr<Groups::Heat> heat)
      : cold(group),
        planner_(planner),
        group_(group),
        weight_(code_weight(group)),
        heat_(std::move(heat)) {
    // One launch is needed anyway. Each other one writes what a later one reads again.
    for (size_t k = !group.closing; k < cold.steps.size(); ++k) {
      const Tensor& written = cold.steps[k - !group.closing].out.tensor;
      loss_ += kLaunchTime + 2 * kByteTime * written.size() * itemsize(written.dtype);
    }
  }

  // A plan depends on how the operands are aligned, which only a run tells. So a group that is
  // wanted before it has run, or at another alignment, is planned just before its launch.
  bool is_hot(int64_t scope, bool always) override {
    if (loss_ == 0) return false;
    heat_->repeats.note(scope);
    const double cost = kKernelTime + weight_ * kWeightTime;
    is_wanted_ = always || heat_->lost >= cost * (heat_->repeats.are_many() ? kRepeatedShare : 1);
    return is_wanted_ && !last_addresses_.empty();
  }

  void compile() override {
    std::vector<char*> addresses = last_addresses_;
    Item scalar{};
    for (size_t k = 0; k < group_.operands.size(); ++k) {
      if (group_.operands[k].immediate) addresses[k] = scalar.bytes;
    }
    find_compiled(addresses.data());
    last_addresses_.clear();
  }

  // The one launch of a compiled group, or none.
  Launches hot_launches(char* const* addresses) {
    Launches launches;
    if (is_wanted_) {
      Launch launch = find_compiled(addresses);
      if (launch.function != Py_None) launches.push_back(std::move(launch));
    } else if (loss_ > 0) {
      heat_->lost += loss_;
      last_addresses_.assign(addresses, addresses + group_.operands.size() + bool(group_.closing));
    }
    return launches;
  }

  Launches cold_launches(char* const* addresses, char* scratch) const {
    const auto at = [&](const GroupSteps::Place& x) {
      return located(x.tensor, x.operand == x.kScratch ? scratch + x.offset : addresses[x.operand]);
    };
    Launches launches;
    for (const GroupSteps::Step& step : cold.steps) {
      Tensor inputs[kMaxArity];
      const Tensor* in[kMaxArity];
      for (int k = 0; k < info(step.op).arity; ++k) in[k] = &(inputs[k] = at(step.in[k]));
      launches.push_back(planner_.map(step.op, step.dtype, at(step.out), in));
    }
    if (group_.closing) launches.push_back(find_closing("reduce", addresses, at(cold.reduced)));
    return launches;
  }

  const GroupSteps cold;

 private:
  Launch find_closing(const char* method, char* const* addresses, const Tensor& x,
                      const auto&... more) const {
    const Group::Closing& closing = *group_.closing;
    const Tensor out = located(closing.out, addresses[group_.operands.size()]);
    return planner_.reduce(method, closing.op, closing.dtype, out, x, closing.axes, closing.divisor,
                           more...);
  }

  Launch find_compiled(char* const* addresses) const {
    std::vector<Tensor> tensors = group_.operands;
    SmallVector<const Tensor*, 16> operands;
    for (Tensor& x : tensors) x.data = addresses[operands.size()], operands.push_back(&x);
    if (!group_.closing)
      return planner_.find("group", operands, group_.values, group_.stores, weight_);
    return find_closing("reduce_group", addresses, group_.closing->x, operands, group_.values,
                        group_.stores, weight_);
  }

  const Planner& planner_;
  const Group group_;
  const int64_t weight_;
  const std::shared_ptr<Groups::Heat> heat_;
  double loss_ = 0;  // of one cold run
  bool is_wanted_ = false;
  std::vector<char*> last_addresses_;  // of a cold run, for their alignment
};

void issue(const Planner& planner, std::span<const Launch> launches, PyObject* issued) {
  const Ref functions = Ref::steal(PyList_New(0)), words = Ref::steal(PyList_New(0));
  for (const Launch& launch : launches) {
    check(PyList_Append(functions, launch.function));
    check(PyList_Append(words, launch.words));
  }
  call_with(planner.attribute("issue"), functions, words, issued);
}

// Tries once more, and keeps the exception that is set.
void issue_after_failure(const Planner& planner, std::span<const Launch> launches,
                         PyObject* issued) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  guarded([&] { return issue(planner, launches, issued), 0; }, -1);
  PyErr_Restore(type, value, traceback);
}

}  // namespace

bool is_flushing(const Backend* backend) {
  return std::ranges::any_of(fuse::Queue::active(), [=](const fuse::Queue* queue) {
    return queue->runner && queue->device->backend == backend &&
           queue->runner == PyThread_get_thread_ident();
  });
}

std::shared_ptr<GroupKernel> Groups::plan(const Group& group) {
  Call structure;
  structure.add(group.values), structure.add(group.stores);
  if (group.closing) structure.add(info(group.closing->op).name);
  if (heats_.size() >= kMostHeats) heats_.clear();
  std::shared_ptr<Heat>& heat = heats_[structure.key_string()];
  if (!heat) heat = std::make_shared<Heat>();
  return std::make_shared<Kernel>(planner_, group, heat);
}

// All that may compile or allocate comes before the first launch.
void Groups::run(GroupCall call, size_t& done) const {
  Kernel& kernel = *static_cast<Kernel*>(call.kernel);
  Launches launches = kernel.hot_launches(call.addresses);
  size_t repeatable = 0;
  Ref scratch;
  if (launches.empty()) {
    if (kernel.cold.scratch_bytes) scratch = allocate(kernel.cold.scratch_bytes);
    launches = kernel.cold_launches(call.addresses, scratch ? address_of(scratch) : nullptr);
    repeatable = std::min(kernel.cold.repeatable, launches.size() - 1);
  }
  const Ref issued = Ref::steal(PyList_New(0));
  try {
    issue(planner_, launches, issued);
  } catch (const PythonError&) {
    const size_t count = PyList_GET_SIZE(issued.get());
    if (count <= repeatable) throw;
    // It has changed its own inputs, so it must go on and not start again.
    if (count < launches.size())
      issue_after_failure(planner_, std::span(launches).subspan(count), issued);
    ++done;
    throw;
  }
  ++done;
}

Ref Groups::allocate(int64_t nbytes) const {
  return call_with(planner_.attribute("allocate_deferred"), to_python(nbytes));
}

}  // namespace xt::python
