#include "_core/fuse/selection.h"

#include <map>

#include "_core/copy.h"
#include "_core/elementwise.h"
#include "_core/fuse/defer.h"
#include "_core/fuse/shared_inputs.h"
#include "_core/gather.h"
#include "_core/operand.h"

namespace xt::fuse {
namespace {

// A `where` computes every element, chosen or not, so the formula must be cheap. In additions.
constexpr int kMostWeight = 64;
constexpr size_t kMostUnresolved = 32;
// A mask that is at hand and chooses less than this share of the elements is left to a scatter.
constexpr int64_t kSparse = 64;

// An array that formulas read. Before it is written, they are resolved or it is replaced by a copy.
using Input = std::shared_ptr<ArrayRef>;

// A Python or NumPy scalar, an input, or an op on other formulas whose result is cast to `dtype`.
struct Formula {
  using Pointer = std::shared_ptr<const Formula>;

  DType dtype;
  Ref scalar;
  Input input;  // with the mask's shape, or with no axis
  Op op;
  std::vector<Pointer> operands;
  int weight;
  DType default_float;  // under which the op was called

  void for_each_input(const auto& visit) const {
    if (input) visit(*input);
    for (const Pointer& operand : operands) operand->for_each_input(visit);
  }
};

struct Recipe {
  Input mask;
  Formula::Pointer formula;

  void for_each_input(const auto& visit) const {
    visit(*mask);
    formula->for_each_input(visit);
  }
};

// An Array strikes itself off as it dies. Never destroyed, as it may outlive static destructors.
auto& unresolved = *new std::map<Array*, Recipe>;

bool is_unresolved(PyObject* x) { return if_array(x) && if_array(x)->is_unresolved; }

bool is_same(const Array* a, const Array* b) {
  return a->storage == b->storage && a->tensor.shape == b->tensor.shape &&
         same_elements(a->tensor, b->tensor);
}

// An alias, since the array itself may be given other contents.
Input input_of(Array* x) { return std::make_shared<ArrayRef>(new_alias(x)); }

bool may_wait(Array* x) { return !x->is_unresolved && !stays_exposed(x->storage); }

bool is_mask_for(Array* x, Array* mask) {
  return may_wait(x) && may_wait(mask) && mask->tensor.dtype == DType::boolean &&
         x->tensor.ndim() && mask->tensor.shape == x->tensor.shape && mask->device() == x->device();
}

void note(Array* x, Recipe recipe) {
  std::swap(unresolved[x], recipe);
  x->is_unresolved = true;
  unresolved_count = unresolved.size();
}

Ref apply(Op op, const std::vector<Ref>& operands, Array* out) {
  SmallVector<PyObject*, kMaxArity> listed;
  for (const Ref& x : operands) listed.push_back(x);
  return apply_op(op, Args(listed.begin(), listed.size()), out);
}

// The values of formulas: at the elements that a mask chooses, or with none at all of them.
class Evaluation {
 public:
  explicit Evaluation(Array* mask) : mask_(mask) {}

  Ref of(const Formula& formula) {
    Ref& known = known_[&formula];
    if (!known) known = compute(formula);
    return Ref::borrow(known);
  }

 private:
  Ref compute(const Formula& formula) {
    if (formula.scalar) return Ref::borrow(formula.scalar);
    if (formula.input) {
      ArrayRef x = ArrayRef::borrow(*formula.input);
      return mask_ && x->tensor.ndim() ? compress_by(x, mask_) : Ref(std::move(x));
    }
    std::vector<Ref> operands;
    for (const Formula::Pointer& operand : formula.operands) operands.push_back(of(*operand));
    const DefaultFloat precision(formula.default_float);
    ArrayRef result = to_array(apply(formula.op, operands, nullptr));
    return result->tensor.dtype == formula.dtype ? std::move(result)
                                                 : lazy_copy(result, formula.dtype, nullptr);
  }

