"""Every call into CuPy, NVRTC and cuBLAS. Tests replace this module with a host simulator.

Work goes to CuPy's current stream on the device whose `index` is given.
"""

import ctypes
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property, partial
from typing import Any

import cupy
import cupyx
import numpy as np
from cuda.bindings import nvrtc
from cupy.cuda import driver, runtime

from xtensor._cuda.tensor import Matrices, byte_bounds

# The array library that factorises and transforms.
library = cupy

_PER_THREAD = int(os.environ.get("CUPY_CUDA_PER_THREAD_DEFAULT_STREAM", "0"))
_DEFAULT_STREAM = runtime.streamPerThread if _PER_THREAD else runtime.streamLegacy
_UNREGISTERED_MEMORY = 0
_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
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
# Far past any card's memory, and near enough to 2**63 for an allocator's rounding to overflow.
_ABSURD_BYTES = 2**56
_MAILBOX_WORDS = 128
_NO_SWITCH = nullcontext()


class _Mailbox(threading.local):
    expecting = True  # whether the words may be nonzero, as they are when first allocated

    @cached_property
    def memory(self) -> Any:
        return cupy.cuda.alloc_pinned_memory(8 * _MAILBOX_WORDS)

    @cached_property
    def words(self) -> Any:
        return (ctypes.c_int64 * _MAILBOX_WORDS).from_address(self.memory.ptr)


_mailbox = _Mailbox()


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
    if runtime.getDevice() != index:
        with cupy.cuda.Device(index):
            return allocate(index, nbytes)
    try:
        memory = cupy.cuda.alloc(nbytes if nbytes < _ABSURD_BYTES else _ABSURD_BYTES)
    except (MemoryError, runtime.CUDARuntimeError) as error:
        # Without a pool, CuPy passes on the runtime's own error.
        if getattr(error, "status", _OUT_OF_MEMORY) != _OUT_OF_MEMORY:
            raise
        raise MemoryError(f"cannot allocate {nbytes} bytes on device cuda:{index}") from error
    return memory.ptr, memory


def mailbox() -> tuple[int, object]:
    """This thread's words of host memory that kernels can write, and so need no copy to be read.

    They are zero, and whoever lets a kernel write there must `collect_mail`.
    """
    box = _mailbox
    if box.expecting:  # an interrupted call may have left some
        runtime.deviceSynchronize()
        ctypes.memset(box.words, 0, ctypes.sizeof(box.words))
    box.expecting = True
    return box.memory.ptr, None


def collect_mail(index: int, count: int) -> list[int]:
    """Wait for the device's stream, and take the first words out of the mailbox."""
    box = _mailbox
    runtime.streamSynchronize(current_stream(index))
    found: list[int] = box.words[:count]
    box.words[:count] = [0] * count
    box.expecting = False
    return found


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


def is_capturing(stream: int) -> bool:
    return bool(runtime.streamIsCapturing(stream))


def stream_if_current(index: int) -> Callable[[], int | None]:
    """A quick function that gives the device's stream, or None unless this thread is on it."""
    context = run_on(index, lambda *_: driver.ctxGetCurrent(), b"")
    current_context, stream = driver.ctxGetCurrent, cupy.cuda.get_current_stream
    return lambda: stream(index).ptr or _DEFAULT_STREAM if current_context() == context else None


def run_on(index: int, program: Callable[[bytes, int], Any], words: bytes) -> Any:
    """`program(words, stream)` with the device current, even in a thread that has used none yet."""
    previous = runtime.getDevice()
    runtime.setDevice(index)
    try:
        return program(words, current_stream(index))
    finally:
        if previous != index:
            runtime.setDevice(previous)


@contextmanager
def on_default_stream(index: int) -> Iterator[None]:
    """Make the device current, with its default stream."""
    with cupy.cuda.Device(index):
        # A `with` block on a stream would not go back to one that was chosen by `use`.
        previous = cupy.cuda.get_current_stream(index)
        try:
            cupy.cuda.Stream.null.use()
            yield
        finally:
            previous.use()


