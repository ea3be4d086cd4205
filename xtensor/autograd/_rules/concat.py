"""`concat`, which has a node of its own because it takes any number of operands."""

from itertools import accumulate, pairwise

import xtensor as xt
from xtensor import _native
from xtensor._namespace.common.arguments import along
from xtensor._namespace.common.dtypes import is_floating
from xtensor._native import Array, Node
from xtensor.autograd._graph import BackwardPass
from xtensor.autograd._layers import REVERSE, AnyPrimitive
from xtensor.autograd._live import Live, from_mask, mask_of
from xtensor.autograd._tape import Tape


class _Concat(Node):
    __slots__ = ("axis", "lengths")
    axis: int
    lengths: list[int]

    def propagate(self, g: Array, owned: bool, live: Live | None, flow: BackwardPass) -> None:
        bounds, mask = pairwise(accumulate(self.lengths, initial=0)), mask_of(live)
        for parent, (start, stop) in zip(map(flow.wanted, self.parents), bounds, strict=True):
            if parent:
                key = along(self.axis, slice(start, stop))
                own = None if mask is None else xt.broadcast_to(mask, self.shape)[key]
                flow.send(parent, g[key], False, from_mask(own))


def _record_concat(tape: Tape, primitive: AnyPrimitive, *arrays: Array, axis: int) -> Array:
    y = tape.forward(_native.concat, *arrays, axis=axis)
    if tape.records and is_floating(y.dtype):
        node = _Concat(y, *map(tape.node_of, arrays))
        node.axis = int(axis) % y.ndim
        node.lengths = [part.shape[node.axis] for part in arrays]
        tape.set(y, node)
    return y


REVERSE.define(_native.concat, _record_concat)
