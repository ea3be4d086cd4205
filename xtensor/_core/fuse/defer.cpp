#include "_core/fuse/defer.h"

#include "_core/copy.h"
#include "_core/fuse/shared_inputs.h"

namespace xt::fuse {
namespace {

// Fewer elements are computed in less time than it takes to queue and flush them.
constexpr int64_t kLeastSize = 8192;
// Up to this size an op on the CPU takes less time than planning it. Only a plan that serves again
// repays that, so such ops wait only once a process has run many.
constexpr int64_t kMediumSize = 32768, kMediumOps = 4000;
int64_t medium_ops = 0;

constexpr size_t kNodesPerNotice = 32;

bool is_switched_on(Device* device) {
  PyObject* value;
  check(PyContextVar_Get(settings.variable, nullptr, &value));
  const Ref held = Ref::steal(value);
  return (value == Py_None ? settings.everywhere : value == Py_True) && device->backend->fuses();
}

bool is_small(int64_t size) { return size < kLeastSize && !settings.everything; }

// Whether writing `out` could change an element of `x` before it is read.
bool is_in_the_way(Source out, Source x) {
  if (!x.array || x.array->storage != out.array->storage) return false;
  const auto region_of = [](Source x) {
    return Region{*x.tensor, 0, x.tensor->dtype, offset_in(x.array->storage, *x.tensor)};
  };
  const Region written = region_of(out), read = region_of(x);
  const Region* both[] = {&written, &read};
  const Space space = common_space(both, 2);
  return space[0] != space[1] && intersect(written, read);
}

// The calling thread's queue, once it can take the node. Each flush lets other threads run, so
// after one all is looked at again.
Queue& make_way(Array* out, Sources inputs) {
  for (;;) {
    Queue* own = Queue::find(out->device());
    const Storage* written = out->storage;
    const auto foreign = std::ranges::find_if(inputs, [=](Source x) {
      return x.array && x.array->storage->writer && x.array->storage->writer != own;
    });
    const int own_holds = own && own->find_buffer(written) >= 0 ? 1 : 0;
    if (own && own->is_full()) {
      flush(*own);
    } else if (foreign != inputs.end()) {
      settle(foreign->array);
    } else if (written->holders > own_holds) {
      settle_for_write(out);
    } else {
      return own ? *own : Queue::find_or_start(out->device());
    }
  }
}

// If `x` is the real or the imaginary parts of a pending array, those as the result of an op, which
// can then take them from whatever computes the array.
ArrayRef parts_as_result(Source x) {
  if (!x.array || !x.array->storage->writer) return {};
  const DType whole = root_of(x.array)->tensor.dtype;
  if (kind(whole) != Kind::complex || x.tensor->dtype != real_part(whole)) return {};
  const int64_t size = itemsize(whole), within = offset_in(x.array->storage, *x.tensor) % size;
  int64_t bits = 2 * within | x.array->storage->block.nbytes;
  for (int64_t stride : x.tensor->strides) bits |= stride;
  if (bits % size) return {};
  const Tensor numbers{*x.tensor, x.tensor->data - within, whole};
  const Source input{x.array, &numbers};
  ArrayRef parts =
      new_unplaced_array(numbers.shape, x.tensor->dtype, x.array->device(), memory_order(numbers));
  defer_map(within ? Op::imaginary_part : Op::real_part, whole, {parts, &parts->tensor},
            {&input, 1});
  return parts;
}

void push(const Node& node, Source out, Sources inputs, int64_t size) {
  Queue& queue = make_way(out.array, inputs);
  SmallVector<Use, kMaxArity> uses;
  bool must_run = is_exposed(out.array->storage);
  for (Source x : inputs) {
    uses.push_back({x.array ? x.array->storage : nullptr, x.tensor});
    must_run |= x.array && is_exposed(x.array->storage);
  }
  queue.push(node, {out.array->storage, out.tensor}, {uses.begin(), uses.end()});
  if (queue.graph.nodes.size() % kNodesPerNotice == 1) queue.device->backend->expect_groups(size);
  queue.small_run = is_small(size) ? queue.small_run + 1 : 0;
  // Another thread has exported an operand during a flush on the way here.
  if (must_run) flush(queue);
}

}  // namespace

bool should_defer(Device* device, const Dims& shape, DType dtype, const Array* out,
                  Sources inputs) {
  bool follows = out && out->storage->holders;
  for (Source x : inputs) follows |= x.array && x.array->storage->writer;
  double size = 1;  // the shape has not been checked yet
  for (int64_t extent : shape) size *= extent;
  if (size <= 0 || (!follows && size < kLeastSize && !settings.everything)) return false;
  if (size * itemsize(dtype) > settings.most_bytes || !is_switched_on(device)) return false;
  const bool is_medium = device == &host && size < kMediumSize && !settings.everything;
  if (!follows && is_medium && ++medium_ops < kMediumOps) return false;
  if (out && stays_exposed(out->storage)) return false;
  // A snapshot costs as much as the op, so it pays only if it keeps other work from being flushed.
  return follows || std::ranges::none_of(inputs, [](Source x) {
           return x.array && stays_exposed(x.array->storage) && !has_snapshot(x.array);
         });
}

bool should_defer_reduction(const Array* x) {
  return x->storage->writer && x->tensor.size() && is_switched_on(x->device());
}

void defer_map(Op op, DType dtype, Source out, Sources inputs) {
  SmallVector<Source, kMaxArity> sources(inputs.data(), inputs.data() + inputs.size());
  ArrayRef copies[kMaxArity];
  for (int k = 0; k < sources.size(); ++k) {
    const Source x = sources[k];
    if (x.array && is_exposed(x.array->storage)) {
      copies[k] = snapshot(x.array, *x.tensor);
    } else if (!(copies[k] = parts_as_result(x)) && is_in_the_way(out, x)) {
      copies[k] = new_unplaced_array(x.tensor->shape, x.tensor->dtype, x.array->device(),
                                     memory_order(*x.tensor));
      defer_copy({copies[k], &copies[k]->tensor}, x);
    }
    if (copies[k]) sources[k] = {copies[k], &copies[k]->tensor};
  }
  push({.dtype = dtype, .op = op}, out, {sources.begin(), sources.end()}, out.tensor->size());
  for (int k = 0; k < sources.size(); ++k) {
    if (copies[k] && is_exposed(inputs[k].array->storage))
      keep_snapshot(inputs[k].array, copies[k]);
  }
}

void defer_reduce(Reduction op, DType dtype, Array* out, Array* x, Axes axes, double divisor) {
  const Source input{x, &x->tensor};
  push({.dtype = dtype, .reduces = true, .reduction = op, .axes = axes, .divisor = divisor},
       {out, &out->tensor}, {&input, 1}, x->tensor.size());
}

}  // namespace xt::fuse
