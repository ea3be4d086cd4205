"""A backward pass that hands out the gradients of some leaves as soon as they are complete.

An ordinary pass reaches the leaves last, since they are the oldest nodes. Data-parallel training
wants to send each gradient while the others are still being computed.
"""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from xtensor._native import Array, Node, as_constant, set_scalar
from xtensor.autograd._graph import BackwardPass, accumulate_grads, ancestry
from xtensor.autograd._live import Live
from xtensor.autograd._tape import TAPE

# If this is set, `backward` gives it each pass that is ready to run. It either runs and finishes
# the pass and returns True, or leaves it alone. The passes of `grad` and `vjp` never come here.
driver: Callable[["SteppedPass"], bool] | None = None


class SteppedPass(BackwardPass):
    """Call `watch`, `run_steps` and `finish`, in that order."""

    def __init__(
        self,
        like: BackwardPass,
        seeds: Sequence[tuple[Node, Array, Live | None]],
        targets: Collection[Node] | None,
    ) -> None:
        super().__init__(like.retain, like.differentiable, like.relevant)
        self.seeds, self.targets = seeds, targets

    def watch(self, leaves: Sequence[Array]) -> list[int]:
        """The positions of the leaves that the pass leads to, in their order of completion."""
        # Nodes take their turns from the newest to the oldest, so a leaf's gradient is complete
        # once the oldest node that used it has had its turn.
        first_use: dict[Node | None, float] = {node: math.inf for node, _, _ in self.seeds}
        for node in ancestry([*first_use]):
            for parent in node.parents:
                first_use.setdefault(parent, node.number)
        self._positions = {
            node: position
            for position, node in enumerate(map(TAPE.get, leaves))
            if node and node in first_use and (self.targets is None or node in self.targets)
        }
        # A stack, with the next leaf to be complete on top.
        self._waiting = sorted(self._positions, key=first_use.__getitem__)
        self._first_use = {node: first_use[node] for node in self._waiting}
        return [self._positions[node] for node in reversed(self._waiting)]

    def run_steps(
        self, take: Callable[[int, Array | None], None], between: Callable[[], None]
    ) -> None:
        """Run the pass, and call `between` before each node's turn. No `grad` changes yet.

        `take` gets the position and the gradient of each leaf that `watch` has listed, or None if
        no gradient came after all. A gradient may be wider than its leaf, and must not be changed.
        """
        self._take, self._between = take, between
        self._found = self.run(self.seeds, self.targets)
        while self._waiting:
            take(self._positions[self._waiting.pop()], None)

    def finish(self, grads: Iterable[tuple[Array, Array]]) -> None:
        """Give these leaves these values as their `grad`, and add to the others as usual."""
        accumulate_grads(self._found)
        for leaf, values in grads:
            node = TAPE.get(leaf)
            if node in self._found and self.differentiable:  # it keeps the history that it has
                as_constant(node.grad)[...] = values
            elif node:
                node.grad = set_scalar(values, False)

    def drain(
        self, targets: Collection[Node] | None, keep: Callable[[Node, Array, bool], None], /
    ) -> None:
        def keep_or_hand_out(node: Node, g: Any, owned: bool) -> None:
            is_watched = node in self._positions
            if self._waiting and self._waiting[-1] is node:
                self._waiting.pop()
                self._take(self._positions[node], as_constant(g))
            if self.differentiable or not is_watched:
                keep(node, g, owned)

        super().drain(self, keep_or_hand_out)  # type: ignore[arg-type]

    def __contains__(self, node: Node) -> bool:
        """Whether a node's gradient is to be kept. The native loop asks before each node's turn."""
        waiting = self._waiting
        # If it is a leaf's own turn, the loop has already taken its gradient out of `held`.
        while waiting and self._first_use[waiting[-1]] > node.number and waiting[-1] is not node:
            leaf = waiting.pop()
            g = self.held.get(leaf) if self.differentiable else self.held.pop(leaf, None)
            self._take(self._positions[leaf], None if g is None else as_constant(g))
        self._between()
        return node.keeps_grad if self.targets is None else node in self.targets
