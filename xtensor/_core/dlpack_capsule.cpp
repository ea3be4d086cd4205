// DLPack capsules, versioned and legacy, in both directions.
#include "_core/binding.h"
#include "_core/dlpack.h"

namespace xt {
namespace dlpack {
namespace {

// A consumer renames the capsule, and from then on answers for the tensor.
template <class Managed>
void delete_if_unused(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, Managed::kFresh)) return;
  dispose(static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kFresh)));
}

template <class Managed>
Ref make_capsule(Managed* managed) {
  PyObject* capsule = PyCapsule_New(managed, Managed::kFresh, delete_if_unused<Managed>);
  if (!capsule) dispose(managed);
  return Ref::steal(capsule);
}

// `x` has been through the `export` primitive.
Ref to_capsule(ArrayRef x, bool versioned, bool copied) {
  if (versioned) return make_capsule(to_managed<Versioned>(x, copied));
  if (x->readonly) {
    fail(ErrorType::buffer, "the array is read-only, which a DLPack capsule older than version ",
         "1.0 cannot say; pass max_version=(1, 0), or export a copy");
  }
  return make_capsule(to_managed<Legacy>(x));
}

template <class Managed>
Ref consume(PyObject* capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Managed::kFresh));
  // Renamed first, as making the array may run the collector, and with it other threads.
  PyCapsule_SetName(capsule, Managed::kUsed);
  Ref x;
  try {
    x = from_managed(managed);
  } catch (...) {
    // A capsule that is refused stays unused, so that its own destructor frees the tensor.
    PyCapsule_SetName(capsule, Managed::kFresh);
    throw;
  }
  bool copied = false;
  if constexpr (std::is_same_v<Managed, Versioned>) copied = managed->flags & kCopied;
  return make_tuple(x, copied);
}

// Gives the array, and whether the producer made a copy for it.
Ref from_capsule(PyObject* capsule) try {
  if (PyCapsule_IsValid(capsule, Versioned::kFresh)) return consume<Versioned>(capsule);
  if (PyCapsule_IsValid(capsule, Legacy::kFresh)) return consume<Legacy>(capsule);
  fail(ErrorType::buffer, "expected an unused DLPack capsule, not ", capsule);
} catch (const Error& error) {
  fail(ErrorType::buffer, "from_dlpack: ", error.message);
}

}  // namespace
}  // namespace dlpack

void bind_dlpack_capsules(PyObject* module) {
  define_function<dlpack::to_capsule>(module, "to_capsule");
  define_function<dlpack::from_capsule>(module, "from_capsule");
}

}  // namespace xt
