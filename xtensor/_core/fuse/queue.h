// A queue of deferred work on one device. All of this runs under the GIL and calls no Python, but
// for what the release of a storage sets off.
//
// A thread adds to a queue of its own. Once a flush has begun, a queue belongs to no thread and
// takes no more work. Only one queue at a time uses a storage that any of them writes.
#pragma once

#include <span>

#include "_core/array.h"
#include "_core/fuse/graph.h"
#include "_core/values.h"

namespace xt::fuse {

// Elements of a storage, or with none an immediate, which fills an Item.
struct Use {
  Storage* storage;
  const Tensor* tensor;
};

class Queue {
 public:
  // The calling thread's, if it has one.
  static Queue* find(const Device* device);
  static Queue& find_or_start(Device* device);
  // Queues are reused but never freed, so a pointer to one stays safe to look at.
  static const std::vector<Queue*>& active();

  // `node` lacks its regions. No other queue may write an input or use the output.
  void push(Node node, Use out, std::span<const Use> inputs);
  // Whether it should be run before it takes more.
  bool is_full() const;
  // Takes out all nodes, and lets go of what they used. With that goes the queue.
  void retire_all() { graph.nodes.clear(), release_unused(); }
  // Keeps only the `rest` of a flush that stopped, and lets go of what that does not use.
  void retire_all_but(Graph rest) { replace_graph(std::move(rest)), release_unused(); }

  // By one with the same effect, which may have further buffers for temporaries.
  void replace_graph(Graph other);

  int find_buffer(const Storage* storage) const;  // or -1
  void note_unreferenced(const Storage* storage);

  // A copy of memory that others can write, which serves again while it is still true.
  struct Snapshot {
    const char* source;
    Storage* copy;
  };

  Device* device;
  Graph graph;                    // `live` is brought up to date by a flush
  std::vector<Storage*> buffers;  // null once released
  std::vector<Item> scalars;
  std::vector<Snapshot> snapshots;
  unsigned long owner = 0, runner = 0;  // threads, or 0
  uint64_t generation = 0;              // counts the times that it has emptied
  int small_run = 0;                    // how many of the last nodes were too small to gain

 private:
  enum Role : char { kUnused, kRead, kWritten };

  struct History {
    int last_region = -1, regions = 0;
    bool is_read = false;
    bool is_filled = false;  // by one copy, into all of it
    bool is_kept = false;    // it counts in `kept_bytes_`
  };

  int hold(Storage* storage);
  int add_region(Use use);
  int add_region(const Region& x) { return add_region(x.buffer, x, x.dtype, x.offset); }
  int add_region(int buffer, const Layout& layout, DType dtype, int64_t offset);
  void trim_fill(int buffer, int overwritten);
  void release_unused();

  std::vector<Role> roles_;           // room for `release_unused`, which must not fail
  std::vector<History> histories_;    // of each buffer
  std::vector<int> earlier_regions_;  // for each region, the one before on the same buffer
  int live_results_ = 0;              // buffers that it writes, and that an Array is on
  int fewest_results_ = 0;            // the least that was, in a long queue
  bool is_fragmented_ = false;        // a buffer has too many regions
  // How much more memory is in use than would be without it, and the largest buffer that only it
  // holds.
  int64_t kept_bytes_ = 0, largest_kept_ = 0;
};

}  // namespace xt::fuse
