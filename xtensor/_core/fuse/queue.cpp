#include "_core/fuse/queue.h"

#include "_core/fuse/pending.h"

namespace xt::fuse {
namespace {

// A queue runs at a good moment once it is long, and at any moment once it is twice that.
constexpr size_t kLong = 1024;
// Grouping compares the regions of a buffer in pairs.
constexpr int kMostRegions = 128;
constexpr int kLongestSmallRun = 32;
// What a queue may keep alive that would otherwise be free by now, beyond one buffer and beyond
// what its results would otherwise have taken.
constexpr int64_t kKeptBytes = 4 << 20;

// Never destroyed, as arrays may outlive static destructors.
auto &in_use = *new std::vector<Queue*>, &idle = *new std::vector<Queue*>;

// Room for a push, so that running out of memory cannot leave one half done.
template <class T>
void make_room(std::vector<T>& items, size_t count) {
  if (items.capacity() < items.size() + count) items.reserve(2 * items.size() + count);
}

// Where `part` starts along each axis of a dense `whole`, and how far it goes, if it is a box.
bool find_box(const Region& whole, const Region& part, Dims& start, Dims& extents) {
  int64_t offset = part.offset - whole.offset;
  int found = 0;
  for (int axis = 0; axis < whole.ndim(); ++axis) {
    const bool spans = found < part.ndim() && part.strides[found] == whole.strides[axis];
    start.push_back(offset / whole.strides[axis]);
    extents.push_back(spans ? part.shape[found++] : 1);
    offset %= whole.strides[axis];
    if (start[axis] + extents[axis] > whole.shape[axis]) return false;
  }
  return found == part.ndim() && offset == 0 && part.dtype == whole.dtype;
}

}  // namespace

Queue* Queue::find(const Device* device) {
  if (in_use.empty()) return nullptr;
  const unsigned long thread = PyThread_get_thread_ident();
  for (Queue* queue : in_use) {
    if (queue->owner == thread && queue->device == device) return queue;
  }
  return nullptr;
}

Queue& Queue::find_or_start(Device* device) {
  if (Queue* queue = find(device)) return *queue;
  if (idle.empty()) {
    make_room(idle, in_use.size() + 1);
    idle.push_back(new Queue);
  }
  Queue* queue = in_use.emplace_back(idle.back());
  idle.pop_back();
  queue->device = device;
  queue->owner = PyThread_get_thread_ident();
  return *queue;
}

const std::vector<Queue*>& Queue::active() { return in_use; }

int Queue::find_buffer(const Storage* storage) const {
  if (!storage->holders) return -1;
  if (size_t(storage->buffer) < buffers.size() && buffers[storage->buffer] == storage) {
    return storage->buffer;
  }
  const auto found = std::ranges::find(buffers, storage);
  return found == buffers.end() ? -1 : found - buffers.begin();
}

int Queue::hold(Storage* storage) {
  if (const int buffer = find_buffer(storage); buffer >= 0) return buffer;
  ++storage->references, ++storage->holders;
  storage->buffer = buffers.size();
  buffers.push_back(storage);
  histories_.emplace_back();
  graph.nbytes.push_back(storage->block.nbytes);
  return storage->buffer;
}

int Queue::add_region(int buffer, const Layout& layout, DType dtype, int64_t offset) {
  int earlier = -1;
  if (buffer != Region::kScalar) {
    History& history = histories_[buffer];
    for (int known = history.last_region; known >= 0; known = earlier_regions_[known]) {
      const Region& x = graph.regions[known];
      if (x.offset == offset && x.dtype == dtype && x.shape == layout.shape &&
          x.strides == layout.strides)
        return known;
    }
    earlier = std::exchange(history.last_region, graph.regions.size());
    is_fragmented_ |= ++history.regions >= kMostRegions;
  }
  earlier_regions_.push_back(earlier);
  // In place and item by item: a wide copy would wait for the narrow stores that made the layout.
  Region& x = graph.regions.emplace_back();
  for (int axis = 0; axis < layout.ndim(); ++axis)
    x.add_axis(layout.shape[axis], layout.strides[axis]);
  x.buffer = buffer, x.dtype = dtype, x.offset = offset;
  return graph.regions.size() - 1;
}

int Queue::add_region(Use use) {
  const Tensor& x = *use.tensor;
  if (use.storage) return add_region(hold(use.storage), x, x.dtype, offset_in(use.storage, x));
  std::memcpy(scalars.emplace_back().bytes, x.data, sizeof(Item));
  return add_region(Region::kScalar, x, x.dtype, std::ssize(scalars) - 1);
}

void Queue::push(Node node, Use out, std::span<const Use> inputs) {
  constexpr size_t kMostAdded = 2 + kMaxArity + 4 * kMaxDims;
  make_room(graph.nodes, kMostAdded), make_room(scalars, kMaxArity);
  make_room(graph.regions, kMostAdded), make_room(earlier_regions_, kMostAdded);
  make_room(buffers, 1 + kMaxArity), make_room(histories_, 1 + kMaxArity);
  make_room(graph.nbytes, 1 + kMaxArity);
  roles_.reserve(buffers.capacity());

  if (graph.nodes.size() == kLong / 2) fewest_results_ = live_results_;
  if (graph.nodes.size() < kLong) fewest_results_ = std::min(fewest_results_, live_results_);
  for (int k = 0; const Use& input : inputs) {
    node.in[k] = add_region(input);
    if (input.storage) histories_[graph.buffer_of(node.in[k])].is_read = true;
    ++k;
  }
  node.out = add_region(out);
  const int buffer = graph.buffer_of(node.out);
  History& history = histories_[buffer];
  // On a GPU the borders would take more launches than they save time.
  if (history.is_filled && !history.is_read && device == &host) trim_fill(buffer, node.out);
  if (!out.storage->writer) {
    out.storage->writer = this;
    ++live_results_;
    if (!is_placed(out.storage)) kept_bytes_ -= out.storage->block.nbytes;
    const int64_t nbytes = out.tensor->size() * itemsize(out.tensor->dtype);
    node.defines = !is_placed(out.storage) && nbytes == out.storage->block.nbytes;
    history.is_filled = node.defines && node.op == Op::copy && !node.reduces;
  }
  graph.nodes.push_back(node);
}

// Of `y = zeros_like(x)` or `y = x.copy()`, a following `y[1:-1] = ...` leaves only the borders.
void Queue::trim_fill(int buffer, int overwritten) {
  const Region* part = &graph.regions[overwritten];
  if (2 * part->size() * itemsize(part->dtype) < buffers[buffer]->block.nbytes) return;
  auto fill = graph.nodes.end() - 1;
  while (!fill->defines || graph.buffer_of(fill->out) != buffer) --fill;
  const Region* regions[] = {&graph.regions[fill->out], &graph.regions[fill->in[0]]};
  Space rest = common_space(regions, 2);
  Dims start, extents;
  if (!find_box(rest[0], common_space(&part, 1)[0], start, extents)) return;

  histories_[buffer].is_filled = false;
  Node border = *fill;
  border.defines = false;
  fill = graph.nodes.erase(fill);
  const auto slice = [](Space space, int axis, int64_t first, int64_t count) {
    for (Region& x : std::span(space.regions, 2)) {
      x.offset += first * x.strides[axis];
      x.shape[axis] = count;
    }
    return space;
  };
  for (int axis = 0; axis < start.size(); ++axis) {
    const int64_t end = start[axis] + extents[axis], after = rest.shape()[axis] - end;
    for (const auto& [first, count] : {std::pair{int64_t{0}, start[axis]}, {end, after}}) {
      if (count == 0) continue;
      const Space piece = slice(rest, axis, first, count);
      border.out = add_region(piece[0]);
      if (!piece[1].is_scalar()) border.in[0] = add_region(piece[1]);
      fill = graph.nodes.insert(fill, border);
    }
    rest = slice(rest, axis, start[axis], extents[axis]);
  }
}

void Queue::replace_graph(Graph other) {
  const size_t count = other.nbytes.size() - buffers.size();
  make_room(buffers, count), make_room(histories_, count), make_room(graph.nbytes, count);
  roles_.reserve(buffers.capacity());
  while (buffers.size() < other.nbytes.size()) {
    Storage* storage = new_unplaced_storage(device, other.nbytes[buffers.size()]);
    hold(storage);
    --storage->references;
    storage->writer = this;
  }
  graph = std::move(other);
}

// A loop is best cut where the fewest of its temporaries are alive. That is the same place in each
// round, so the next queue is often like this one, and needs no new plan.
bool Queue::is_full() const {
  const size_t count = graph.nodes.size();
  return (count >= kLong && live_results_ <= fewest_results_) || count >= 2 * kLong ||
         is_fragmented_ || small_run >= kLongestSmallRun ||
         kept_bytes_ > kKeptBytes + largest_kept_;
}

void Queue::note_unreferenced(const Storage* storage) {
  const bool is_new = !std::exchange(histories_[find_buffer(storage)].is_kept, true);
  if (is_new) kept_bytes_ += storage->block.nbytes;
  if (is_placed(storage)) largest_kept_ = std::max(largest_kept_, storage->block.nbytes);
  if (storage->writer == this && --live_results_ == 0 && !runner) retire_all();
}

void Queue::release_unused() {
  roles_.assign(buffers.size(), kUnused);
  live_results_ = 0;
  for (const Node& node : graph.nodes) {
    for (int k = 0; k < node.arity(); ++k) {
      const int buffer = graph.buffer_of(node.in[k]);
      if (buffer >= 0 && roles_[buffer] == kUnused) roles_[buffer] = kRead;
    }
    const int buffer = graph.buffer_of(node.out);
    live_results_ +=
        std::exchange(roles_[buffer], kWritten) != kWritten && is_referenced(buffers[buffer]);
  }
  SmallVector<Storage*, 16> released;
  for (size_t k = 0; k < buffers.size(); ++k) {
    if (!buffers[k] || (live_results_ && roles_[k] == kWritten)) continue;
    if (buffers[k]->writer == this) buffers[k]->writer = nullptr;
    if (live_results_ && roles_[k] == kRead) continue;
    // Where other queues hold it they know already whether an Array does.
    --buffers[k]->holders;
    if (buffers[k]->holders) {
      --buffers[k]->references;
    } else {
      released.push_back(buffers[k]);
    }
    buffers[k] = nullptr;
  }
  snapshots.clear();
  if (!live_results_) {
    graph.nodes.clear(), graph.regions.clear(), earlier_regions_.clear();
    buffers.clear(), histories_.clear(), graph.nbytes.clear(), scalars.clear();
    owner = small_run = kept_bytes_ = largest_kept_ = 0;
    is_fragmented_ = false;
    ++generation;
    std::erase(in_use, this);
    idle.push_back(this);
  }
  // Last, since this can run any code.
  for (Storage* storage : released) release_storage(storage);
}

void note_unreferenced(Storage* storage) {
  if (storage->writer) return storage->writer->note_unreferenced(storage);
  for (Queue* queue : in_use) {
    if (queue->find_buffer(storage) >= 0) queue->note_unreferenced(storage);
  }
}

}  // namespace xt::fuse
