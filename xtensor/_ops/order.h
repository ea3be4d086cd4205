// Unsigned keys that order as real items do. Both zeros share a key, and so do all NaNs.
#pragma once

#include "_ops/convert.h"

namespace xt::ops {
namespace {

enum class Order {
  ascending,      // NaN last
  descending,     // NaN first
  largest_first,  // NaN last
};

// `bits` are those of an item of type T.
template <class T, class Key = Bits<sizeof(T)>>
Key order_key(Key bits, Order order) {
  constexpr Key kSign = Key{1} << (8 * sizeof(Key) - 1), kLast = Key(~Key{0});
  const Key reverse = order == Order::ascending ? 0 : kLast;
  if constexpr (is_same<T, bool>) {
    return Key(bits != 0) ^ reverse;
  } else if constexpr (Integer<T>) {
    return (is_signed<T> ? bits ^ kSign : bits) ^ reverse;
  } else {
    const Key size = bits & Key(~kSign), negative = bits >= kSign ? kLast : 0;
    const Key key = Key(kSign + Key((size ^ negative) - negative)) ^ reverse;
    const Key of_nan = order == Order::descending ? 0 : kLast;
    return size > bit_cast<Key>(convert<T>(kInf)) ? of_nan : key;
  }
}

}  // namespace
}  // namespace xt::ops
