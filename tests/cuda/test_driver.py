"""The real driver module, with each call into CuPy checked against CuPy's own signatures.

No call is carried out, so this needs no GPU and shows nothing about what the calls do.
"""

import inspect
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from library_calls import LIBRARY_CALLS
from simulator import driver as simulated

from xtensor._cuda.tensor import Matrices

FLOAT32 = np.dtype("float32")
ADDRESS = 2**47
C_RANGES = {"int": (-(2**31), 2**31), "size_t": (0, 2**64), "intptr_t": (-(2**63), 2**63)}


def signature_of(function):
    """Python's view of a function, or else what Cython wrote in its docstring, and the C types."""
    embedded = re.match(r"[\w.]+\((.*?)\)(?: ->.*)?$", (function.__doc__ or "").partition("\n")[0])
    if not embedded:
        return inspect.signature(function), {}
    parameters, types = [], {}
    for text in filter(None, embedded[1].split(", ")):
        *c_type, name = text.partition("=")[0].partition(":")[0].split()
        parameters.append(f"{name}=None" if "=" in text else name)
        types[name] = " ".join(c_type)
    return inspect.signature(eval(f"lambda {', '.join(parameters)}: 0")), types


class Checked:
    """Stands for a module, class, instance or function of CuPy, and has only what that has."""

    def __init__(self, real, results, log, bound=False):
        self._real, self._results, self._log, self._bound = real, results, log, bound

    def __getattr__(self, name):
        real = getattr(self._real, name, None)
        if name in ("ptr", "cublas_handle") and (real or name in self._real.__doc__):
            return ADDRESS
        assert real is not None, f"{self._real} has no {name}"
        return real if type(real) is int else Checked(real, self._results, self._log, self._bound)

    def __call__(self, *args, **options):
        real = self._real
        if self._bound and inspect.isclass(real):
            real = real.__call__
        signature, types = signature_of(real)
        this = [None] * ("self" in signature.parameters)
        given = signature.bind(*this, *args, **options).arguments
        for name, value in given.items():
            if types.get(name) in C_RANGES:
                low, high = C_RANGES[types[name]]
                assert isinstance(value, int) and low <= value < high, (real, name, value)
        self._log.append((real.__name__, given))
        result = self._results.get(real.__name__, real if inspect.isclass(real) else None)
        return (
            Checked(result, self._results, self._log, True) if inspect.isclass(result) else result
        )

    def __enter__(self):
        assert hasattr(self._real, "__enter__")
        return self

    def __exit__(self, *error):
        pass


@pytest.fixture
def checked(real_driver, monkeypatch):
    import cupy
    import cupy_backends.cuda.libs
    from cupy_backends.cuda.libs import cublas

    log = []
    results = {
        "getDeviceCount": 1,
        "runtimeGetVersion": 13000,
        "getDeviceProperties": {"name": b"", "totalGlobalMem": 1, "major": 9, "minor": 0}
        | {"multiProcessorCount": 1},
        "memGetInfo": (1, 2),
        "getDevice": 0,
        "ctxGetCurrent": ADDRESS,
        "getMathMode": 0,
        "pointerGetAttributes": cupy.cuda.runtime.PointerAttributes(0, 0, 0, 1),
        "alloc": cupy.cuda.MemoryPointer,
        "get_default_memory_pool": cupy.cuda.MemoryPool,
        "get_current_stream": cupy.cuda.Stream,
        "get_function": cupy.cuda.Function,
    }
    monkeypatch.setattr(real_driver, "cupy", Checked(cupy, results, log))
    monkeypatch.setattr(real_driver, "driver", Checked(cupy.cuda.driver, results, log))
    monkeypatch.setattr(real_driver, "runtime", Checked(cupy.cuda.runtime, results, log))
    monkeypatch.setattr(cupy_backends.cuda.libs, "cublas", Checked(cublas, results, log), False)
    return SimpleNamespace(driver=real_driver, log=log, results=results, cupy=cupy, cublas=cublas)


def functions_of(module):
    found = inspect.getmembers(module, inspect.isfunction)
    return {name: f for name, f in found if f.__module__ == module.__name__ and name[0] != "_"}


