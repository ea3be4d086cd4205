// Lets a back end be written in Python, and still be quick to call.
//
// Its methods are named as those of Backend. Those of kernels plan, as python_plans.h describes.
#include "_core/device.h"
#include "_core/python_groups.h"

namespace xt {
namespace {

Ref address(const char* data) { return Ref::steal(PyLong_FromVoidPtr(const_cast<char*>(data))); }

class PythonBackend final : public Backend {
 public:
  explicit PythonBackend(PyObject* methods)
      : planner_(methods),
        groups_(planner_),
        allocate_(attribute("allocate")),
        has_matmul_(attribute("has_matmul")),
        has_fused_(attribute("has_fused")),
        fuses_(attribute("fuses")) {}

  // The method returns (address, owner), and the memory lives as long as the owner.
  Block allocate(int64_t nbytes) override {
    Ref result = python::is_flushing(this) ? groups_.allocate(nbytes)
                                           : call_with(allocate_, to_python(nbytes));
    char* data = python::address_of(result);
    return {data, nbytes, result.release()};
  }
  void release(const Block& block) noexcept override { Py_DECREF(object(block.handle)); }

  void upload(char* to, const char* from, int64_t nbytes) override {
    call_with(attribute("upload"), address(to), address(from), to_python(nbytes));
  }
  void download(char* to, const char* from, int64_t nbytes) override {
    call_with(attribute("download"), address(to), address(from), to_python(nbytes));
  }
  void copy_from_peer(char* to, const char* from, int peer, int64_t nbytes) override {
    call_with(attribute("copy_from_peer"), address(to), address(from), to_python(int64_t{peer}),
              to_python(nbytes));
  }
  bool has_matmul(DType dtype) override {
    return call_with(has_matmul_, to_python(dtype)) == Py_True;
  }
  bool has_sort(const Tensor&) override { return call_with(attribute("has_sort")) == Py_True; }
  bool has_fused(const char* name, DType dtype) override {
    return call_with(has_fused_, to_python(name), to_python(dtype)) == Py_True;
  }

  void map(Op op, DType dtype, const Tensor& out, const Tensor* const* in) override {
    planner_.map(op, dtype, out, in)();
  }
  void reduce(Reduction op, DType dtype, const Tensor& out, const Tensor& x, Axes axes,
              double divisor) override {
    planner_.reduce("reduce", op, dtype, out, x, axes, divisor)();
  }
  void scan(Reduction op, const Tensor& out, const Tensor& x) override {
    run("scan", info(op).name, working_dtype(op, out.dtype), &out, &x);
  }
  void argsort(const Tensor& out, const Tensor& x, bool descending) override {
    run("argsort", &out, &x, descending);
  }
  void sort(const Tensor& out, const Tensor& x, bool descending) override {
    run("sort", &out, &x, descending);
  }
  void top_k(const Tensor& out, const Tensor& x, bool largest) override {
    run("top_k", &out, &x, largest);
  }
  void search(const Tensor& out, const Tensor& sorted, const Tensor& values, bool right) override {
    run("search", &out, &sorted, &values, right);
  }
  void gather(const Tensor& out, const Tensor& x, std::span<const Index> indices,
              bool trusted) override {
    run("gather", &out, &x, indices, trusted);
  }
  void scatter(const Tensor& x, std::span<const Index> indices, const Tensor& values) override {
    run("scatter", &x, indices, &values);
  }
  void accumulate(Reduction op, const Tensor& x, std::span<const Index> indices,
                  const Tensor& values, bool trusted) override {
    run("accumulate", info(op).name, &x, indices, &values, trusted);
  }
  void random_bits(const Tensor& out, uint64_t key, uint64_t stream, uint64_t first) override {
    run("random_bits", &out, key, stream, first);
  }
  int64_t count(const Tensor& mask) override { return to_integer(run("count", &mask)); }
  void compact(const Tensor& out, const Tensor* x, const Tensor& mask) override {
    run("compact", &out, x, &mask);
  }
  void matmul(const Tensor& out, const Tensor& a, const Tensor& b) override {
    run("matmul", &out, &a, &b);
  }
  void fused(const char* name, const FusedCall& call) override {
    call.flag = run("fused", name, call) == Py_True;
  }

  bool fuses() override { return call_with(fuses_) == Py_True; }
  std::shared_ptr<GroupKernel> plan_group(const Group& group) override {
    return groups_.plan(group);
  }
  void run_groups(std::span<const GroupCall> calls, size_t& done) override {
    while (done < calls.size()) groups_.run(calls[done], done);
  }

 private:
  Ref attribute(const char* name) { return planner_.attribute(name); }
  Ref run(const char* method, const auto&... values) { return planner_.find(method, values...)(); }

  python::Planner planner_;
  python::Groups groups_;
  Ref allocate_, has_matmul_, has_fused_, fuses_;
};

}  // namespace

Backend* make_python_backend(PyObject* methods) { return new PythonBackend(methods); }

}  // namespace xt
