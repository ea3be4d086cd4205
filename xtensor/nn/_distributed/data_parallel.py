"""A module whose gradients are averaged over the ranks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from xtensor.nn._checks import number
from xtensor.nn._distributed.averaging import Replica, layout_of
from xtensor.nn._distributed.collectives import broadcast_all
from xtensor.nn._distributed.world import world_for
from xtensor.nn._module import Module, _distinct

_NAME = "DistributedDataParallel"


class DistributedDataParallel(Module):
    """Trains one model on all ranks, each with data of its own. Every rank must wrap its model.

    The parameters of rank 0 replace those of the others. From then on, a `backward` that reaches
    them leaves in each `grad` the mean over the ranks, which it sends in buckets of up to
    `bucket_cap_mb` MiB while it runs: by default a quarter of the gradients, from 1 to 25 MiB. With
    `broadcast_buffers`, all ranks get rank 0's buffers at the start and after each such pass.
    Calling the model never communicates.

    Unused parameters are always found, so `find_unused_parameters` makes no difference.
    """

    def __init__(
        self,
        module: Module,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"{_NAME}: needs a Module, not a {type(module).__name__}")
        cap = None if bucket_cap_mb is None else number(_NAME, "bucket_cap_mb", bucket_cap_mb, 0)
        self.module, self.broadcast_buffers = module, bool(broadcast_buffers)
        self.bucket_bytes_cap = None if cap is None else cap * 2**20
        replica = Replica(module, self.broadcast_buffers, self.bucket_bytes_cap)
        if world := world_for(_NAME):
            parameters, buffers = replica.members()
            options = [f"bucket_cap_mb={cap}", f"broadcast_buffers={self.broadcast_buffers}"]
            with world:
                world.agree(_NAME, options + layout_of(parameters + buffers))
                broadcast_all(world, _NAME, [x for _, x in _distinct(parameters + buffers)])
        self._replica = replica.enrol(is_copy=False)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_replica"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        replica = Replica(self.module, self.broadcast_buffers, self.bucket_bytes_cap)
        self._replica = replica.enrol(is_copy=True)

    def forward(self, *args: Any, **options: Any) -> Any:
        """Call the wrapped module."""
        return self.module(*args, **options)

    @property
    def require_backward_grad_sync(self) -> bool:
        """Whether `backward` averages. `no_sync` sets it for a block."""
        return not self._replica.is_paused

    @require_backward_grad_sync.setter
    def require_backward_grad_sync(self, required: bool) -> None:
        self._replica.is_paused = not required

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Within this block, `backward` only adds to this rank's gradients.

        The first pass after it averages the sums.
        """
        before, self._replica.is_paused = self._replica.is_paused, True
        try:
            yield
        finally:
            self._replica.is_paused = before