ARGUMENTS = {
    "device_count": (),
    "runtime_version": (),
    "properties": (0,),
    "allocate": (0, 2**40),
    "memory_stats": (0,),
    "empty_cache": (0,),
    "device_of": (ADDRESS,),
    "current_stream": (0,),
    "order_streams": (0, ADDRESS, 1, 2),
    "synchronize": (0,),
    "upload": (0, ADDRESS, ADDRESS, 2**40),
    "download": (0, ADDRESS, ADDRESS, 2**40),
    "copy_peer": (0, ADDRESS, 1, ADDRESS, 2**40),
    "clear": (0, ADDRESS, 2**40),
    "load_kernel": (0, b"cubin", "xtensor_Map_add"),
    "is_capturing": (ADDRESS,),
    "run_on": (1, lambda words, stream: None, b""),
    "calling_library": (0,),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_calls_fit_cupys_signatures(name, checked):
    result = getattr(checked.driver, name)(*ARGUMENTS[name])
    if name == "calling_library":
        with result:
            assert sys.modules["cupyx"].geterr()["linalg"] == "raise"
    assert checked.log


def test_every_function_is_checked_and_simulated(real_driver):
    real = functions_of(real_driver)
    elsewhere = {"compiler_version", "compile_kernel", "launcher", "gemm", "wrap", "unwrap"}
    elsewhere |= {"mailbox", "collect_mail", "stream_if_current", "on_default_stream"}
    assert set(real) == set(ARGUMENTS) | elsewhere
    parameters = {name: list(inspect.signature(f).parameters) for name, f in real.items()}
    assert parameters == {
        n: list(inspect.signature(f).parameters) for n, f in functions_of(simulated).items()
    }


def test_a_launch(checked):
    kernel = SimpleNamespace(ptr=ADDRESS)
    checked.driver.launcher(kernel, 7, 256)(2, ADDRESS + 8, 0)
    ((name, given),) = checked.log
    assert name == "launchKernel"
    assert list(given.values()) == [ADDRESS, 7, 1, 1, 256, 1, 1, 0, 2, ADDRESS + 8, 0]
    assert list(given)[-3:] == ["stream", "kernel_params", "extra"]


def test_no_device_is_switched_to_that_is_current(checked):
    stream = checked.driver.stream_if_current(0)
    checked.log.clear()
    assert stream() == ADDRESS
    checked.driver.allocate(0, 8), checked.driver.synchronize(0)
    assert not {"Device", "setDevice"} & {name for name, _ in checked.log}
    checked.results["ctxGetCurrent"] = 0
    assert stream() is None


def test_the_current_stream_comes_back_after_the_default_one(checked):
    with pytest.raises(KeyboardInterrupt), checked.driver.on_default_stream(0):
        assert [name for name, _ in checked.log] == ["Device", "get_current_stream", "use"]
        raise KeyboardInterrupt
    assert checked.log[3][0] == "use" and checked.cupy.cuda.Stream.null.ptr == 0


def test_the_mailbox_is_zero_even_after_an_interrupted_call(checked):
    words = np.full(128, 7)
    checked.results["alloc_pinned_memory"] = SimpleNamespace(ptr=words.ctypes.data)
    for _ in range(2):
        assert checked.driver.mailbox()[0] == words.ctypes.data and not words.any()
        words[:2] = 1, 5
    assert checked.driver.collect_mail(0, 2) == [1, 5] and not words.any()
    assert checked.log[-1][0] == "streamSynchronize"


@pytest.mark.parametrize(
    ("dtype", "code", "compute"),
    [
        ("float16", "R_16F", "32F"),
        ("bfloat16", "R_16BF", "32F"),
        ("float32", "R_32F", "32F"),
        ("float64", "R_64F", "64F"),
        ("complex64", "C_32F", "32F"),
        ("complex128", "C_64F", "64F"),
    ],
)
def test_gemm(checked, dtype, code, compute):
    layouts = (True, 6, 60), (False, 7, 70), (False, 3, 12)
    a, b, c = (Matrices(np.dtype(dtype), *layout) for layout in layouts)
    checked.driver.gemm(0, (2, 3, 4, 5), a, b, c, False)(16, 32, 48, False)
    (given,) = [given for name, given in checked.log if name == "gemmStridedBatchedEx"]
    code = getattr(checked.cupy.cuda.runtime, f"CUDA_{code}")
    expected = {
        **{"transa": checked.cublas.CUBLAS_OP_T, "transb": checked.cublas.CUBLAS_OP_N},
        **{"batchCount": 2, "m": 3, "n": 4, "k": 5, "Atype": code, "Btype": code, "Ctype": code},
        **{"A": 16, "lda": 6, "strideA": 60, "B": 32, "ldb": 7, "strideB": 70},
        **{"C": 48, "ldc": 3, "strideC": 12},
        "computeType": getattr(checked.cublas, f"CUBLAS_COMPUTE_{compute}"),
    }
    assert {name: given[name] for name in expected} == expected
    modes = [given["mode"] for name, given in checked.log if name == "setMathMode"]
    assert modes == ([16, 0] if a.dtype.itemsize == 2 else [])


def test_cupy_itself_wraps_foreign_memory(real_driver):
    array = real_driver.wrap(0, ADDRESS, (2, 3), (-12, 4), FLOAT32, None)
    address, same = real_driver.unwrap(0, array)
    assert (address, same.shape, same.strides, same.dtype) == (ADDRESS, (2, 3), (-12, 4), FLOAT32)
    assert array.base is not None and array.data.mem.size == 24
    assert real_driver.wrap(0, 0, (0, 3), (12, 4), FLOAT32, None).size == 0


def test_library_calls_fit_cupys_signatures(real_driver):
    cupy = real_driver.library
    assert {"fft.rfftn", "linalg.eigh"} < set(LIBRARY_CALLS)
    for name, keywords in LIBRARY_CALLS.items():
        function = getattr(getattr(cupy, name.split(".")[0]), name.split(".")[1])
        signature_of(function)[0].bind_partial(None, **dict.fromkeys(keywords))
    assert cupy.linalg.LinAlgError is np.linalg.LinAlgError
