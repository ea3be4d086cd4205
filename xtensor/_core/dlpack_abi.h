// The binary interface of DLPack 1.3. Nested structures of dlpack.h are flattened in place.
#pragma once

#include <cstdint>

namespace xt::dlpack {

constexpr uint32_t kMajor = 1, kMinor = 3;
constexpr uint64_t kReadOnly = 1, kCopied = 2;

struct DLTensor {
  void* data;  // null if there are no elements
  int32_t device_type, device_index;
  int32_t ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // in elements; producers before 1.2 may give null for row-major
  uint64_t byte_offset;
};

// DLManagedTensor, with the names of its capsule before and after a consumer has taken it.
struct Legacy {
  static constexpr const char* kFresh = "dltensor";
  static constexpr const char* kUsed = "used_dltensor";
  DLTensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

// DLManagedTensorVersioned. Under another major version, nothing after `deleter` may be read.
struct Versioned {
  static constexpr const char* kFresh = "dltensor_versioned";
  static constexpr const char* kUsed = "used_dltensor_versioned";
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  DLTensor tensor;
};

using SetError = void (*)(void* context, const char* kind, const char* message);

// DLPackExchangeAPI. Each function returns 0, or -1 on failure, and none orders streams.
struct ExchangeApi {
  static constexpr const char* kAttribute = "__dlpack_c_exchange_api__";
  static constexpr const char* kCapsule = "dlpack_exchange_api";
  uint32_t major, minor;
  const ExchangeApi* previous;  // the table of an older major version, or null
  int (*allocate)(DLTensor* prototype, Versioned** out, void* error_context, SetError set_error);
  int (*export_tensor)(void* array, Versioned** out);
  int (*import_tensor)(Versioned* managed, void** array);
  int (*borrow_tensor)(void* array, DLTensor* out);
  int (*current_stream)(int32_t device_type, int32_t device_index, void** stream);
};

}  // namespace xt::dlpack
