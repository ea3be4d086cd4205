// The primitives that have no operand.
#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/fuse/defer.h"
#include "_core/operand.h"

namespace xt {
namespace {

// So few zeros are not worth choosing a kernel for.
constexpr int64_t kFewBytes = 4096;

Ref empty(const Dims& shape, PyObject* dtype, Device* device) {
  ArrayRef x = new_array(shape, dtype == Py_None ? default_float() : to_dtype(dtype), device);
  x->scalar = false;
  return x;
}

DType inferred_dtype(const Operand& value) {
  if (!value.is_weak()) return value.dtype();
  if (is_floating(value.dtype())) return promote_weak(default_float(), value.dtype());
  const bool big =
      value.dtype() == DType::int64 && compare_to_range(value.scalar(), DType::int64) > 0;
  return big ? DType::uint64 : value.dtype();
}

Ref full(const Dims& shape, PyObject* scalar, PyObject* dtype, Device* device) {
  Operand value(scalar);
  if (value.array()) fail(ErrorType::type, "expected a scalar, not ", type_name(scalar));
  const DType type = dtype == Py_None ? inferred_dtype(value) : to_dtype(dtype);
  const Tensor& item = value.tensor(type);
  const bool defers = fuse::settings.in_use && fuse::should_defer(device, shape, type, nullptr, {});
  ArrayRef x = defers ? new_unplaced_array(shape, type, device) : new_array(shape, type, device);
  x->scalar = false;
  if (defers) {
    fuse::defer_copy({x, &x->tensor}, {nullptr, &item});
    return x;
  }
  const Block& block = x->storage->block;
  constexpr Item kZero{};
  const bool zeros = std::memcmp(item.data, &kZero, sizeof kZero) == 0;  // an Item is padded with 0
  if (zeros && device == &host && block.nbytes <= kFewBytes) {
    std::memset(block.data, 0, block.nbytes);
  } else if (!zeros || !(block.zeroed || device->backend->clear(block))) {
    copy_elements(device, x->tensor, item);
  }
  return x;
}

// Four words for each block.
Ref random_bits(int64_t blocks, uint64_t key, uint64_t stream, uint64_t first, Device* device) {
  ArrayRef x = new_array({blocks, 4}, DType::uint32, device);
  if (blocks) {
    const KernelScope scope(device, blocks);
    x->backend().random_bits(x->tensor, key, stream, first);
  }
  return x;
}

}  // namespace

void bind_creation(PyObject* module) {
  using enum Family;
  const Option dtype("dtype", Py_None), device("device", Py_None);
  declare<empty>(module, {"empty", creation, {}, {"shape", dtype, device}});
  declare<full>(module, {"full", creation, {}, {"shape", "value", dtype, device}});
  declare<random_bits>(module,
                       {"random_bits", creation, {}, {"blocks", "key", "stream", "first", device}});
}

}  // namespace xt
