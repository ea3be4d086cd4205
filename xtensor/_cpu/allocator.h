// A bounded cache of freed blocks, which spares large results their page faults.
#pragma once

#include <cstdint>

namespace xt::cpu {

// A block aligned to 64 bytes. `fresh` is set if it is not from the cache, and `zeroed` tells
// whether it came as zeros. Throws a memory Error, but only after the cache has been emptied.
char* allocate(int64_t nbytes, bool* zeroed = nullptr, bool* fresh = nullptr);
void release(char* block, int64_t nbytes);

// Zeroes a large block by giving its pages back to the system, if it seems that its last user
// hardly wrote to it, and so that the next will not either. Says whether it did.
bool clear_if_unused(char* block, int64_t nbytes, bool fresh);

// In bytes of whole blocks. `peak` is the most allocated since the cache was last emptied.
struct MemoryStats {
  int64_t allocated, cached, peak, cache_limit;
};
MemoryStats memory_stats();

void empty_cache();
void set_cache_limit(int64_t nbytes);
// Tells how much memory the process may use. The cache gives way as blocks in use come near it.
void set_memory_size(int64_t nbytes);

// Uninitialised working memory for the length of a scope.
template <class T>
class Scratch {
 public:
  explicit Scratch(int64_t count) : nbytes_(count * sizeof(T)), block_(allocate(nbytes_)) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { release(block_, nbytes_); }

  T* data() const { return reinterpret_cast<T*>(block_); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  int64_t nbytes_;
  char* block_;
};

}  // namespace xt::cpu
