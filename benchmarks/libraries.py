"""How each library is set up and called. One is imported only in the process that times it."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.memory import resident_peak
from benchmarks.transforms import Kit, jax_functional


def _as_written(code: str, inputs: dict[str, Any], scope: dict[str, Any], jit: bool) -> str:
    return code


@dataclass(frozen=True)
class Library:
    xp: ModuleType
    description: str
    # Copies, so that inputs lie in memory from the library's own allocator.
    array: Callable[[np.ndarray], Any]
    # Gives the expression to time, and adds the names that it needs to the scope.
    expression: Callable[[str, dict[str, Any], dict[str, Any], bool], str] = _as_written
    to_numpy: Callable[[Any], np.ndarray] = np.asarray
    # Switches gradients on, and gives the modules of layers and of optimisers.
    start_training: Callable[[], tuple[ModuleType, ModuleType]] | None = None
    stop_training: Callable[[], object] = lambda: None
    optimizer_options: dict[str, Any] = field(default_factory=dict)
    peak_bytes: Callable[[Callable[[], object]], int | None] = resident_peak
    start_transforms: Callable[[], Kit] | None = None


def _on_gpu(
    library: Library, wait: Callable[[], object], name: str, to_numpy: Callable[[Any], np.ndarray]
) -> Library:
    """Each timed call ends when the device has finished it."""

    def expression(code: str, inputs: dict[str, Any], scope: dict[str, Any], jit: bool) -> str:
        scope["wait"] = wait
        return f"({code}, wait())[0]"

    description = f"{library.xp.__version__} on {name}"
    return replace(
        library,
        description=description,
        expression=expression,
        to_numpy=to_numpy,
        peak_bytes=lambda work: None,  # the host's memory says nothing of a GPU's
    )


def _xtensor() -> Library:
    import xtensor as xp

    instructions = xp._native.instruction_sets()[0]
    description = f"{xp.__version__}, {instructions}, {xp.get_num_threads()} threads"

    def peak_bytes(work: Callable[[], object]) -> int | None:
        xp.empty_cache()
        return resident_peak(work)

    return Library(
        xp,
        description,
        lambda x: xp.asarray(x, copy=True),
        start_training=lambda: (xp.nn, xp.nn.optim),
        peak_bytes=peak_bytes,
        start_transforms=lambda: Kit(xp, xp.autograd, xp.nn.functional),
    )


def _numpy() -> Library:
    config = np.show_config("dicts")
    simd, blas = config["SIMD Extensions"], config["Build Dependencies"]["blas"]
    instructions = (simd.get("found") or simd.get("baseline") or ["no SIMD"])[-1]
    try:
        from threadpoolctl import threadpool_info

        threads = max((pool["num_threads"] for pool in threadpool_info()), default="its default")
    except ImportError:
        threads = "its default"
    description = f"{np.__version__}, {instructions}, {blas['name']} on {threads} threads"
    return Library(np, description, np.array)


def _scipy() -> Library:
    import scipy

    return Library(scipy, f"{scipy.__version__}, FFTs on all cores", np.array)


def _torch() -> Library:
    import torch

    # torch.max also finds indices; amax is the standard's max, under the same keywords.
    xp = ModuleType("torch")
    vars(xp).update(vars(torch), max=torch.amax, min=torch.amin)
    # Inference mode spares every call the bookkeeping of autograd.
    mode = ExitStack()

    def stop_training() -> None:
        mode.close()
        mode.enter_context(torch.inference_mode())

    def start_training() -> tuple[ModuleType, ModuleType]:
        mode.close()
        return torch.nn, torch.optim

    def start_transforms() -> Kit:
        mode.close()
        return Kit(torch, torch.func, torch.nn.functional)

    instructions = torch.backends.cpu.get_cpu_capability()
    description = f"{torch.__version__}, {instructions}, {torch.get_num_threads()} threads"
    return Library(
        xp,
        description,
        torch.tensor,
        start_training=start_training,
        stop_training=stop_training,
        start_transforms=start_transforms,
    )


def _jax(platform: str = "cpu") -> Library:
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", platform)
    # Every result is awaited at once, so handing work to another thread only adds latency.
    jax.config.update("jax_cpu_enable_async_dispatch", False)

    def expression(code: str, inputs: dict[str, Any], scope: dict[str, Any], jit: bool) -> str:
        scope["jax"] = jax
        if not jit:
            return f"jax.block_until_ready({code})"
        names = ", ".join(inputs)
        scope["jitted"] = jax.jit(eval(f"lambda {names}: {code}", scope))
        lowered = scope["jitted"].lower(*inputs.values())
        lowered.compile()
        if isinstance(lowered.out_info, tuple | list):
            return f"[part.block_until_ready() for part in jitted({names})]"
        return f"jitted({names}).block_until_ready()"

    description = f"{jax.__version__}, x64, XLA on all cores"
    kit = Kit(jax.numpy, jax, jax_functional(), has_backward=False)
    return Library(
        jax.numpy, description, jax.numpy.array, expression, start_transforms=lambda: kit
    )


def _numba() -> Library:
    import numba

    threads = numba.get_num_threads()  # which starts them, so that their kind is known
    description = f"{numba.__version__}, {threads} threads ({numba.threading_layer()})"
    return Library(np, description, np.array)


def _xtensor_cuda() -> Library:
    import xtensor as xp

    xp.set_defaults(device="cuda")
    name = xp.cuda.properties().name
    return _on_gpu(_xtensor(), xp.cuda.synchronize, name, lambda x: np.asarray(x.to_device("cpu")))


def _cupy() -> Library:
    import cupy

    name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return _on_gpu(
        Library(cupy, "", cupy.array), cupy.cuda.runtime.deviceSynchronize, name, cupy.asnumpy
    )


def _torch_cuda() -> Library:
    import torch

    torch.backends.cudnn.allow_tf32 = False  # float32 means float32, as it does for its matmul
    library = replace(
        _torch(),
        array=lambda x: torch.tensor(x, device="cuda"),
        optimizer_options={"fused": True},
    )
    wait = torch._C._cuda_synchronize  # its public wrapper takes microseconds more than the others'
    return _on_gpu(library, wait, torch.cuda.get_device_name(), lambda x: x.numpy(force=True))


def _jax_cuda() -> Library:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # the others need memory too
    library = _jax("cuda")
    import jax

    return replace(library, description=f"{jax.__version__} on {jax.devices()[0].device_kind}")


# The peers that compile a whole program at its first call.
COMPILERS = ("jax", "numba")
# By device and name.
LIBRARIES: dict[str, dict[str, Callable[[], Library]]] = {
    "cpu": {
        "xtensor": _xtensor,
        "numpy": _numpy,
        "scipy": _scipy,
        "torch": _torch,
        "fused": lambda: replace(_xtensor(), description="xtensor under `fuse`"),
        "jax": _jax,
        "numba": _numba,
    },
    "cuda": {"xtensor": _xtensor_cuda, "cupy": _cupy, "torch": _torch_cuda, "jax": _jax_cuda},
}
