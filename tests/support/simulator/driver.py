"""The functions of `xtensor._cuda.driver`, simulated.

Work is done at once. `log` lists what a real stream would have been asked to order or wait for.
"""

import ctypes
import threading
from collections import Counter, deque
from contextlib import contextmanager

import numpy as np

from simulator import compiler, library
from simulator.ndarray import POISON, ndarray
from xtensor._cuda.tensor import byte_bounds

DEVICES = 2
MULTIPROCESSORS = 2
MEMORY = 2**31
PINNED = -2  # in place of a device's number, for host memory that every device can reach

log = deque(maxlen=1000)
streams = [1] * DEVICES  # the current one of each device
used = Counter()


class _Thread(threading.local):
    device = None  # the current one, which a new thread lacks
    mailbox = None


thread = _Thread()


class DeviceFault(BaseException):
    """What would end the process's use of a real GPU. No `except Exception` hides it."""


class _Allocation:
    def __init__(self, index, nbytes):
        self.index, self.nbytes, self.machine, self.used = index, nbytes, compiler.machine(), used
        # The gap in front keeps an overrun of one allocation from landing in the next.
        self.memory = np.full(nbytes + 1024, POISON, np.uint8)
        self.address = (self.memory.ctypes.data + 1024) // 512 * 512
        self.machine.add_allocation(self.address, nbytes, index)
        used[index] += nbytes

    def __del__(self):
        self.machine.remove_allocation(self.address)
        self.used[self.index] -= self.nbytes


def _require(index, address, nbytes):
    if nbytes and compiler.machine().device_of(address, nbytes) != index:
        raise DeviceFault(f"{nbytes} bytes at {address:#x} are not memory of device {index}")


def _require_current(index):
    if thread.device != index:
        raise DeviceFault(f"work for device {index} while {thread.device} is current")


def device_count():
    return DEVICES


def runtime_version():
    return 13000


def properties(index):
    return "simulated GPU", MEMORY, (8, 0), MULTIPROCESSORS


def allocate(index, nbytes):
    if used[index] + nbytes > MEMORY:
        raise MemoryError(f"cannot allocate {nbytes} bytes on device cuda:{index}")
    if nbytes == 0:
        return 0, None
    owner = _Allocation(index, nbytes)
    return owner.address, owner


def mailbox():
    thread.mailbox = _Allocation(PINNED, 8 * 128)
    ctypes.memset(thread.mailbox.address, 0, thread.mailbox.nbytes)
    return thread.mailbox.address, None


def collect_mail(index, count):
    _require_current(index)
    log.append(("wait", index))
    return (ctypes.c_int64 * count).from_address(thread.mailbox.address)[:]


def memory_stats(index):
    return used[index], used[index], MEMORY - used[index], MEMORY


def empty_cache(index):
    log.append(("empty_cache", index))


def device_of(address):
    index = compiler.machine().device_of(address, 1)
    return None if index < 0 else index


def current_stream(index):
    return streams[index]


def is_capturing(stream):
    return False


def stream_if_current(index):
    return lambda: streams[index] if thread.device == index else None


def run_on(index, program, words):
    previous, thread.device = thread.device or 0, index
    try:
        return program(words, streams[index])
    finally:
        thread.device = previous


@contextmanager
def on_default_stream(index):
    previous, streams[index] = streams[index], 1
    try:
        yield
    finally:
        streams[index] = previous


def order_streams(first_index, first, then_index, then):
    log.append(("order", (first_index, first), (then_index, then)))


def synchronize(index):
    log.append(("wait", index))


def upload(index, to, host, nbytes):
    _require(index, to, nbytes)
    log.append(("upload", index))
    ctypes.memmove(to, host, nbytes)


def download(index, host, source, nbytes):
    _require(index, source, nbytes)
    log.append(("wait", index))
    ctypes.memmove(host, source, nbytes)


def copy_peer(index, to, source_index, source, nbytes):
    _require(index, to, nbytes)
    _require(source_index, source, nbytes)
    log.append(("peer", source_index, index))
    ctypes.memmove(to, source, nbytes)


def clear(index, address, nbytes):
    _require_current(index)
    _require(index, address, nbytes)
    ctypes.memset(address, 0, nbytes)


def compiler_version():
    return compiler.version()


def compile_kernel(source, headers, capability):
    return compiler.build_kernel(source, headers)


def load_kernel(index, binary, name):
    compiler.machine()
    module = compiler.load(binary)
    getattr(module, name)
    entry = [ctypes.cast(symbol, ctypes.c_void_p).value for symbol in (module.enter, module.image)]
    return index, entry, ctypes.c_size_t.in_dll(module, "argument_bytes").value


def launcher(kernel, blocks, threads):
    index, entry, nbytes = kernel
    if threads != 256 or not 0 < blocks < 2**31 or nbytes > 4096:
        raise DeviceFault(f"cannot launch {blocks} blocks of {threads} with {nbytes} bytes")

    def launch(stream, parameters, extra):
        _require_current(index)
        arguments = ctypes.string_at(ctypes.c_void_p.from_address(parameters).value, nbytes)
        if fault := compiler.machine().launch(index, *entry, blocks, arguments, nbytes):
            raise DeviceFault(fault.decode())

    return launch


def gemm(index, sizes, a, b, c, accumulate):
    batches, m, n, k = sizes
    widens = a.dtype.itemsize == 2 and c.dtype == np.float32
    if a.dtype != b.dtype or c.transposed or not (a.dtype == c.dtype or widens):
        raise DeviceFault(f"cuBLAS has no product of {a} and {b} into {c}")

    def column_major(address, stack, shape):
        rows, columns = shape[::-1] if stack.transposed else shape
        if not (rows <= stack.leading < 2**31 and max(sizes) < 2**31 and stack.between >= 0):
            raise DeviceFault(f"cuBLAS refuses {sizes} with leading dimension {stack.leading}")
        strides = [items * stack.dtype.itemsize for items in (stack.between, 1, stack.leading)]
        stored = wrap(index, address, (batches, rows, columns), tuple(strides), stack.dtype, None)
        return np.asarray(stored).mT if stack.transposed else np.asarray(stored)

    def multiply(left, right, result, tf32):
        _require_current(index)
        wide = complex if a.dtype.kind == "c" else float
        left, right = column_major(left, a, (m, k)), column_major(right, b, (k, n))
        result = column_major(result, c, (m, n))
        with np.errstate(all="ignore"):
            product = left.astype(wide) @ right.astype(wide)
            result[...] = product + result.astype(wide) if accumulate else product

    return multiply


def wrap(index, address, shape, strides, dtype, owner):
    low, high = byte_bounds(shape, strides, dtype.itemsize)
    _require(index, address + low, high - low)
    memory = (ctypes.c_char * (high - low)).from_address(address + low)
    memory.owner = owner
    return ndarray(shape, dtype, memory, -low, strides) if high else ndarray(shape, dtype)


def unwrap(index, array):
    array = np.asarray(array)
    if device_of(array.ctypes.data) is not None:  # a view of an operand stays one
        return array.ctypes.data, array
    address, owner = allocate(index, byte_bounds(array.shape, array.strides, array.itemsize)[1])
    placed = wrap(index, address, array.shape, array.strides, array.dtype, owner)
    placed[...] = array
    return address, placed


def calling_library(index):
    return library.raising_errors()
