// Errors as C++ exceptions that know their Python type but need no Python header.
#pragma once

#include <string>
#include <string_view>

#include "_core/dims.h"
#include "_core/dtype.h"

namespace xt {

enum class ErrorType { value, type, index, axis, overflow, memory, buffer };

struct Error {
  ErrorType type;
  std::string message;
};

inline void describe(std::string& text, std::string_view part) { text += part; }
inline void describe(std::string& text, int64_t part) { text += std::to_string(part); }
inline void describe(std::string& text, DType part) { text += info(part).name; }
inline void describe(std::string& text, const Dims& part) {
  text += '(';
  for (int i = 0; i < part.size(); ++i) text += (i ? ", " : "") + std::to_string(part[i]);
  text += part.size() == 1 ? ",)" : ")";
}

// Throws an Error whose message is the parts in a row.
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorType type, const Parts&... parts) {
  Error error{type, {}};
  (describe(error.message, parts), ...);
  throw error;
}

inline void require_computable(DType dtype) {
  if (!is_storage_only(dtype)) return;
  fail(ErrorType::type, dtype, " is only for storage; cast it first, as with astype(x, float32)");
}

inline void require_dtype(DTypeSet accepted, DType dtype) {
  if (accepted.contains(dtype)) return;
  require_computable(dtype);
  fail(ErrorType::type, "not defined for ", dtype);
}

}  // namespace xt
