"""`cupy` for the simulator: CuPy's own `fft` and `linalg`, over stand-ins for what is compiled.

Their Python sources are read from the installed CuPy, and run with a private table of modules. So
the real package is neither imported nor changed, and none of NVIDIA's libraries is needed.
"""

import builtins
import importlib.util
import math
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np

from simulator import cufft
from simulator.ndarray import elementwise_kernel, empty, matrix_pointers, ndarray, on_device

# In an order in which each needs only the earlier ones.
_SOURCES = [
    *("cupy.fft._fft", "cupy.linalg._util", "cupy.linalg._decomposition"),
    *("cupy.linalg._eigenvalue", "cupy.linalg._norms", "cupy.linalg._solve"),
    *("cupy.cublas", "cupyx.lapack"),
]
_AS_IN_NUMPY = """
    abs arange asarray ascontiguousarray asfortranarray broadcast_to count_nonzero diagonal
    empty_like exp eye identity isfinite log ones prod stack swapaxes take_along_axis tril where
    zeros
""".split()  # noqa: SIM905
_DTYPES = "float32", "float64", "complex64", "complex128", "int32", "uintp"

_on_failure = ContextVar("what cupyx.errstate has for linalg", default="ignore")


@contextmanager
def raising_errors():
    """`cupyx.errstate(linalg="raise")`. A GPU warns of no floating-point error."""
    token = _on_failure.set("raise")
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        _on_failure.reset(token)


def _one_by_one(function, a, *args):
    """For the batched routines of `cupyx.cusolver`. Like them, it gives column-major matrices."""
    results = [function(a[index], *args) for index in np.ndindex(a.shape[:-2])]
    several = isinstance(results[0], tuple)
    stacks = []
    for parts in zip(*results, strict=True) if several else [results]:
        stack = empty((*a.shape[:-2], *parts[0].shape[::-1]), parts[0].dtype)
        stack.reshape(-1, *parts[0].T.shape)[...] = [part.T for part in parts]
        stacks.append(stack.swapaxes(-1, -2) if parts[0].ndim == 2 else stack)
    return tuple(stacks) if several else stacks[0]


def _batched_solvers(linalg):
    def syevj(a, triangle, with_vectors):
        return _one_by_one(linalg.eigh if with_vectors else linalg.eigvalsh, a, triangle)

    def gesvdj(a, full, with_vectors, overwrite):
        found = _one_by_one(linalg.svd, a, full, with_vectors)
        return (*found[:2], found[2].swapaxes(-1, -2).conj()) if with_vectors else found

    return {
        "check_availability": lambda name: True,
        "syevj": syevj,
        "_gesvdj_batched": gesvdj,
        "_gesvd_batched": lambda a, dtype, *options: gesvdj(a, *options),
        "_geqrf_orgqr_batched": lambda a, mode: _one_by_one(linalg.qr, a, mode),
    }


class _Modules(dict):
    """Modules by name. Each is made on first mention, as an attribute of its parent."""

    def __missing__(self, name):
        parent, _, child = name.rpartition(".")
        self[name] = ModuleType(name)
        if parent:
            setattr(self[parent], child, self[name])
        return self[name]

    def define(self, name, **members):
        vars(self[name]).update(members)

    def _import(self, name, globals=None, locals=None, fromlist=(), level=0):
        if not name.startswith("cupy"):
            return builtins.__import__(name, globals, locals, fromlist, level)
        return self[name if fromlist else name.partition(".")[0]]

    def run(self, name, path):
        self.define(name, __builtins__=vars(builtins) | {"__import__": self._import})
        exec(compile(path.read_text(), path, "exec"), vars(self[name]))


def _compiled_parts():
    from simulator.cusolver import cublas, cusolver  # imports SciPy, which is slow

    modules = _Modules()
    modules.define("cupy", **{name: on_device(getattr(np, name)) for name in _AS_IN_NUMPY})
    modules.define("cupy", **{name: getattr(np, name) for name in _DTYPES})
    modules.define("cupy", ndarray=ndarray, empty=empty, asnumpy=np.array)
    modules.define("cupy._util", memoize=lambda: cache)
    modules.define("cupy._core", ndarray=ndarray, _mat_ptrs=matrix_pointers, _accelerator=None)
    modules.define("cupy._core", ElementwiseKernel=elementwise_kernel)
    modules.define("cupy._core", create_reduction_func=lambda *args, **options: None)
    modules.define("cupy._core.internal", prod=math.prod)
    modules.define("cupy._core._dtype", to_cuda_dtype=np.dtype)
    modules.define("cupy.cuda", cublas=cublas, cufft=cufft)
    modules.define("cupy.cuda.device", get_cublas_handle=int, get_cusolver_handle=int)
    modules.define("cupy.cuda.device", Device=lambda: SimpleNamespace(cusolver_handle=0))
    modules.define("cupy.cuda.driver", _is_cuda_python=lambda: False)
    modules.define("cupy.cuda.runtime", is_hip=False)
    modules.define("cupy.cuda.stream", get_current_stream=int)
    modules.define("cupy.fft._cache", get_plan_cache=dict)
    modules.define("cupy.fft.config", devices=None, get_current_callback_manager=lambda: None)
    modules.define("cupy.fft.config", _enable_nd_planning=ContextVar("planning", default=True))
    modules.define("cupy_backends.cuda.api.runtime", is_hip=False)
    modules.define("cupy_backends.cuda.libs", cublas=cublas, cusolver=cusolver)
    modules.define("cupyx", empty_pinned=np.empty)
    modules.define("cupyx._ufunc_config", get_config_linalg=_on_failure.get)
    modules.define("cupyx.cusolver", **_batched_solvers(modules["cupy.linalg"]))
    return modules


def _restore_old_faults(fft):
    """xtensor supports CuPy 14.2, so two faults that 14.3 mended are put back."""
    resized = fft._cook_shape
    fft._cook_shape = lambda a, s, *args, **kw: a if s == a.shape else resized(a, s, *args, **kw)
    fft._align_real_input = lambda a, *args: a


@cache
def _cupy():
    spec = importlib.util.find_spec("cupy")
    if spec is None:
        raise RuntimeError("simulated FFTs and solvers need CuPy's sources: install xtensor[nvrtc]")
    modules, packages = _compiled_parts(), Path(spec.origin).parent.parent
    for name in _SOURCES:
        modules.run(name, packages / f"{name.replace('.', '/')}.py")
        package, _, module = name.rpartition(".")
        if module.startswith("_"):
            members = vars(modules[name]).items()
            own = {key: f for key, f in members if getattr(f, "__module__", None) == name}
            modules.define(package, **{key: f for key, f in own.items() if key[0] != "_"})
    _restore_old_faults(modules["cupy.fft._fft"])
    return modules["cupy"]


def __getattr__(name):
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_cupy(), name)
