#include "_core/numpy/handover.h"

#include <numeric>

#include "_core/binding.h"
#include "_core/numpy/conversion.h"
#include "_core/numpy/hooks.h"

namespace xt {
namespace {

constexpr int kLibraryDepth = 4;
constexpr Py_ssize_t kShort = 64;

PyObject* numpy_asarray;

// With the dicts of `collections`, but no class that is written in Python.
bool is_container(PyObject* value) {
  return is_sequence(value) ||
         (PyDict_Check(value) && Py_TYPE(value)->tp_flags & Py_TPFLAGS_IMMUTABLETYPE);
}

// A library may be called in a loop with one long container, which must not be searched each time.
// So of such a one only the first items are looked at, and of a sequence also the last.
bool may_hold_arrays(PyObject* value, int depth) {
  if (!is_container(value) || depth == kLibraryDepth) return if_array(value);
  const auto holds = [=](PyObject* item) { return may_hold_arrays(item, depth + 1); };
  const Py_ssize_t size = PyObject_Length(value), count = size > kShort ? 2 : size;
  if (is_sequence(value)) {
    return std::ranges::any_of(items_in(value).first(count), holds) ||
           (count < size && holds(items_in(value).back()));
  }
  PyObject* item;
  for (Py_ssize_t i = 0, at = 0; i < count && PyDict_Next(value, &at, nullptr, &item); ++i) {
    if (holds(item)) return true;
  }
  return false;
}

// Calls `visit(key, item)` on a snapshot, since that can run any code.
void for_each_item(PyObject* container, const auto& visit) {
  const bool is_dict = PyDict_Check(container);
  const Ref keys = is_dict ? Ref::steal(PyDict_Keys(container)) : Ref();
  const Ref items = Ref::steal(is_dict ? PyDict_Values(container) : PySequence_Tuple(container));
  for (int64_t i = 0; PyObject* item : items_in(items)) {
    visit([&] { return is_dict ? to_python(items_in(keys)[i]) : to_python(i); }, item);
    ++i;
  }
}

Ref for_numpy(PyObject* value) { return Handover(Handover::To::numpy).give(value); }

Ref call_in_numpy(PyObject* function, PyObject* args, PyObject* options) {
  if (!PyTuple_CheckExact(args) || !PyDict_CheckExact(options)) {
    fail(ErrorType::type, "needs a tuple and a dict");
  }
  Handover handover(Handover::To::numpy);
  const Ref views = handover.give(args), named = handover.give(options);
  return handover.take(Ref::steal(PyObject_Call(function, views, named)), 0);
}

}  // namespace

Ref Handover::remembered(Ref stand_in, PyObject* original) {
  originals_.try_emplace(stand_in, Ref::borrow(stand_in), Ref::borrow(original));
  return stand_in;
}

Ref Handover::converted(PyObject* value, int depth) {
  if (const Array* x = if_array(value)) {
    const bool is_plain = x->device() == &host && !root_of(x)->slots;
    if (!is_plain && to_ == To::library) return Ref::borrow(value);
    Ref view = call_with(numpy_asarray, value);
    return x->scalar ? Ref::steal(PyObject_GetItem(view, make_tuple()))
                     : remembered(std::move(view), value);
  }
  if (to_ == To::numpy && Py_IS_TYPE(value, numpy.ndarray))
    return remembered(Ref::borrow(value), value);
  if (value == numpy_hooks.ndarray) return Ref::borrow(object(numpy.ndarray));
  const bool is_searched = is_container(value) &&
                           (to_ == To::library ? may_hold_arrays(value, depth) : depth < kMaxDims);
  if (!is_searched || (depth > 3 && !searched_.insert(value).second)) return Ref::borrow(value);
  return converted_container(value, depth);
}

Ref Handover::converted_container(PyObject* container, int depth) {
  const bool in_place = to_ == To::library && !PyTuple_Check(container);
  Ref result;
  for_each_item(container, [&](const auto& key, PyObject* item) {
    const Ref stand_in = converted(item, depth + 1);
    if (stand_in == item) return;
    if (!result && in_place) result = Ref::borrow(container);
    if (!result)
      result =
          Ref::steal(PyDict_Check(container) ? PyDict_Copy(container) : PySequence_List(container));
    check(PyObject_SetItem(result, key(), stand_in));
  });
  if (!result) return Ref::borrow(container);
  searched_.erase(container);
  if (in_place) changed_.emplace_back(Ref::borrow(container), 0);
  if (!PyTuple_Check(container)) return result;
  return remembered(Ref::steal(PySequence_Tuple(result)), container);
}

void Handover::count_references() {
  for (auto& [container, count] : changed_) count = Py_REFCNT(container.get());
}

void Handover::restore() {
  for (const auto& [container, count] : changed_) {
    if (Py_REFCNT(container.get()) > count) continue;
    for_each_item(container, [&, owner = container.get()](const auto& key, PyObject* item) {
      const auto found = originals_.find(item);
      if (found != originals_.end()) check(PyObject_SetItem(owner, key(), found->second.second));
    });
  }
}

Ref Handover::take(Ref result, int64_t least) const {
  PyObject* value = result;
  if (Py_IS_TYPE(value, numpy.ndarray)) {
    if (const auto found = originals_.find(value); found != originals_.end()) {
      return Ref::borrow(found->second.second);
    }
    if (to_ == To::library && Py_REFCNT(value) > 1) return result;
    const NDArray& array = fields_of(value);
    if (std::accumulate(array.shape, array.shape + array.ndim, int64_t{1}, std::multiplies()) <
        least)
      return result;
    return plain_ndarray_dtype(value) ? Ref(to_array(value)) : std::move(result);
  }
  if (!(PyTuple_Check(value) || PyList_CheckExact(value)) || Py_REFCNT(value) > 1) return result;
  if (Py_EnterRecursiveCall(" in a result of NumPy")) throw PythonError();
  struct Leave {
    ~Leave() { Py_LeaveRecursiveCall(); }
  } const leave;
  // Nobody else can see this container, so even a tuple may change.
  for (Py_ssize_t i = 0; i < std::ssize(items_in(value)); ++i) {
    PyObject*& place = PySequence_Fast_ITEMS(value)[i];
    Ref item = Ref::steal(std::exchange(place, Py_NewRef(Py_None)));
    Py_SETREF(place, take(std::move(item), least).release());
  }
  return result;
}

void bind_handover(PyObject* module) {
  numpy_asarray = import_from("numpy", "asarray").release();
  define_function<for_numpy>(module, "for_numpy");
  define_function<call_in_numpy>(module, "call_in_numpy");
}

}  // namespace xt
