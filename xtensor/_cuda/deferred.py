"""The stream of deferred work.

Work is put off only on the legacy default stream, which all threads share. It also runs there,
whichever thread or stream needs its results, and its memory comes from that stream's part of
CuPy's pool. So it lies where it would have without `fuse`, only later.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import repeat

from xtensor._cuda import driver

LEGACY_DEFAULT = 1


class DeferredWork:
    def __init__(self, index: int) -> None:
        self._index = index
        self._stream_if_current = driver.stream_if_current(index)

    def is_allowed(self) -> bool:
        return driver.current_stream(self._index) == LEGACY_DEFAULT

    def allocate(self, nbytes: int) -> tuple[int, object]:
        if self.is_allowed():
            return driver.allocate(self._index, nbytes)
        with driver.on_default_stream(self._index):
            return driver.allocate(self._index, nbytes)

    def issue(
        self,
        programs: Sequence[Callable[..., object]],
        words: Sequence[bytes],
        issued: list[object],
    ) -> None:
        """As `_core/python_groups.h` describes it. The current stream then waits for the work."""
        # Ctrl-C comes only between bytecodes, and none runs between a launch and its record.
        launches = map(operator.call, programs, words, repeat(LEGACY_DEFAULT))
        if self._stream_if_current() == LEGACY_DEFAULT:
            issued.extend(launches)
            return
        index, stream = self._index, driver.current_stream(self._index)
        try:
            with driver.on_default_stream(index):
                driver.run_on(index, lambda *_: issued.extend(launches), b"")
        finally:
            if stream != LEGACY_DEFAULT:
                driver.order_streams(index, LEGACY_DEFAULT, index, stream)
