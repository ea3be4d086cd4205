"""Attention as matrix products in cuBLAS, on a bounded tile of the scores at a time.

A tile is some queries of some heads, against all the keys that they may see. Half types stay so in
the products, while the scores are float32. The backward pass computes each tile's weights again.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from xtensor._cuda.elementwise import copy
from xtensor._cuda.fused import flash_attention
from xtensor._cuda.fused.checks import dense, pack_count
from xtensor._cuda.fused.sets import Sets, run_sets
from xtensor._cuda.matmul import for_blas, multiply
from xtensor._cuda.plan import Member, Plan, blocks_for
from xtensor._cuda.tensor import BOOL, Dims, Tensor, Walk, Word, c_type, ceil_div, working_type

TILE_SCORES = 2**23
# Shorter tiles leave out more of the scores that causal queries may not see.
CAUSAL_ROWS = 256
_ALIGNMENT = 8  # items between rows of a matrix, which matrix units want


class _Tile(NamedTuple):
    head: int
    heads: int
    row: int
    rows: int
    keys: int

    def queries_of(self, x: Tensor) -> Tensor:
        return x.narrow(0, self.head, self.heads).narrow(1, self.row, self.rows)

    def keys_of(self, x: Tensor) -> Tensor:
        return x.narrow(0, self.head, self.heads).narrow(1, 0, self.keys)

    @property
    def pitch(self) -> int:
        return ceil_div(self.keys, _ALIGNMENT) * _ALIGNMENT

    def scores_in(self, room: Tensor) -> Tensor:
        return room.reshape(self.heads, self.rows, self.pitch).narrow(2, 0, self.keys)


def _stack(x: Tensor) -> Tensor | None:
    """`x` as (heads, rows, columns), if its batch axes are evenly spaced."""
    heads = Walk(x.shape[:-2], (x.strides[:-2],)).axes
    if len(heads) > 1:
        return None
    extent, strides = heads[0]
    return x._replace(shape=(extent, *x.shape[-2:]), strides=(*strides, *x.strides[-2:]))


def _strided(x: Tensor) -> dict[str, Member]:
    return {"data": x, "strides": [stride // x.dtype.itemsize for stride in x.strides]}


class _Attention:
    def __init__(
        self,
        plan: Plan,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        mask: Tensor | None,
        is_causal: int,
        scale: Word,
        live: Tensor | None = None,
    ) -> None:
        self.plan, self.mask, self.scale, self.live = plan, mask, scale, live
        self.q, self.k, self.v = map(self.operand, (q, k, v))
        self.causal, self.dtype = is_causal, self.q.dtype
        self.hides = bool(self.causal or self.mask)
        self.working = working_type(self.dtype)
        self.tiles = list(self._tiles())
        self._room = max(tile.heads * tile.rows * tile.pitch for tile in self.tiles)

    def operand(self, x: Tensor) -> Tensor:
        stack = _stack(for_blas(self.plan, x))
        assert stack
        return stack

    def _tiles(self) -> Iterator[_Tile]:
        """The last rows come first, as they see the most keys."""
        (heads, queries, _), keys = self.q.shape, self.k.shape[1]
        step = min(max(TILE_SCORES // keys, 1), queries)
        if self.causal and heads * queries * keys > TILE_SCORES:
            step = min(step, CAUSAL_ROWS)
        for row in reversed(range(0, queries, step)):
            rows = min(step, queries - row)
            seen = min(keys, row + rows) if self.causal else keys
            together = ceil_div(heads, ceil_div(heads, max(TILE_SCORES // (rows * seen), 1)))
            for head in range(0, heads, together):
                yield _Tile(head, min(together, heads - head), row, rows, seen)

    def rooms(self) -> tuple[Tensor, Tensor]:
        """For a tile of a product's results, and for what is made of them."""
        wide = self.plan.temporary((self._room,), self.working)
        same = self.dtype == self.working
        return wide, wide if same else self.plan.temporary((self._room,), self.dtype)

    def _each_item(self, kernel: str, shape: Dims, arrays: dict[str, Tensor], **more: int) -> None:
        count, (_, rows, columns) = math.prod(shape), shape
        stacks = {name: _strided(x) for name, x in arrays.items()}
        sizes = {"count": count, "rows": rows, "columns": columns, **more}
        blocks = min(blocks_for(count), 16 * self.plan.gpu.resident_blocks)
        name = f"{kernel}<{c_type(self.dtype)}>"
        self.plan.launch("fused/attention", name, blocks, **stacks, **sizes)

    def mix(self, y: Tensor, weights: Tensor, v: Tensor) -> None:
        """`y = weights @ v`, which nothing in `v` reaches through a weight of zero."""
        multiply(self.plan, y, weights, v)
        if self.hides:
            arrays = {"y": y, "weights": weights, "v": v}
            self._each_item("SkipZeroWeights", y.shape, arrays, keys=v.shape[1])

    def add_mix(self, sums: Tensor, weights: Tensor, x: Tensor, finite: Tensor) -> None:
        """`sums += weights @ x` in the same way, given the `finite` copy of `x`."""
        multiply(self.plan, sums, weights, finite, accumulate=True)
        if self.hides:
            arrays = {"sums": sums, "weights": weights, "x": x}
            self._each_item("AddNonFinite", x.shape, arrays, keys=sums.shape[1])

    def finite(self, x: Tensor) -> Tensor:
        """If any key is hidden, `x` with zeros for what is not finite."""
        if not self.hides:
            return x
        out = self.plan.temporary(x.shape, x.dtype)
        self._each_item("FiniteCopy", x.shape, {"out": out, "x": x})
        return out

    def weigh(self, tile: _Tile, scores: Tensor, weights: Tensor, *slopes: Tensor) -> None:
        """Fill in a tile's weights. `slopes` are their gradient, and room for the scores'."""
        keys = tile.keys_of(self.k).swap(1, 2)
        multiply(self.plan, tile.scores_in(scores), tile.queries_of(self.q), keys)
        mask, queries = self.mask, self.q.shape[1]
        rows = Walk(mask.shape[:-1], (mask.strides[:-1],)) if mask else Walk((), ((),))
        members: dict[str, Member] = {
            "weights": weights,
            "by_scores": slopes[1] if slopes else None,
            "scores": scores,
            "by_weights": slopes[0] if slopes else None,
            "mask": mask,
            "live": self.live,
            "scale": self.scale,
            "causal": self.causal,
            "rows": tile.rows,
            "queries": queries,
            "first": tile.head * queries + tile.row,
            "mask_step": mask.strides[-1] if mask else 0,
            "mask_rows": rows,
        }
        types = c_type(self.dtype), flash_attention.mask_type(mask), int(bool(slopes))
        job = f"AttentionWeights<{', '.join(map(str, types))}, {rows.c_type}>"
        sets = Sets(1, tile.heads * tile.rows, tile.keys, tile.pitch)
        run_sets(self.plan, "attention", job, members, sets, pack_count(scores, weights))


