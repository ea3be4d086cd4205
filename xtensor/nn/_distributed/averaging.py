"""What a backward pass does when it reaches the parameters of wrapped models.

The ranks first tell each other which parameters they will have gradients for, and from that all
make the same buckets. So what is unused on some ranks is zero there, and what is unused on all is
never sent.
"""

import threading
from itertools import count
from typing import NamedTuple, TypeAlias
from weakref import WeakValueDictionary

from xtensor import _native
from xtensor._native import Array
from xtensor.autograd import _stepped
from xtensor.nn._distributed.buckets import Buckets
from xtensor.nn._distributed.collectives import broadcast_all, describe
from xtensor.nn._distributed.world import SIZE, World, world_for
from xtensor.nn._module import Module, _distinct, _join

_NAME = "backward"
Members: TypeAlias = list[tuple[str, Array]]
Key: TypeAlias = tuple[int, str]  # the number of a model, and the name of a parameter in it

_replicas: "WeakValueDictionary[int, Replica]" = WeakValueDictionary()  # by the module's `id`
# Ranks know a model by its number. All of them wrap each model, but one alone may make a copy of a
# wrapper. So copies are counted apart, and only once they are trained.
_wrapped, _copied = count(1), count(-1, -1)
_averaging = threading.Lock()


class Replica:
    """This rank's copy of a wrapped model."""

    def __init__(self, module: Module, shares_buffers: bool, bucket_bytes: float | None) -> None:
        self.module, self.shares_buffers, self.bucket_bytes = module, shares_buffers, bucket_bytes
        self.number = 0
        self.is_paused = False  # as within `no_sync`
        self.first_parameters = set(module.parameters())

    def enrol(self, is_copy: bool) -> "Replica":
        """Have backward passes average the gradients, for as long as the result lives.

        All wrappers of one module share the result, so it does not matter when each is collected.
        """
        if SIZE > 1:
            _stepped.driver = _drive
        if is_copy:
            return _replicas.setdefault(id(self.module), self)
        shared = _replicas[id(self.module)] = _replicas.pop(id(self.module), self)  # as the newest
        vars(shared).update(vars(self), number=next(_wrapped), is_paused=shared.is_paused)
        return shared

    def members(self) -> tuple[Members, Members]:
        """The parameters, and the buffers that rank 0 decides, under each of their names.

        A buffer that is read-only is replaced with a copy.
        """
        parameters: Members = []
        buffers: Members = []
        for path, owner in self.module._walk(""):
            parameters += [(_join(path, name), x) for name, x in owner._own_parameters()]
            for name, x in owner._own_buffers() if self.shares_buffers else ():
                if _native.is_readonly(x):
                    setattr(owner, name, x := x.copy())
                buffers.append((_join(path, name), x))
        return parameters, buffers


def layout_of(members: Members) -> list[str]:
    """What must be the same on all ranks, which includes the ties between members."""
    return [describe(repr(name), x) for name, x in _distinct(members)]


class _Report(NamedTuple):
    """What a rank knows before its pass begins."""

    reached: list[Key]  # in the order in which their gradients will be complete
    holding: list[Key]  # those that have a `grad` already
    layouts: dict[int, list[str]]  # by the model's number


def _drive(flow: _stepped.SteppedPass) -> bool:
    """Run a pass and average its gradients, unless it reaches no model that asks for that."""
    members = {
        replica: replica.members() for replica in _replicas.values() if not replica.is_paused
    }
    # A parameter that several models share goes by its name in the first.
    first: dict[int, tuple[Replica, str, Array]] = {}
    for replica, (parameters, _) in members.items():
        for name, x in parameters:
            first.setdefault(id(x), (replica, name, x))
    owned = list(first.values())
    if not (owned and (reached := flow.watch([x for _, _, x in owned]))):
        return False
    for replica, name, x in (owned[position] for position in reached):
        replica.number = replica.number or next(_copied)
        if x not in replica.first_parameters:
            raise RuntimeError(
                f"{_NAME}: the parameter {name!r} is newer than its DistributedDataParallel, and "
                "may differ between the ranks; wrap the model again"
            )
    world = world_for(_NAME)
    assert world
    if not _averaging.acquire(blocking=False):
        raise RuntimeError(
            f"{_NAME}: another pass is averaging gradients, around this one or in another thread; "
            "use no_sync for all but one, or autograd.checkpoint to compute values again"
        )
    try:
        with world:
            keyed = [((replica.number, name), x) for replica, name, x in owned]
            means = _communicate(world, flow, keyed, reached, members)
    finally:
        _averaging.release()
    flow.finish(means)
    return True


def _communicate(
    world: World,
    flow: _stepped.SteppedPass,
    keyed: list[tuple[Key, Array]],
    reached: list[int],
    members: dict[Replica, tuple[Members, Members]],
) -> list[tuple[Array, Array]]:
    """Agree on the buckets, run the pass, and share the buffers. Return what `_run` does."""
    report = _Report(
        [keyed[position][0] for position in reached],
        [key for key, x in keyed if x.grad is not None],
        {r.number: layout_of(own + shared) for r, (own, shared) in members.items()},
    )
    models, order = _plan(world, world.exchange(_NAME, report))
    involved = sorted((r for r in members if r.number in models), key=lambda r: r.number)
    caps = [r.bucket_bytes for r in involved if r.bucket_bytes is not None]
    means = _run(world, flow, keyed, report, order, min(caps, default=None))
    buffers = _distinct([buffer for replica in involved for buffer in members[replica][1]])
    broadcast_all(world, _NAME, [x for _, x in buffers])
    return means


def _plan(world: World, reports: list[_Report]) -> tuple[set[int], list[Key]]:
    """The models that any rank reaches, and those of their parameters that may have gradients."""
    if all(report is reports[0] for report in reports):
        reports = reports[:1]
    reached = dict.fromkeys(key for report in reports for key in report.reached)
    models = {model for model, _ in reached}
    absent = ["no such model, or has it under no_sync"]
    for model in sorted(models):
        world.require_same(_NAME, [report.layouts.get(model, absent) for report in reports])
    holding = [key for report in reports for key in report.holding if key[0] in models]
    # What no pass will add to can go first.
    return models, [*dict.fromkeys(key for key in holding if key not in reached), *reached]


def _run(
    world: World,
    flow: _stepped.SteppedPass,
    watched: list[tuple[Key, Array]],
    report: _Report,
    order: list[Key],
    bucket_bytes: float | None,
) -> list[tuple[Array, Array]]:
    """Run the pass. Return each parameter that has a gradient on some rank, with the mean."""
    parameters = dict(watched)
    buckets = Buckets(world, [parameters[key] for key in order], bucket_bytes)
    given = set(report.holding)

    def take(position: int, g: Array | None) -> None:
        key, x = watched[position]
        buckets.put(x, g)
        if g is not None:
            given.add(key)

    for key in set(order).difference(report.reached):
        buckets.put(parameters[key], None)
    flow.run_steps(take, buckets.make_progress)
    # A rule may give no gradient to what it reaches, which only shows now.
    with world:  # with buckets on their way, even a mismatch breaks off the caller's block
        own = [key for key in order if key not in given]
        lacking = world.exchange(f"the end of {_NAME}", own, buckets.make_progress)
    unused = {id(parameters[key]) for key in set(lacking[0]).intersection(*lacking)}
    return [(x, mean) for x, mean in buckets.means() if id(x) not in unused]
