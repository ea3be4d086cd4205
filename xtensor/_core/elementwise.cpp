// One primitive for each row of the op table: `add(a, b)` or `add(a, b, out=x)`.
#include "_core/elementwise.h"

#include "_core/copy.h"
#include "_core/fuse/selection.h"
#include "_core/layer.h"
#include "_core/map.h"

namespace xt {
namespace {

PyObject* out_keyword;

bool is_just_out(PyObject* keywords) {
  if (!keywords || items_of(keywords).size() != 1) return false;
  PyObject* name = items_of(keywords)[0];
  return name == out_keyword || PyUnicode_Compare(name, out_keyword) == 0;
}

template <class... Objects>
Ref apply_to(Array* out, Op op, Objects... objects) {
  PyObject* const operands[] = {objects...};
  return apply_op(op, operands, out);
}

// A negative number compares as -1 does with 0, and any other fits uint64.
Ref compare_mixed_signs(Op op, const Map& map, Array* out) {
  ArrayRef pair[2];
  for (int k = 0; const Operand& x : map.operands()) {
    pair[k] = x.array() ? ArrayRef::borrow(x.array()) : new_array({}, x.dtype(), map.device());
    if (x.scalar()) fill(map.device(), pair[k]->tensor, x.scalar());
    ++k;
  }
  const bool left_is_signed = pair[1]->tensor.dtype == DType::uint64;
  ArrayRef& signed_side = pair[left_is_signed ? 0 : 1];
  const Ref negative = apply_to(nullptr, Op::less, object(signed_side.get()), Py_False);
  signed_side = copy_as(signed_side, DType::uint64);
  const Ref otherwise = apply_to(nullptr, op, object(pair[0].get()), object(pair[1].get()));
  const bool holds =
      op == Op::not_equal || (left_is_signed ? op == Op::less || op == Op::less_equal
                                             : op == Op::greater || op == Op::greater_equal);
  return apply_to(out, Op::where, negative.get(), holds ? Py_True : Py_False, otherwise.get());
}

Ref run(Primitive* self, Args operands) { return apply_op(Op(self->row), operands, nullptr); }

// Layers see `out=` as the op and then an assignment, so that no rule of a map deals with a write.
Ref apply_through_layers(Primitive* primitive, Args given, Array* out) {
  DefaultFloat precision;
  if (is_double(out)) precision.set(DType::float64);
  Bound all(given.data(), given.data() + given.size());
  all.push_back(object(out));
  const LayeredCall call(Args(all.begin(), all.size()), all.size());
  const Args operands = call.args().first(given.size());
  if (!call.concerns_a_layer()) return apply_op(Op(primitive->row), operands, out);
  const ArrayRef result = to_array(invoke(primitive, operands));
  require_output(fuse::resolve(out), result->tensor.dtype, result->tensor.shape);
  invoke_with(primitives.assign, object(out), object(result.get()));
  return ArrayRef::borrow(out);
}

// `out` is no option, since no layer sees it.
PyObject* call_op(PyObject* self, PyObject* const* args, size_t flags, PyObject* keywords) {
  return guarded([&] {
    const Primitive* primitive = reinterpret_cast<Primitive*>(self);
    const Args operands(args, PyVectorcall_NARGS(flags));
    Array* out = nullptr;
    if (is_just_out(keywords)) {
      PyObject* given = args[operands.size()];
      if (given != Py_None && !(out = if_array(given))) {
        fail(ErrorType::type, to_text(primitive->name), ": out must be an xtensor array, not ",
             type_name(given));
      }
      keywords = nullptr;
    }
    const Op op = Op(primitive->row);
    if (keywords || std::ssize(operands) != info(op).arity) {
      Bound room;
      bind(primitive, operands, keywords, room);  // which raises the fitting error
    }
    return invoke_op(op, operands, out);
  });
}

}  // namespace

Ref apply_op(Op op, Args operands, Array* out) {
  if (fuse::unresolved_count) [[unlikely]] {
    if (Ref result = fuse::map_selections(op, operands, out)) return result;
    if (out) fuse::resolve(out);
  }
  Map map(op, operands, out);
  if (map.detour() == Map::Detour::none) return map.run();
  if (map.detour() == Map::Detour::mixed_signs) return compare_mixed_signs(op, map, out);
  return apply_to(out, Op::copy, apply_op(op, operands, nullptr).get());
}

Ref invoke_op(Op op, Args operands, Array* out) {
  Primitive* primitive = primitives.elementwise[static_cast<int>(op)];
  return with_name(primitive, [&] {
    const DefaultFloat precision(operands, out);
    if (!may_concern_a_layer(operands) && !(out && root_of(out)->slots))
      return apply_op(op, operands, out);
    return out ? apply_through_layers(primitive, operands, out) : dispatch(primitive, operands);
  });
}

void bind_elementwise(PyObject* module) {
  out_keyword = Ref::steal(PyUnicode_InternFromString("out")).release();
  const Ref ops = Ref::steal(PyModule_New("xtensor._native.ops"));
  for (const Op op : kPublicOps) {
    const int code = static_cast<int>(op);
    Declaration declaration{info(op).name, Family::map, {"a", "b", "c"}};
    declaration.operands.resize(info(op).arity);
    declaration.dtypes = DTypeSet::where([op](DType t) {
      return is_storage_only(t) ? only_moves(op) : computes_in(op, lift(op, t));
    });
    primitives.elementwise[code] = declare(ops, declaration, run, code);
    primitives.elementwise[code]->vectorcall = call_op;
  }
  check(PyModule_AddObjectRef(module, "ops", ops));
}

}  // namespace xt
