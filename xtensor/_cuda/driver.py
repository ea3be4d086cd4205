"""Every call into CuPy, NVRTC and cuBLAS. Tests replace this module with a host simulator.

Work goes to CuPy's current stream on the device whose `index` is given.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np
from cuda.bindings import nvrtc
from cupy.cuda import runtime

from xtensor._cuda.tensor import byte_bounds

# The array library that factorises, transforms and sorts.
library = cupy

_PER_THREAD = int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0"))
_DEFAULT_STREAM = runtime.streamPerThread if _PER_THREAD else runtime.streamLegacy
_UNREGISTERED_MEMORY = 0
# cudaDataType, by the name of the dtype.
_BLAS_TYPES = {
    "float32": 0,
    "float64": 1,
    "float16": 2,
    "complex64": 4,
    "complex128": 5,
    "bfloat16": 14,
}
_FULL_PRECISION_REDUCTIONS = 16  # CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION


def device_count() -> int:
    return int(runtime.getDeviceCount())


def runtime_version() -> int:
    return int(runtime.runtimeGetVersion())


def properties(index: int) -> tuple[str, int, tuple[int, int], int]:
    """The name, bytes of memory, compute capability and number of multiprocessors."""
    found = runtime.getDeviceProperties(index)
    capability = found["major"], found["minor"]
    return found["name"].decode(), found["totalGlobalMem"], capability, found["multiProcessorCount"]


def allocate(index: int, nbytes: int) -> tuple[int, object]:
    """An address, and the object that keeps it. CuPy empties its pool before a MemoryError."""
    with cupy.cuda.Device(index):
        memory = cupy.cuda.alloc(nbytes)
    return memory.ptr, memory


def memory_stats(index: int) -> tuple[int, int, int, int]:
    """Bytes that the pool has handed out, that it holds in all, that are free, and in total."""
    pool = cupy.get_default_memory_pool()
    with cupy.cuda.Device(index):
        free, total = runtime.memGetInfo()
        return pool.used_bytes(), pool.total_bytes(), free, total


def empty_cache(index: int) -> None:
    with cupy.cuda.Device(index):
        cupy.get_default_memory_pool().free_all_blocks()


def device_of(address: int) -> int | None:
    """The device that can reach this address, if any."""
    found = runtime.pointerGetAttributes(address)
    return None if found.type == _UNREGISTERED_MEMORY else int(found.device)


def current_stream(index: int) -> int:
    """As DLPack numbers streams: 1 is the legacy default, and 2 the per-thread default."""
    return int(cupy.cuda.get_current_stream(index).ptr or _DEFAULT_STREAM)


def order_streams(first_index: int, first: int, then_index: int, then: int) -> None:
    """Make stream `then` wait for the work that is queued on stream `first`."""
    with cupy.cuda.Device(first_index):
        event = cupy.cuda.Event(disable_timing=True)
        runtime.eventRecord(event.ptr, first)
    with cupy.cuda.Device(then_index):
        runtime.streamWaitEvent(then, event.ptr)


def synchronize(index: int) -> None:
    cupy.cuda.Device(index).synchronize()


def upload(index: int, to: int, host: int, nbytes: int) -> None:
    stream = current_stream(index)
    with cupy.cuda.Device(index):
        runtime.memcpyAsync(to, host, nbytes, runtime.memcpyHostToDevice, stream)
        # Pageable memory has been read when that call returns, but pinned memory has not.
        if device_of(host) is not None:
            runtime.streamSynchronize(stream)


def download(index: int, host: int, source: int, nbytes: int) -> None:
    stream = current_stream(index)
    with cupy.cuda.Device(index):
        runtime.memcpyAsync(host, source, nbytes, runtime.memcpyDeviceToHost, stream)
        runtime.streamSynchronize(stream)


def copy_peer(index: int, to: int, source_index: int, source: int, nbytes: int) -> None:
    with cupy.cuda.Device(index):
        runtime.memcpyPeerAsync(to, index, source, source_index, nbytes, current_stream(index))


def clear(index: int, address: int, nbytes: int) -> None:
    with cupy.cuda.Device(index):
        runtime.memsetAsync(address, 0, nbytes, current_stream(index))


def compiler_version() -> str:
    return "NVRTC {}.{}".format(*_checked(nvrtc.nvrtcVersion()))


def compile_kernel(source: str, headers: dict[str, str], capability: tuple[int, int]) -> bytes:
    """A cubin. CuPy's own compiler is not used, as it forces subnormals to zero."""
    texts, names = [text.encode() for text in headers.values()], [name.encode() for name in headers]
    (program,) = _checked(
        nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", len(headers), texts, names)
    )
    try:
        target = "--gpu-architecture=sm_{}{}".format(*capability)
        options = [target.encode(), b"--std=c++20", b"-default-device", b"--fmad=false"]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = bytearray(*_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            _checked(nvrtc.nvrtcGetProgramLog(program, log))
            raise RuntimeError(f"NVRTC could not compile a kernel:\n{log.decode()}\n{source}")
        cubin = bytearray(*_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, cubin))
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _checked(returned: tuple[Any, ...]) -> tuple[Any, ...]:
    if returned[0] != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        raise RuntimeError(f"NVRTC failed with {returned[0]!r}")
    return returned[1:]