def _attend(plan: Plan, y: Tensor, row_stats: None, **arguments: Any) -> None:
    if flash_attention.takes(plan, arguments["q"], arguments["v"]):
        flash_attention.attend(plan, y=y, **arguments)
        return
    a = _Attention(plan, **arguments)
    direct = _stack(y)
    out = direct or plan.temporary((math.prod(y.shape[:-2]), *y.shape[-2:]), y.dtype)
    scores, weights = a.rooms()
    for tile in a.tiles:
        a.weigh(tile, scores, weights)
        a.mix(tile.queries_of(out), tile.scores_in(weights), tile.keys_of(a.v))
    if not direct:
        copy(plan, y, out.reshape(*y.shape))


def _attend_backward(
    plan: Plan,
    dq: Tensor,
    dk: Tensor,
    dv: Tensor,
    g: Tensor,
    y: Tensor,
    row_stats: Tensor | None,
    **arguments: Any,
) -> None:
    if row_stats:
        arguments["live"] = dense(row_stats, BOOL, math.prod(g.shape[:-1]))
    if flash_attention.takes(plan, arguments["q"], arguments["v"]):
        flash_attention.attend(plan, dq=dq, dk=dk, dv=dv, g=g, **arguments)
        return
    a = _Attention(plan, **arguments)
    g = a.operand(g)
    by_q, *results = dq.reshape(*a.q.shape), dk.reshape(*a.k.shape), dv.reshape(*a.v.shape)
    # The gradients of keys and values add up over the tiles' rows, and are zero if none sees them.
    summed = a.tiles[0].row > 0 or a.tiles[0].keys < a.k.shape[1]
    by_k, by_v = (plan.zeros(x.shape, a.working) for x in results) if summed else results
    (scores, weights), (by_weights, by_scores) = a.rooms(), a.rooms()
    # A query or key that is not finite has slopes of 0 or NaN, so what it holds is not needed.
    q, k = a.finite(a.q), a.finite(a.k)
    finite_g = a.finite(g) if summed else g
    for tile in a.tiles:
        slopes, by_tile = tile.queries_of(g), tile.scores_in(by_scores)
        multiply(plan, tile.scores_in(by_weights), slopes, tile.keys_of(a.v).swap(1, 2))
        a.weigh(tile, scores, weights, by_weights, by_scores)
        multiply(plan, tile.queries_of(by_q), by_tile, tile.keys_of(k))
        multiply(plan, tile.keys_of(by_k), by_tile.swap(1, 2), tile.queries_of(q), summed)
        product = tile.keys_of(by_v), tile.scores_in(weights).swap(1, 2), slopes
        if summed:
            a.add_mix(*product, tile.queries_of(finite_g))
        else:
            a.mix(*product)
    if summed:
        copy(plan, results[0], by_k)
        copy(plan, results[1], by_v)


KERNELS: dict[str, Callable[..., None]] = {
    "attention": _attend,
    "attention_backward": _attend_backward,
}