  Array* mask_;
  std::map<const Formula*, Ref> known_;
};

// Null if an operand is no scalar and was not chosen by this mask.
Formula::Pointer formula_for(PyObject* operand, const Array* mask) {
  Array* x = if_array(operand);
  if (!x)
    return is_number(operand) ? std::make_shared<Formula>(Formula{{}, Ref::borrow(operand)})
                              : nullptr;
  if (x->is_unresolved) {
    const Recipe& recipe = unresolved.at(x);
    return is_same(*recipe.mask, mask) ? recipe.formula : nullptr;
  }
  if (x->tensor.ndim() || x->device() != mask->device() || !may_wait(x)) return nullptr;
  return std::make_shared<Formula>(Formula{x->tensor.dtype, {}, input_of(x)});
}

ArrayRef empty_like(const Array* x) { return new_array({0}, x->tensor.dtype, x->device()); }

bool is_sparse(Array* mask) {
  if (mask->storage->writer || mask->device() != &host || !mask->tensor.is_contiguous())
    return false;
  constexpr int64_t kSamples = 16;
  const int64_t step = mask->tensor.size() / kSamples, length = std::min<int64_t>(step, 1024);
  int64_t set = 0;
  for (int64_t k = 0; k < kSamples && length; ++k) {
    set += host.backend->count({{{length}, {1}}, mask->tensor.data + k * step});
  }
  return set * kSparse < kSamples * length;
}

}  // namespace

Ref select(Array* x, Array* mask) {
  if (unresolved.size() >= kMostUnresolved || !is_mask_for(x, mask) || is_sparse(mask)) return {};
  const Source inputs[] = {{x, &x->tensor}, {mask, &mask->tensor}};
  if (!should_defer(x->device(), x->tensor.shape, x->tensor.dtype, nullptr, inputs)) return {};
  ArrayRef result = empty_like(x);
  note(result,
       {input_of(mask), std::make_shared<Formula>(Formula{x->tensor.dtype, {}, input_of(x)})});
  return result;
}

Ref map_selections(Op op, Args operands, Array* out) {
  const auto first = std::ranges::find_if(operands, is_unresolved);
  if (first == operands.end() || unresolved.size() >= kMostUnresolved) return {};
  const Input mask = unresolved.at(if_array(*first)).mask;
  if (out && (!out->is_unresolved || !formula_for(object(out), *mask))) return {};

  Formula formula{.op = op, .weight = weight_of(op)};
  formula.default_float = is_double(out) ? DType::float64 : default_float();
  std::vector<Ref> stand_ins;
  for (PyObject* operand : operands) {
    formula.operands.push_back(formula_for(operand, *mask));
    if (!formula.operands.back()) return {};
    formula.weight += formula.operands.back()->weight;
    stand_ins.push_back(is_unresolved(operand) ? Ref(empty_like(if_array(operand)))
                                               : Ref::borrow(operand));
  }
  if (formula.weight > kMostWeight) return {};
  // On no elements, the op gives its dtype and raises its errors. Only integer powers need values.
  ArrayRef result = to_array(apply(op, stand_ins, out ? empty_like(out).get() : nullptr));
  formula.dtype = result->tensor.dtype;
  if (op == Op::pow && !is_floating(formula.dtype)) return {};
  // Other code may have run meanwhile.
  if (!is_unresolved(*first) || (out && !out->is_unresolved)) return {};
  if (out) result = ArrayRef::borrow(out);
  note(result, {mask, std::make_shared<Formula>(std::move(formula))});
  return result;
}

bool assign_through_mask(Array* x, Array* mask, PyObject* value) {
  const DType dtype = x->tensor.dtype;
  // A `where` on half types would not keep the bits of a NaN.
  if (x->readonly || is_half(dtype) || is_storage_only(dtype) || !is_mask_for(x, mask))
    return false;
  const Formula::Pointer formula = formula_for(value, mask);
  const Source condition{mask, &mask->tensor};
  if (!formula || (!is_unresolved(value) && is_sparse(mask)) ||
      !should_defer(x->device(), x->tensor.shape, dtype, x, {&condition, 1})) {
    return false;
  }
  Operand chosen(if_array(value) ? Py_False : value);
  try {
    if_array(value) ? require_castable(formula->dtype, dtype) : void(chosen.tensor(dtype));
  } catch (const Error&) {
    return false;  // the usual way raises it in the usual words
  }
  if (if_array(value)) {
    const ArrayRef values = to_array(Evaluation(nullptr).of(*formula));
    chosen.set(values->tensor.dtype == dtype ? object(values.get())
                                             : Ref(lazy_copy(values, dtype, nullptr)).get());
  }
  const Tensor& items = chosen.tensor(dtype);

  // What still reads `x` is usually the value, which is about to die, and its copy with it.
  std::vector<Recipe> held;
  for (const auto& [array, recipe] : unresolved) held.push_back(recipe);
  for (const Recipe& recipe : held) {
    recipe.for_each_input([&](ArrayRef& input) {
      if (input->storage == x->storage)
        input = lazy_copy(ArrayRef::borrow(input), input->tensor.dtype, nullptr);
    });
  }
  announce_deferred_write(x);
  // This also writes the elements that are not chosen, which another thread may be writing now.
  KernelScope::wait_for_all();
  // Bools go as bytes, since a `where` would turn any other than 0 into 1.
  const DType moved = dtype == DType::boolean ? DType::uint8 : dtype;
  const Tensor target{x->tensor, x->tensor.data, moved},
      source{items, items.data, moved, items.immediate};
  const Source inputs[] = {condition, {chosen.array(), &source}, {x, &target}};
  defer_map(Op::where, moved, {x, &target}, inputs);
  return true;
}

// All the arrays of one mask together, so that each part of their formulas is computed once.
void resolve_selection(Array* x) {
  const ArrayRef mask = ArrayRef::borrow(*unresolved.at(x).mask);
  std::vector<std::pair<ArrayRef, Formula::Pointer>> chosen;
  for (const auto& [array, recipe] : unresolved) {
    if (is_same(*recipe.mask, mask)) chosen.emplace_back(ArrayRef::borrow(array), recipe.formula);
  }
  Evaluation evaluation(mask);
  std::vector<ArrayRef> results;
  for (const auto& [array, formula] : chosen) results.push_back(to_array(evaluation.of(*formula)));
  for (size_t k = 0; k < chosen.size(); ++k) {
    Array* array = chosen[k].first;
    // Another thread may have been quicker.
    if (!array->is_unresolved || unresolved.at(array).formula != chosen[k].second) continue;
    take_contents(array, results[k]);
    forget_selection(array);
  }
}

void forget_selection(Array* x) {
  x->is_unresolved = false;
  const auto dying = unresolved.extract(x);  // whose release can run any code
  unresolved_count = unresolved.size();
}

void resolve_readers(const Storage* storage) {
  for (auto next = unresolved.begin(); next != unresolved.end();) {
    bool reads = !storage;
    next->second.for_each_input([&](const ArrayRef& input) { reads |= input->storage == storage; });
    if (reads) resolve_selection(ArrayRef::borrow(next->first));
    next = reads ? unresolved.begin() : std::next(next);
  }
}

}  // namespace xt::fuse