def load_kernel(index: int, binary: bytes) -> Any:
    with cupy.cuda.Device(index):
        module = cupy.cuda.Module()
        module.load(binary)
        return module.get_function("run")


def launch(index: int, kernel: Any, blocks: int, threads: int, arguments: bytes) -> None:
    # A NumPy array of one element goes by value.
    struct = np.frombuffer(arguments, f"V{len(arguments)}")
    with cupy.cuda.Device(index):
        kernel((blocks,), (threads,), (struct,))


def gemm(
    index: int,
    dtype: np.dtype[Any],
    sizes: tuple[int, int, int, int],
    a: tuple[int, bool, int, int],
    b: tuple[int, bool, int, int],
    c: int,
    tf32: bool,
) -> None:
    """Column-major C = op(A) @ op(B), for `sizes` (batches, m, n, k), into dense matrices.

    An operand is (address, transposed, leading dimension, items between matrices).
    """
    from cupy_backends.cuda.libs import cublas  # loads a large library

    batches, m, n, k = sizes
    code = _BLAS_TYPES[dtype.name]
    scale = np.array([1, 0], np.float32 if dtype.itemsize == 2 else dtype)
    single = cublas.CUBLAS_COMPUTE_32F_FAST_TF32 if tf32 else cublas.CUBLAS_COMPUTE_32F
    compute = cublas.CUBLAS_COMPUTE_64F if scale.real.itemsize == 8 else single
    with cupy.cuda.Device(index) as device:
        handle = device.cublas_handle
        mode = cublas.getMathMode(handle)
        cublas.setMathMode(handle, _FULL_PRECISION_REDUCTIONS)
        try:
            cublas.gemmStridedBatchedEx(
                *(handle, int(a[1]), int(b[1]), m, n, k, scale.ctypes.data),
                *(a[0], code, a[2], a[3]),
                *(b[0], code, b[2], b[3]),
                *(scale[1:].ctypes.data, c, code, m, m * n),
                *(batches, compute, cublas.CUBLAS_GEMM_DEFAULT),
            )
        finally:
            cublas.setMathMode(handle, mode)


def wrap(
    index: int,
    address: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    dtype: np.dtype[Any],
    owner: object,
) -> Any:
    """A CuPy array on foreign memory."""
    low, high = byte_bounds(shape, strides, dtype.itemsize)
    memory = cupy.cuda.UnownedMemory(address + low, high - low, owner, index)
    array = cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, -low), strides)
    # CuPy takes an array without a base to be aligned for cuFFT, and copies any other.
    return array.view()


def unwrap(index: int, array: Any) -> tuple[int, Any]:
    """The address of a library's result, and an array with its shape, strides and dtype."""
    return array.data.ptr, array


@contextmanager
def calling_library(index: int) -> Iterator[None]:
    # Without this, cuSOLVER's failures pass in silence.
    with cupy.cuda.Device(index), cupyx.errstate(linalg="raise"):
        yield
