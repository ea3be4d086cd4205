// The primitives of the family `library` that the CPU computes with kernels of its own.
#include "_core/binding.h"
#include "_core/copy.h"
#include "_core/layer.h"
#include "_cpu/fft.h"
#include "_cpu/small_matrices.h"
#include "_cpu/stack.h"

namespace xt {
namespace {

using cpu::Factorisation;

// An operand on the CPU with elements that can be read, or null.
ArrayRef on_host(PyObject* value, DTypeSet dtypes) {
  const Array* x = if_array(value);
  if (!x || x->device() != &host || !dtypes.contains(x->tensor.dtype)) return {};
  return to_settled_array(value);
}

void launch(int64_t work, const auto& kernel) {
  const KernelScope scope(&host, work);
  cpu::with_kernel_stack(kernel);
}

DType complex_of(DType dtype) { return promote(dtype, DType::complex64); }

double scale_of(PyObject* norm, int64_t n, bool inverse) {
  const std::string_view name = norm == Py_None ? "backward" : to_text(norm);
  if (name == "ortho") return 1 / std::sqrt(static_cast<long double>(n));
  return (name == "backward") == inverse ? 1.0 / n : 1;
}

// Along one axis. It writes over `x` if it may, and the result fits there.
ArrayRef transformed(ArrayRef x, bool is_own, PyObject* points, PyObject* given_axis,
                     PyObject* norm, bool inverse, bool halved) {
  const int axis = normalize_axis(to_integer(given_axis), x->tensor.ndim());
  const bool to_real = halved && inverse;
  const int64_t length = x->tensor.shape[axis];
  const int64_t n = points != Py_None ? to_integer(points) : to_real ? 2 * (length - 1) : length;
  if (n < 1) fail(ErrorType::value, "needs at least 1 point along each axis, not ", n);
  if (to_real) x = cast_if_needed(x, complex_of(x->tensor.dtype));
  if (halved && !inverse) require_dtype(kRealFloating, x->tensor.dtype);
  Dims shape = x->tensor.shape;
  shape[axis] = halved && !inverse ? n / 2 + 1 : n;
  const DType dtype = to_real ? real_part(x->tensor.dtype) : complex_of(x->tensor.dtype);
  const bool in_place = is_own && shape == x->tensor.shape && dtype == x->tensor.dtype;
  ArrayRef result = in_place ? ArrayRef::borrow(x) : new_array(shape, dtype, &host);
  if (const int64_t size = result->tensor.size()) {
    const cpu::Fourier how{n, inverse, halved, scale_of(norm, n, inverse)};
    const Tensor out = with_axis_last(result->tensor, axis), in = with_axis_last(x->tensor, axis);
    launch(4 * size, [&] { cpu::fft(out, in, how); });
  }
  return result;
}

// The options are n, axis and norm, or else tuples of the first two.
template <bool Inverse, bool Halved>
Ref fourier(Primitive* self, Args args) {
  ArrayRef x = on_host(args[0], self->dtypes);
  if (!x) return {};
  const auto as_list = [](PyObject* const& x) {
    return PyTuple_Check(x) ? items_of(x) : Args(&x, 1);
  };
  const Args points = as_list(args[1]), axes = as_list(args[2]);
  if (axes.empty() || (args[1] != Py_None && points.size() != axes.size())) {
    fail(ErrorType::value, "sizes ", args[1], " do not match axes ", args[2]);
  }
  // The last axis is the halved one, which must be transformed on the side of the real signal.
  for (size_t step = 0, last = axes.size() - 1; step <= last; ++step) {
    const size_t k = Halved && Inverse ? step : last - step;
    x = transformed(std::move(x), step > 0, args[1] == Py_None ? Py_None : points[k], axes[k],
                    args[3], Inverse, Halved && k == last);
  }
  return x;
}

constexpr DTypeSet kLapackReals =
    DTypeSet::where([](DType t) { return t == DType::float32 || t == DType::float64; });

// (function, results, doubtful, *operands, **options), which has the library redo those matrices.
PyObject* redo_doubtful;

// An array of matrices, vectors or numbers as a stack of matrices.
Tensor as_matrices(Tensor x, int stack_rank, bool columns = false) {
  while (x.ndim() < stack_rank + 2) x.insert_axis(columns ? x.ndim() : stack_rank, 1, 0);
  return x;
}

template <Factorisation kind>
Ref factorisation(Primitive* self, Args args) {
  using enum Factorisation;
  constexpr bool kEigen = kind == eigh || kind == eigvalsh;
  const ArrayRef a = on_host(args[0], kLapackReals);
  const ArrayRef b = kind == solve ? on_host(args[1], kLapackReals) : ArrayRef();
  if (!a || (kind == solve && !b) || a->tensor.ndim() < 2 || a->tensor.size() == 0) return {};
  const int rank = a->tensor.ndim() - 2;
  const int64_t n = a->tensor.shape.back();
  if (a->tensor.shape[rank] != n || n > (kEigen ? cpu::kLargestJacobi : cpu::kLargestSmallMatrix))
    return {};
  if (kind == eigh && args[2] != Py_True) return {};
  const Dims stack(a->tensor.shape.begin(), a->tensor.shape.end() - 2);

  Tensor in[2] = {a->tensor}, out[2];
  if (kEigen && std::string_view(to_text(args[1])) == "U")
    std::swap(in[0].strides[rank], in[0].strides[rank + 1]);
  Dims shape = kind == det || kind == slogdet ? stack : a->tensor.shape;
  if (kEigen) shape.pop_back();
  DType dtype = a->tensor.dtype;
  if (kind == solve) {
    const bool is_vector = b->tensor.ndim() == 1;
    if (b->tensor.size() == 0 || b->tensor.ndim() != (is_vector ? 1 : rank + 2)) return {};
    in[1] = as_matrices(b->tensor, 0, true);
    shape.back() = in[1].shape.back();
    if (in[1].shape[in[1].ndim() - 2] != n || !broadcasts_to(in[1].shape, shape) ||
        shape.back() > cpu::kLargestSmallMatrix) {
      return {};
    }
    in[1] = broadcast(in[1], shape);
    if (is_vector) shape.pop_back();
    dtype = promote(dtype, b->tensor.dtype);
  }
  ArrayRef first = new_array(shape, dtype, &host);
  ArrayRef second;
  if (kind == eigh) second = new_array(a->tensor.shape, dtype, &host);
  if (kind == slogdet) second = new_array(stack, dtype, &host);
  out[0] = as_matrices(first->tensor, rank, kind == solve);
  if (second) out[1] = as_matrices(second->tensor, rank);

  const ArrayRef doubtful = new_array(stack, DType::boolean, &host);
  bool any;
  launch(4 * a->tensor.size(), [&] {
    any = cpu::factorise(kind, {out, second ? 2u : 1u}, {in, b ? 2u : 1u},
                         reinterpret_cast<bool*>(doubtful->tensor.data));
  });
  if (any && rank == 0) return {};
  Ref results = second ? make_tuple(object(first.get()), object(second.get())) : std::move(first);
  if (any) {
    Bound all{self->function, results, object(doubtful.get())};
    all.append(args.data(), args.data() + args.size());
    call_implementation(redo_doubtful, Args(all.begin(), all.size()), self->options);
  }
  return results;
}

// A routine returns null for a call that it leaves to the library.
constexpr std::pair<std::string_view, Primitive::Run> kRoutines[] = {
    {"fft.fft", fourier<false, false>},
    {"fft.fftn", fourier<false, false>},
    {"fft.ifft", fourier<true, false>},
    {"fft.ifftn", fourier<true, false>},
    {"fft.rfft", fourier<false, true>},
    {"fft.rfftn", fourier<false, true>},
    {"fft.irfft", fourier<true, true>},
    {"fft.irfftn", fourier<true, true>},
    {"linalg.cholesky", factorisation<Factorisation::cholesky>},
    {"linalg.det", factorisation<Factorisation::det>},
    {"linalg.eigh", factorisation<Factorisation::eigh>},
    {"linalg.eigvalsh", factorisation<Factorisation::eigvalsh>},
    {"linalg.inv", factorisation<Factorisation::inv>},
    {"linalg.slogdet", factorisation<Factorisation::slogdet>},
    {"linalg.solve", factorisation<Factorisation::solve>},
};

// Makes a primitive that is written in Python try the routine of its name first, if there is one.
Ref try_cpu_routine_first(PyObject* given, PyObject* redo) {
  static Primitive::Run in_python;
  Primitive* primitive = if_primitive(given);
  if (!primitive || !primitive->function) fail(ErrorType::type, given, " is not written in Python");
  const auto* found = std::ranges::find(kRoutines, to_text(primitive->name),
                                        &std::pair<std::string_view, Primitive::Run>::first);
  if (found == std::end(kRoutines)) return none();
  redo_doubtful = Py_NewRef(redo);
  if (!in_python) in_python = primitive->run;
  primitive->row = found - kRoutines;
  primitive->run = [](Primitive* self, Args args) {
    Ref result = kRoutines[self->row].second(self, args);
    return result ? std::move(result) : in_python(self, args);
  };
  return none();
}

}  // namespace

void bind_cpu_routines(PyObject* module) {
  define_function<try_cpu_routine_first>(module, "try_cpu_routine_first");
}

}  // namespace xt
