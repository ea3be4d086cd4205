"""A generator's state: its seed and its count of draws, across threads and forks."""

import os
from collections.abc import Iterable
from operator import index
from typing import Any, Self
from weakref import WeakKeyDictionary

from xtensor import _native
from xtensor._core.device import Device
from xtensor._namespace.common.defaults import resolve_device
from xtensor._namespace.extra.random_arguments import result_shape
from xtensor._namespace.extra.random_sampling import Stream
from xtensor._namespace.standard.data_types import uint64

# The generators that took a seed from the operating system, and the seed that each took.
_unseeded: "WeakKeyDictionary[_Seeded, int]" = WeakKeyDictionary()


def _after_fork() -> None:
    """Give a child draws of its own, except from a seed or a state that the program chose."""
    for generator, seed in list(_unseeded.items()):
        if generator.state[0] == seed:
            generator._start(None)


os.register_at_fork(after_in_child=_after_fork)


def _word(what: str, value: Any) -> int:
    word = index(value)
    if not 0 <= word < 2**64:
        raise ValueError(f"Generator: {what} must be from 0 to 2**64 - 1, not {word}")
    return word


class _Seeded:
    """Hands out one stream of bits for each draw."""

    def __init__(self, seed: int | None = None) -> None:
        self._start(seed)

    def _start(self, seed: int | None) -> None:
        if seed is None:
            # 63 bits, so that the state fits an int64 array.
            seed = _unseeded[self] = int.from_bytes(os.urandom(8)) >> 1
        self.state = seed, 0

    @property
    def state(self) -> tuple[int, int]:
        """The seed, and how many arrays have been drawn. Set it to go on from there."""
        return self._state

    @state.setter
    def state(self, state: Iterable[Any]) -> None:
        words = tuple(state)
        if len(words) != 2:
            raise ValueError(f"Generator: a state is two integers, not {len(words)}")
        self._state = _word("the seed", words[0]), _word("the number of draws", words[1])

    def __repr__(self) -> str:
        return "<Generator with seed {} after {} draws>".format(*self._state)

    def _next(self, device: Device) -> Stream:
        return Stream(*_native.next_draw(generator=self), device)

    def spawn(self, n_children: int) -> list[Self]:
        """New generators with independent streams. Their seeds are one draw of this generator."""
        shape = result_shape("spawn", index(n_children))
        stream = self._next(resolve_device("cpu"))
        children = [type(self)(seed) for seed in (stream.words(shape, uint64) >> 1).tolist()]
        if _unseeded.get(self) == stream.key:
            _unseeded.update({child: child.state[0] for child in children})
        return children
