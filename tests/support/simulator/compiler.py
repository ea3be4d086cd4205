"""Builds the simulator's machine, and kernels for it, with the host's C++ compiler."""

import ctypes
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from simulator import ptx
from xtensor._core.kernel_cache import cached

HERE = Path(__file__).parent
CXX = os.environ.get("CXX", "c++")
# NVRTC is told not to fuse. It has no -fwrapv, so signed overflow is a fault.
KERNEL_FLAGS = [
    *("-std=c++20", "-O1", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-w"),
    *(
        "-fsanitize=thread,alignment,signed-integer-overflow",
        "-fno-exceptions",
        "-fno-threadsafe-statics",
        "-fvisibility=hidden",
    ),
]
# Each segment of a library is one of the 65,530 mappings that Linux allows a process.
_KERNEL_LINK_FLAGS = ["-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
_SOURCES = "prelude.h", "simulated_tensor_cores.h", "compiler.py", "ptx.py"
ENTRY = """
extern __attribute__((visibility("hidden"))) char __ehdr_start[], _end[];
extern "C" {
__global__ char* image[] = {__ehdr_start, _end};
__global__ unsigned long argument_bytes = sizeof(Kernel);
__global__ void enter(const void* arguments) { (*static_cast<const Kernel*>(arguments))(); }
}
"""


def _run(*arguments, source=None):
    done = subprocess.run([CXX, *map(str, arguments)], input=source, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{CXX} failed:\n{done.stderr}\n{source or ''}")
    return done.stdout


@cache
def version():
    sources = [(HERE / name).read_text() for name in _SOURCES]
    return "".join([_run("--version"), *sources])


@cache
def _workshop():
    return tempfile.TemporaryDirectory(prefix="xtensor-simulator-")


@cache
def _include_folder(headers):
    """The headers on disk, with what every kernel includes compiled ahead."""
    folder = Path(tempfile.mkdtemp(dir=_workshop().name))
    for name, text in headers:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(ptx.for_host(text) if name.startswith("_ops/") else text)
    (folder / "all.h").write_text(f'#include "{HERE / "prelude.h"}"\n#include "common.cuh"\n')
    _run(
        *KERNEL_FLAGS,
        "-I",
        folder,
        "-x",
        "c++-header",
        folder / "all.h",
        "-o",
        folder / "all.h.gch",
    )
    return folder


def _shared_library(compile_flags, link_flags, source):
    with tempfile.TemporaryDirectory() as folder:
        _run(*compile_flags, "-pipe", "-c", "-x", "c++", "-", "-o", f"{folder}/o", source=source)
        _run("-shared", f"{folder}/o", *link_flags, "-o", f"{folder}/so")
        return Path(folder, "so").read_bytes()


def build_kernel(source, headers):
    folder = _include_folder(tuple(headers.items()))
    flags = [*KERNEL_FLAGS, "-I", folder, "-I", HERE, "-include", folder / "all.h"]
    return _shared_library(flags, _KERNEL_LINK_FLAGS, source + ENTRY)


def load(binary, mode=ctypes.DEFAULT_MODE):
    """Calls into it hold the GIL, which keeps launches apart."""
    # The file stays, as the loader knows a library by its path and inode.
    handle, path = tempfile.mkstemp(".so", dir=_workshop().name)
    with os.fdopen(handle, "wb") as file:
        file.write(binary)
    return ctypes.PyDLL(path, mode)


@cache
def machine():
    source = (HERE / "machine.cpp").read_text()
    flags = ["-std=c++20", "-O2", "-fPIC"]
    binary = cached(version() + source, lambda: _shared_library(flags, ["-lm"], source))
    library = load(binary, ctypes.RTLD_GLOBAL)
    word, integer = ctypes.c_size_t, ctypes.c_int
    library.add_allocation.argtypes = word, word, integer
    library.remove_allocation.argtypes = (word,)
    library.device_of.argtypes = word, word
    library.launch.argtypes = integer, word, word, integer, ctypes.c_char_p, word
    library.launch.restype = ctypes.c_char_p
    return library
