"""Plans for the kernels of `nn` that a GPU has: softmax and the norms."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from xtensor._cuda import reductions
from xtensor._cuda.launch import PLANS, THREADS, Gpu, Launch
from xtensor._cuda.tensor import Dims, DType, Walk, c_type, dense_strides, power_of_two
from xtensor._native import Array


def run(
    gpu: Gpu,
    name: str,
    written: Sequence[Any],
    read: Sequence[Array | None],
    integers: Sequence[int],
    reals: Sequence[float],
) -> None:
    """What `_native.fused` is to the CPU. The results are new and contiguous."""
    first: Array = written[0]
    dtype = first.dtype
    for x in read:
        if x is not None and (x.dtype != dtype or x.device != first.device):
            raise ValueError(
                f"{name}: expected {dtype} on {first.device}, not {x.dtype} on {x.device}"
            )
    dense = [x if x is None or x.is_contiguous else x.detach().copy() for x in read]
    results, operands = ([0 if x is None else x.data_ptr for x in xs] for xs in (written, dense))
    if "softmax" in name:
        length = first.shape[-1]
        return _plan_softmax(gpu, name, dtype, first.size // length, length)(*results, *operands)
    cut = tuple(map(int, integers))
    if name == "moments":
        return _plan_moments(gpu, dtype, cut)(*results, *operands)
    operands += struct.unpack("Q", struct.pack("d", *reals))  # eps travels as one more word
    if name == "normalise":
        return _plan_normalise(gpu, dtype, cut)(*results, *operands)
    by_x, by_parameters, shape = _plan_normalise_backward(gpu, dtype, cut)
    parts, _owner = gpu.temporary(shape, dtype)
    by_x(results[0], *operands)
    by_parameters(parts[0], *operands)
    total = results[1], dtype, (1, shape[1]), dense_strides(shape, dtype.itemsize)
    return reductions.reduce(gpu, "sum", dtype, total, parts, (0,), None)


def _team(items: int) -> int:
    return min(THREADS, power_of_two(items // 4))


def _teams(gpu: Gpu, runs: int, sets: int, length: int) -> tuple[int, Dims]:
    """The number of blocks, and the members of the kernels' Teams."""
    team = _team(runs * length)
    return gpu.blocks_for(sets * team), (runs, sets, length, team)


def _places(cut: Dims) -> tuple[Walk, Walk]:
    """From an item's offset to its set, and to its channel."""
    runs, sets, length, channels, plane, _ = cut
    rows = runs * sets * length // (channels * plane)
    walks = Walk((runs, sets, length), [(0, 1, 0)]), Walk((rows, channels, plane), [(0, 1, 0)])
    for walk in walks:
        walk.small = True  # which gives both one type
    return walks


@lru_cache(PLANS)
def _plan_softmax(gpu: Gpu, name: str, dtype: DType, rows: int, length: int) -> Launch:
    backward = name.endswith("backward")
    kernel = f"Softmax{'Backward' * backward}<{c_type(dtype)}, {int(name.startswith('log'))}>"
    blocks, teams = _teams(gpu, 1, rows, length)
    return Launch(gpu, "fused", kernel, blocks, 2 + backward, rows=teams)


@lru_cache(PLANS)
def _plan_moments(gpu: Gpu, dtype: DType, cut: Dims) -> Launch:
    blocks, teams = _teams(gpu, *cut[:3])
    return Launch(gpu, "fused", f"Moments<{c_type(dtype)}>", blocks, 3, cut=teams)


@lru_cache(PLANS)
def _plan_normalise(gpu: Gpu, dtype: DType, cut: Dims) -> Launch:
    sets, channels = _places(cut)
    kernel, size = f"Normalise<{c_type(dtype)}, {sets.c_type}>", sets.size
    return Launch(
        gpu, "fused", kernel, gpu.blocks_for(size), 7, size=size, sets=sets, channels=channels
    )


@lru_cache(PLANS)
def _plan_normalise_backward(gpu: Gpu, dtype: DType, cut: Dims) -> tuple[Launch, Launch, Dims]:
    (sets, places), (channels, plane, fixed) = _places(cut), cut[3:]
    types, (blocks, teams) = f"<{c_type(dtype)}, {sets.c_type}>", _teams(gpu, *cut[:3])
    by_x = Launch(
        gpu,
        "fused",
        f"NormaliseBackward{types}",
        blocks,
        7,
        cut=teams,
        fixed=fixed,
        channels=places,
    )
    rows, team = sets.size // (channels * plane), _team(plane)
    parts = max(
        1, min(rows * plane // (8 * team), rows, gpu.resident_blocks * THREADS // (channels * team))
    )
    by_parameters = Launch(
        gpu,
        "fused",
        f"AffineBackward{types}",
        gpu.blocks_for(parts * channels * team),
        7,
        rows=rows,
        parts=parts,
        channels=channels,
        plane=plane,
        team=team,
        sets=sets,
    )
    return by_x, by_parameters, (parts, 2 * channels)
