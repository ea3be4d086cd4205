// A vector that keeps its first few items inline, so that the call path never allocates.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace xt {

template <class T, int Inline>
class SmallVector {
 public:
  SmallVector() {}
  SmallVector(int count, T value) {
    reserve(count);
    for (int i = 0; i < count; ++i) push_back(value);
  }
  template <class U>
  SmallVector(U* first, U* last) {
    append(first, last);
  }
  SmallVector(std::initializer_list<T> items) { append(items.begin(), items.end()); }
  SmallVector(const SmallVector& other) { *this = other; }
  ~SmallVector() {
    if (data_ != inline_) delete[] data_;
  }

  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    if (other.data_ == other.inline_) {
      // A copy of fixed size is a few moves, where one of `size` items would call memcpy.
      std::memcpy(data_, other.inline_, sizeof inline_);
      size_ = other.size_;
    } else {
      size_ = 0;
      append(other.begin(), other.end());
    }
    return *this;
  }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data_; }
  T* end() { return data_ + size_; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  T& operator[](int i) { return data_[i]; }
  const T& operator[](int i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void push_back(T value) {
    if (size_ == capacity_) reserve(2 * size_);
    data_[size_++] = value;
  }
  // New items are uninitialised.
  void resize(int count) {
    reserve(count);
    size_ = count;
  }
  void pop_back() { --size_; }
  template <class U>
  void append(U* first, U* last) {
    for (; first != last; ++first) push_back(*first);
  }
  void insert(int position, T value) {
    push_back(value);
    for (int i = size_ - 1; i > position; --i) std::swap(data_[i], data_[i - 1]);
  }
  void erase(int position) {
    for (int i = position + 1; i < size_; ++i) data_[i - 1] = data_[i];
    --size_;
  }

  bool operator==(const SmallVector& other) const {
    if (size_ != other.size_) return false;
    for (int i = 0; i < size_; ++i) {
      if (data_[i] != other.data_[i]) return false;
    }
    return true;
  }

 private:
  void reserve(int capacity) {
    if (capacity > capacity_) grow(capacity);
  }
  [[gnu::noinline]] void grow(int capacity) {
    T* grown = new T[capacity];
    std::copy(begin(), end(), grown);
    if (data_ != inline_) delete[] data_;
    data_ = grown;
    capacity_ = capacity;
  }

  T* data_ = inline_;
  int size_ = 0;
  int capacity_ = Inline;
  T inline_[Inline];
};

using Dims = SmallVector<int64_t, 6>;

inline int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace xt
