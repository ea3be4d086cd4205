"""The calls that all ranks make together. Arrays travel through the host's memory, as bytes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.dtypes import is_floating
from xtensor._namespace.common.types import ArrayLike, DType
from xtensor._native import Array
from xtensor.autograd._implicit_detach import is_transformed
from xtensor.autograd._leaves import refuse_batched
from xtensor.nn._checks import integer
from xtensor.nn._distributed.world import RANK, SIZE, World, world_for

T = TypeVar("T")

_REDUCTIONS: dict[str, Any] = {"sum": xt.sum, "mean": xt.mean, "min": xt.min, "max": xt.max}
# The kinds of dtype that cannot hold each result.
_UNFIT_KINDS = {"sum": "b", "mean": "biu", "min": "c", "max": "c"}
_BROADCAST_BYTES = 2**22  # small arrays share messages of this size


def rank() -> int:
    """The number of this process among the ranks of the job, from 0."""
    return RANK


def world_size() -> int:
    """How many ranks the job has: 1 without a launcher such as `mpiexec`."""
    return SIZE


def barrier() -> None:
    """Wait until every rank has called this."""
    if world := world_for("barrier"):
        with world:
            world.exchange("barrier")


def all_reduce(tensor: ArrayLike, op: Literal["sum", "mean", "min", "max"] = "sum") -> Array:
    """Overwrite an array with the sum, mean, minimum or maximum of all ranks' arrays.

    Every rank gets the same bits. The result is also returned, untracked, so that a number or a
    list can be reduced too. Shapes and dtypes must be the same on all ranks.
    """
    name = "all_reduce"
    if not isinstance(op, str) or op not in _REDUCTIONS:
        raise ValueError(f"{name}: op must be 'sum', 'mean', 'min' or 'max', not {op!r}")
    x = _operand(name, tensor)
    if x.dtype.kind in _UNFIT_KINDS[op]:
        if x.dtype.kind == "c":
            raise TypeError(f"{name}: complex numbers have no {op}")
        if _is_array(tensor):
            raise TypeError(f"{name}: an array of {x.dtype} cannot hold a {op}; cast it first")
        x = _REDUCTIONS[op](x[None], axis=0)
    if world := world_for(name):
        with world:
            world.agree(name, [f"the op {op!r}", describe("an array", x)])
            x[...] = _reduced(world, x, op).to_device(x.device)
    return x


def _reduced(world: World, x: Array, op: str) -> Array:
    """Each rank reduces one part of the elements, and sends it to the others.

    MPI's own reductions know no half types, overflow on the way to a mean, and may drop a NaN.
    """
    part = -(-x.size // world.size) * x.itemsize
    spread, gathered = (np.zeros((world.size, part), np.uint8) for _ in range(2))
    gathered.reshape(-1)[: x.nbytes] = _bytes_of(x).to_numpy()
    world.wait("all_reduce", world.calls.Ialltoall(gathered, spread))
    parts = xt.asarray(spread, device="cpu").view(x.dtype)
    if is_floating(x.dtype) and x.itemsize == 1:  # float8 has no arithmetic
        parts = parts.astype(xt.float32)
    own = _REDUCTIONS[op](parts, axis=0).astype(x.dtype, copy=False)
    gathered[world.rank] = _bytes_of(own).to_numpy()
    world.wait("all_reduce", world.calls.Iallgather(world.mpi.IN_PLACE, gathered))
    return _from_bytes(gathered.reshape(-1)[: x.nbytes], x)


def broadcast(tensor: ArrayLike, src: int = 0) -> Array:
    """Overwrite an array with that of rank `src`.

    The result is also returned, untracked, so that a number or a list can be sent too. Shapes and
    dtypes must be the same on all ranks.
    """
    name = "broadcast"
    if (source := integer(name, "src", src)) >= SIZE:
        raise ValueError(f"{name}: src must be below the number of ranks, {SIZE}, not {source}")
    x = _operand(name, tensor)
    if world := world_for(name):
        with world:
            world.agree(name, [f"src={source}", describe("an array", x)])
            broadcast_all(world, name, [x], source)
    return x


def broadcast_all(world: World, name: str, arrays: Sequence[Array], source: int = 0) -> None:
    """Overwrite arrays with those of one rank. The ranks have agreed on shapes and dtypes."""
    for group in in_groups([(x.detach(), x.nbytes) for x in arrays], _BROADCAST_BYTES):
        if world.rank == source:
            message = xt.concat([*map(_bytes_of, group)]).to_numpy()
        else:
            message = np.empty(sum(x.nbytes for x in group), np.uint8)
        world.wait(name, world.calls.Ibcast(message, source))
        if world.rank != source:
            for x in group:
                x[...] = _from_bytes(message[: x.nbytes], x).to_device(x.device)
                message = message[x.nbytes :]


def in_groups(sized: Iterable[tuple[T, int]], limit: float) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to `limit` at most. A larger item is alone."""
    group: list[T] = []
    total = 0
    for item, size in sized:
        if group and total + size > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group


def describe(what: str, x: Array) -> str:
    """What must be the same of an array on all ranks."""
    return f"{what} of {_name_of(x.dtype)} {x.shape}"


@cache
def _name_of(dtype: DType) -> str:
    return str(dtype)  # NumPy takes microseconds for this


def _is_array(x: object) -> bool:
    """Whether the caller will expect to find a result in `x` itself."""
    return hasattr(x, "__dlpack__") and not isinstance(x, np.generic)


def _operand(name: str, tensor: Any) -> Array:
    """An untracked array to write the result to."""
    device = "cpu" if isinstance(tensor, np.ndarray) else None
    try:
        x = xt.asarray(tensor, device=device, copy=not _is_array(tensor))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name}: needs an array or numbers to write to: {error}") from error
    refuse_batched(name, x)
    if is_transformed(x):
        raise RuntimeError(f"{name}: has no derivative; call it on the result of the transform")
    if _native.is_readonly(x):
        raise ValueError(f"{name}: works in place, but the array is read-only; pass a copy")
    return x.detach()


def _bytes_of(x: Array) -> Array:
    flat = xt.reshape(x.to_device("cpu"), (-1,))
    return (flat if flat.is_contiguous else flat.copy()).view(xt.uint8)


def _from_bytes(message: Any, like: Array) -> Array:
    return xt.asarray(message, device="cpu").view(like.dtype).reshape(like.shape)
