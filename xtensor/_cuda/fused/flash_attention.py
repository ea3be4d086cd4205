"""Plans for attention of half types in kernels of our own, which store no scores."""

from xtensor._cuda.elementwise import copy
from xtensor._cuda.plan import Plan
from xtensor._cuda.tensor import WIDEST_ACCESS, Tensor, Walk, Word, c_type, ceil_div

# As in flash_attention.cuh.
_ARRAYS = "q", "k", "v", "y", "g", "dq", "dk", "dv", "mask"
_OWNED_ROWS = 128
_NOTE_BYTES = 16

_WIDEST = 128
_LONGEST = 2**30  # the kernels count rows in 32 bits
_CACHED_BYTES = 2**25  # of keys and values, which the blocks of a head share
# For each kernel, the streamed rows of a step and the blocks of a multiprocessor: with rows of up
# to 64 items, and with wider ones.
_TUNING = {
    "Attend": ((64, 2), (32, 2)),
    "AttendBackToQueries": ((32, 2), (32, 1)),
    "AttendBackToKeys": ((16, 2), (16, 1)),
}


def takes(plan: Plan, q: Tensor, v: Tensor) -> bool:
    """A few queries leave most of a block idle, so against many keys cuBLAS is quicker."""
    (queries, depth), (keys, width) = q.shape[-2:], v.shape[-2:]
    return (
        plan.gpu.capability >= (8, 0)
        and q.dtype.itemsize == 2
        and all(n % 8 == 0 and n <= _WIDEST for n in (depth, width))
        and (queries >= 16 or keys <= 2048)
        and max(queries, keys) <= _LONGEST
    )


def attend(
    plan: Plan, is_causal: int, scale: Word, live: Tensor | None = None, **arrays: Tensor | None
) -> None:
    """Fill in `y`, or given `g` the three gradients, of the queries that are `live`."""
    given = {name: x if name == "mask" else _in_packs(plan, x) for name, x in arrays.items() if x}
    q, v, mask = given["q"], given["v"], given.get("mask")
    (*batch, queries, depth), (keys, width) = q.shape, v.shape[-2:]
    strides = [given.get(name, q).strides for name in _ARRAYS]
    heads = Walk(q.shape, strides, range(len(batch)))
    heads.small = True  # a head is located once, so its rank is not worth a kernel
    notes = plan.scratch(heads.size * queries * _NOTE_BYTES) if "g" in given else None
    padded = 16 * ceil_div(max(depth, width), 16)
    for kernel in ["AttendBackToQueries", "AttendBackToKeys"] if notes else ["Attend"]:
        step, blocks_per_sm = _TUNING[kernel][padded > 64]
        types = c_type(q.dtype), padded, step, mask_type(mask), is_causal, int(bool(live))
        rows = keys if kernel == "AttendBackToKeys" else queries
        plan.launch(
            "fused/flash_attention",
            f"{kernel}<FlashAttention<{', '.join(map(str, types))}, {heads.c_type}>>",
            heads.size * ceil_div(rows, _OWNED_ROWS),
            blocks_per_sm,
            data=[given.get(name) for name in _ARRAYS],
            row_step=[steps[-2] for steps in strides],
            notes=notes,
            scale=scale,
            queries=queries,
            keys=keys,
            depth=depth,
            width=width,
            mask_step=strides[-1][-1],
            count=heads.size,
            band=min(heads.size, ceil_div(_CACHED_BYTES, 2 * keys * (depth + width))),
            heads=heads,
            live=live,
        )


def mask_type(mask: Tensor | None) -> str:
    return c_type(mask.dtype) if mask else "NoMask"


def _in_packs(plan: Plan, x: Tensor) -> Tensor:
    """`x`, or a copy of it if its rows are not contiguous and aligned. Results always are."""
    steps = [step for n, step in zip(x.shape[:-1], x.strides, strict=False) if n > 1]
    if x.strides[-1] == x.dtype.itemsize and not any(n % WIDEST_ACCESS for n in (x.offset, *steps)):
        return x
    dense = plan.temporary(x.shape, x.dtype)
    copy(plan, dense, x)
    return dense