def order_streams(first_index: int, first: int, then_index: int, then: int) -> None:
    """Make stream `then` wait for the work that is queued on stream `first`."""
    with cupy.cuda.Device(first_index):
        event = cupy.cuda.Event(disable_timing=True)
        runtime.eventRecord(event.ptr, first)
    with cupy.cuda.Device(then_index):
        runtime.streamWaitEvent(then, event.ptr)


def synchronize(index: int) -> None:
    if runtime.getDevice() == index:
        runtime.deviceSynchronize()
    else:
        cupy.cuda.Device(index).synchronize()


def _on(index: int) -> Any:
    """A block within which the device is current. Switching costs as much as a small copy."""
    return _NO_SWITCH if runtime.getDevice() == index else cupy.cuda.Device(index)


def upload(index: int, to: int, host: int, nbytes: int) -> None:
    stream = current_stream(index)
    with _on(index):
        runtime.memcpyAsync(to, host, nbytes, runtime.memcpyHostToDevice, stream)
        # Pageable memory has been read when that call returns, but pinned memory has not.
        if device_of(host) is not None:
            runtime.streamSynchronize(stream)


def download(index: int, host: int, source: int, nbytes: int) -> None:
    stream = current_stream(index)
    with _on(index):
        runtime.memcpyAsync(host, source, nbytes, runtime.memcpyDeviceToHost, stream)
        runtime.streamSynchronize(stream)


def copy_peer(index: int, to: int, source_index: int, source: int, nbytes: int) -> None:
    with cupy.cuda.Device(index):
        runtime.memcpyPeerAsync(to, index, source, source_index, nbytes, current_stream(index))


def clear(index: int, address: int, nbytes: int) -> None:
    """The device must be current."""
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


def load_kernel(index: int, binary: bytes, name: str) -> Any:
    with cupy.cuda.Device(index):
        module = cupy.cuda.Module()
        module.load(binary)
        return module.get_function(name)


def launcher(kernel: Any, blocks: int, threads: int) -> Callable[[int, int, int], None]:
    """cuLaunchKernel, but for its last three arguments. The device must be current."""
    return partial(driver.launchKernel, kernel.ptr, blocks, 1, 1, threads, 1, 1, 0)


def gemm(
    index: int,
    sizes: tuple[int, int, int, int],
    a: Matrices,
    b: Matrices,
    c: Matrices,
    accumulate: bool,
) -> Callable[[int, int, int, bool], None]:
    """Column-major C = op(A) @ op(B), or +=, for `sizes` (batches, m, n, k).

    The function takes their addresses, and whether to allow TF32. The device must be current.
    """
    from cupy_backends.cuda.libs import cublas  # loads a large library

    batches, m, n, k = sizes
    scale = np.array([1, accumulate], np.float32 if c.dtype.itemsize == 2 else c.dtype)
    alpha, beta = scale.ctypes.data, scale[1:].ctypes.data
    full = cublas.CUBLAS_COMPUTE_64F if scale.real.itemsize == 8 else cublas.CUBLAS_COMPUTE_32F
    compute = full, cublas.CUBLAS_COMPUTE_32F_FAST_TF32
    shape = int(a.transposed), int(b.transposed), m, n, k
    left, right, result = ((_BLAS_TYPES[x.dtype.name], x.leading, x.between) for x in (a, b, c))
    device, half = cupy.cuda.Device(index), a.dtype.itemsize == 2

    def multiply(a: int, b: int, c: int, tf32: bool, _owner: object = scale) -> None:
        handle = device.cublas_handle
        if half:
            mode = cublas.getMathMode(handle)
            cublas.setMathMode(handle, _FULL_PRECISION_REDUCTIONS)
        try:
            cublas.gemmStridedBatchedEx(
                *(handle, *shape, alpha, a, *left, b, *right, beta, c, *result),
                *(batches, compute[tf32], cublas.CUBLAS_GEMM_DEFAULT),
            )
        finally:
            if half:
                cublas.setMathMode(handle, mode)

    return multiply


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
