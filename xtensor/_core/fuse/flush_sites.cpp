#include "_core/fuse/flush_sites.h"

#include <map>

#include "_core/values.h"

namespace xt::fuse {
namespace {

// Code that is made at run time could otherwise fill the memory.
constexpr size_t kMostSites = 4096;

struct Site {
  Ref code;
  int64_t count = 0;
};

// By code object and instruction, since finding the line takes a search.
using Sites = std::map<std::pair<PyCodeObject*, int>, Site>;
auto& sites = *new Sites;  // never destroyed, as that would drop references after Python has ended
PyObject* package_folder;

}  // namespace

void count_flush_site() {
  Owned<PyFrameObject> frame;
  for (PyFrameObject* next = PyEval_GetFrame(); next;) {
    frame = Owned<PyFrameObject>::borrow(next);
    auto code = Owned<PyCodeObject>::steal(object(PyFrame_GetCode(frame)));
    if (check(PyUnicode_Tailmatch(code->co_filename, package_folder, 0, PY_SSIZE_T_MAX, -1))) {
      next = PyFrame_GetBack(frame);
      Py_XDECREF(next);  // the frame is running, so the interpreter holds it
      continue;
    }
    const std::pair key{code.get(), PyFrame_GetLasti(frame)};
    if (sites.size() == kMostSites && !sites.contains(key)) return;
    if (Site& site = sites[key]; site.count++ == 0) site.code = std::move(code);
    return;
  }
}

Ref flush_sites() {
  // A copy, since making the list can start the collector, which runs any code.
  std::vector<std::tuple<Ref, int, int64_t>> found;
  for (const auto& [key, site] : sites) {
    found.emplace_back(Ref::borrow(key.first->co_filename), PyCode_Addr2Line(key.first, key.second),
                       site.count);
  }
  Ref listed = Ref::steal(PyList_New(0));
  for (const auto& [file, line, count] : found) {
    check(PyList_Append(listed, make_tuple(file.get(), int64_t{line}, count)));
  }
  return listed;
}

void forget_flush_sites() { Sites().swap(sites); }

void set_package_folder(PyObject* folder) { package_folder = Py_NewRef(folder); }

}  // namespace xt::fuse
