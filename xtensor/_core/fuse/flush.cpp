#include "_core/fuse/flush.h"

#include <chrono>

#include "_core/fuse/batch.h"
#include "_core/fuse/flush_sites.h"
#include "_core/fuse/pending.h"
#include "_core/fuse/resuming.h"

namespace xt::fuse {
namespace {

using Clock = std::chrono::steady_clock;

// A long flush stops so often to look for Ctrl-C.
constexpr auto kPauseInterval = std::chrono::milliseconds(250);

// Compiling runs Python, which may bring about another flush. That one compiles nothing.
bool is_compiling = false;

std::shared_ptr<GroupKernel> find_hot_kernel(const Plan& plan) {
  if (is_compiling || !Py_IsInitialized()) return nullptr;
  for (const std::shared_ptr<GroupKernel>& kernel : plan.kernels) {
    if (kernel->is_hot(settings.scopes_ended, settings.everything)) return kernel;
  }
  return nullptr;
}

// Whether there was anything to compile, in which case the queue may have changed.
bool compile_hot_kernels(const Plan& plan) {
  bool compiled = false;
  while (const std::shared_ptr<GroupKernel> kernel = find_hot_kernel(plan)) {
    struct Reset {
      ~Reset() { is_compiling = false; }
    } reset;
    compiled = is_compiling = true;
    kernel->compile();
  }
  return compiled;
}

void wait_for(const Queue& queue) {
  if (queue.runner == PyThread_get_thread_ident()) {
    fail(ErrorType::value, "a finalizer has used an array that this thread is just computing");
  }
  if (queue.device == &host) return KernelScope::wait_for_all();
  const GilRelease release(true);
  usleep(100);
}

// The nodes that must run before a buffer can be read, or written.
std::vector<int> nodes_before(const Graph& graph, int goal, bool writes) {
  std::vector<char> is_read(graph.live.size()), is_written(graph.live.size());
  (writes ? is_written : is_read)[goal] = true;
  std::vector<int> chosen;
  for (int number = graph.nodes.size(); number--;) {
    const Node& node = graph.nodes[number];
    SmallVector<int, kMaxArity> inputs;
    for (int k = 0; k < node.arity(); ++k) {
      if (graph.buffer_of(node.in[k]) >= 0) inputs.push_back(graph.buffer_of(node.in[k]));
    }
    const int out = graph.buffer_of(node.out);
    if (!is_read[out] && !is_written[out] &&
        std::ranges::none_of(inputs, [&](int buffer) { return is_written[buffer]; })) {
      continue;
    }
    is_written[out] = true;
    for (int buffer : inputs) is_read[buffer] = true;
    chosen.push_back(number);
  }
  std::ranges::reverse(chosen);
  return chosen;
}

// Some nodes of a graph, which must leave in memory whatever the others use.
Graph subgraph(const Graph& graph, const std::vector<int>& chosen) {
  Graph part{graph.regions, {}, graph.live, graph.nbytes};
  for (int number = 0; const Node& node : graph.nodes) {
    if (std::ranges::binary_search(chosen, number++)) {
      part.nodes.push_back(node);
      continue;
    }
    part.live[graph.buffer_of(node.out)] = true;
    for (int k = 0; k < node.arity(); ++k) {
      if (graph.buffer_of(node.in[k]) >= 0) part.live[graph.buffer_of(node.in[k])] = true;
    }
  }
  return part;
}

// Runs a plan until it ends or should pause, and counts the steps that are `done`.
void run_steps(Queue& queue, const Graph& graph, const Plan& plan, size_t& done,
               const auto& may_pause) {
  struct Running {
    Queue& queue;
    ~Running() { queue.runner = 0; }
  } running{queue};
  queue.runner = PyThread_get_thread_ident();
  const auto deadline = plan.steps.size() > 1 ? Clock::now() + kPauseInterval : Clock::time_point();
  while (done < plan.steps.size()) {
    run_batch(queue, graph, plan, done);
    if (done == plan.steps.size()) return;
    const bool is_due = done >= settings.pause_steps || Clock::now() > deadline;
    if ((is_due || find_hot_kernel(plan)) && may_pause()) return;
  }
}

// What a flush is for. With no storage, that is all of the queue.
struct Goal {
  const Storage* storage = nullptr;
  bool writes = false;
};

// Gets some way towards the goal. The caller looks again at where things stand.
void advance(Queue& queue, Goal goal = {}) {
  if (queue.runner) return wait_for(queue);
  queue.owner = 0;
  queue.graph.live.resize(queue.buffers.size());
  for (size_t k = 0; k < queue.buffers.size(); ++k) {
    queue.graph.live[k] = queue.buffers[k] && is_referenced(queue.buffers[k]);
  }
  std::vector<int> chosen;
  Graph part;
  if (goal.storage) {
    chosen = nodes_before(queue.graph, queue.find_buffer(goal.storage), goal.writes);
    part = subgraph(queue.graph, chosen);
  }
  const Graph& graph = goal.storage ? part : queue.graph;
  const std::shared_ptr<const Plan> plan = plan_for(
      graph, *queue.device->backend, {.splits = queue.device == &host, .rewrites = !goal.storage});
  if (compile_hot_kernels(*plan)) return;

  // Twin buffers copy elements back that the program does not write, and a running kernel may.
  if (plan->rewritten && KernelScope::is_any_running()) return KernelScope::wait_for_all();
  if (plan->rewritten) queue.replace_graph(*plan->rewritten);
  size_t done = 0;
  const auto done_nodes = [&] {
    std::vector<char> is_done(queue.graph.nodes.size());
    for (size_t k = 0; k < graph.nodes.size(); ++k) {
      // Groups that would have computed a node again can read its result, if that is still there.
      const bool is_kept = size_t(plan->store_ends[k]) <= done &&
                           is_placed(queue.buffers[graph.buffer_of(graph.nodes[k].out)]);
      is_done[goal.storage ? chosen[k] : k] = is_kept || size_t(plan->node_ends[k]) <= done;
    }
    return is_done;
  };
  // Each pause must leave a shorter queue, or there might be no end to them.
  const auto may_pause = [&] {
    const std::vector<char> is_done = done_nodes();
    const size_t copies = 2 * endangered_writes(queue, is_done).size();
    return !copies || size_t(std::ranges::count(is_done, true)) > copies;
  };
  const auto retire = [&] {
    groups_run += done;
    if (!goal.storage && done == plan->steps.size()) return queue.retire_all();
    const std::vector<char> is_done = done_nodes();
    queue.retire_all_but(remainder_of(queue.graph, is_done, endangered_writes(queue, is_done)));
  };
  try {
    run_steps(queue, graph, *plan, done, may_pause);
  } catch (...) {
    retire();
    throw;
  }
  retire();
  if (done < plan->steps.size()) check(PyErr_CheckSignals());
}

// A lack of memory for one result must not keep the others from being read.
void flush_for(Queue& queue, Goal goal) {
  const uint64_t generation = queue.generation;
  const auto is_in_the_way = [&] {
    return queue.generation == generation &&
           (goal.writes ? queue.find_buffer(goal.storage) >= 0 : goal.storage->writer == &queue);
  };
  try {
    return flush(queue);
  } catch (const Error& error) {
    if (error.type != ErrorType::memory) throw;
  } catch (const PythonError&) {
    if (!PyErr_ExceptionMatches(PyExc_MemoryError)) throw;
    PyErr_Clear();
  }
  while (is_in_the_way()) advance(queue, goal);
}

void flush_queues(const auto& is_chosen) {
  SmallVector<std::pair<Queue*, uint64_t>, 4> chosen;
  for (Queue* queue : Queue::active()) {
    if (is_chosen(*queue)) chosen.push_back({queue, queue->generation});
  }
  for (const auto& [queue, generation] : chosen) {
    if (queue->generation == generation) flush(*queue);
  }
}

}  // namespace

void flush(Queue& queue) {
  for (const uint64_t generation = queue.generation; queue.generation == generation;) {
    advance(queue);
  }
}

void flush_writes(Storage* storage) {
  const Pin pin(storage);
  count_flush_site();
  if (storage->writer) flush_for(*storage->writer, {storage});
}

void flush_uses(Storage* storage) {
  const Pin pin(storage);
  count_flush_site();
  for (Queue* queue : Queue::active()) {
    if (queue->find_buffer(storage) >= 0) return flush_for(*queue, {storage, true});
  }
}

void flush_own_queues() {
  flush_queues([](const Queue& queue) { return queue.owner == PyThread_get_thread_ident(); });
}

void flush_all_queues() {
  flush_queues([](const Queue&) { return true; });
}

}  // namespace xt::fuse
