// Handing a call's Arrays to NumPy or to another library as NumPy's views, and taking its result.
#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "_core/array.h"

namespace xt {

class Handover {
 public:
  enum class To {
    // Containers are copied, and an Array that NumPy cannot read raises.
    numpy,
    // It may keep or change a list or a dict, so those are converted in place. An Array with layers
    // or on another device stays.
    library,
  };
  explicit Handover(To to) : to_(to) {}

  // `value` with NumPy's views and scalars for its Arrays, also within lists, tuples and dicts.
  Ref give(PyObject* value) { return converted(value, 0); }

  // Just before a call and after it. The second puts the Arrays back into the containers that the
  // library has not kept.
  void count_references();
  void restore();

  // A result with Arrays for the views that were given, and for plain arrays of at least `least`
  // numbers, also within new lists and tuples. These go to the default device. Of a library only
  // arrays that nobody else holds are taken.
  Ref take(Ref result, int64_t least) const;

 private:
  Ref converted(PyObject* value, int depth);
  Ref converted_container(PyObject* container, int depth);
  Ref remembered(Ref stand_in, PyObject* original);

  To to_;
  // By what was given, that and the program's own object.
  std::unordered_map<PyObject*, std::pair<Ref, Ref>> originals_;
  std::vector<std::pair<Ref, Py_ssize_t>> changed_;  // containers, and their counts of references
  // Deep containers that are being searched, or hold no Array. A list may contain itself.
  std::set<PyObject*> searched_;
};

// For a value that a library keeps.
inline Ref for_library(PyObject* value) { return Handover(Handover::To::library).give(value); }

}  // namespace xt
