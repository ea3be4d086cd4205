"""`nn.optim.lr_scheduler` beside PyTorch's, and resumed in every order."""

import copy
import inspect
import math
import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pytest
from torch_twins import grid, torch

import xtensor as xt
from xtensor import nn
from xtensor.nn import optim
from xtensor.nn.optim import lr_scheduler as own

theirs = torch.optim.lr_scheduler
pytestmark = pytest.mark.filterwarnings("ignore:Detected call of", "ignore:The epoch parameter")

METRICS = [5, 4, 4, 3.9, 4.2, 3.9, 3, 3.1, math.nan, 3, 2.9, 6, 6, 6.1, 2, 2, 2, 2, 2, 2]
CYCLE = {"max_lr": [1, 2], "total_steps": 20}


class Decay:
    def __init__(self):
        self.factor = 1.0

    def __call__(self, epoch):
        self.factor *= 0.9
        return self.factor


def warm_up(library, optimizer):
    class WarmUp(library.LRScheduler):
        def __init__(self, optimizer, length):
            self.length, self.seen = length, []
            super().__init__(optimizer)

        def get_lr(self):
            self.seen.append(self.last_epoch)
            return [base * min(1, self._step_count / self.length) for base in self.base_lrs]

    return [WarmUp(optimizer, 12)]


def single(name, **options):
    def build(library, optimizer):
        return [getattr(library, name)(optimizer, **options)]

    return pytest.param(build, id=f"{name}{[*options.values()]}".replace(" ", ""))


def sequence(library, o):
    parts = [
        library.LinearLR(o, 0.1, total_iters=3),
        library.ConstantLR(o, 0.5, 2),
        library.CosineAnnealingLR(o, 5),
        library.CosineAnnealingWarmRestarts(o, 2),
        library.ExponentialLR(o, 0.5),
    ]
    return [library.SequentialLR(o, parts, [3, 7, 11, 16])]


def side_by_side(library, o):
    return [library.LinearLR(o, 0.2), library.CosineAnnealingLR(o, 30), library.StepLR(o, 3, 0.5)]


SCHEDULES = [
    single("StepLR", step_size=7, gamma=0.5),
    single("MultiStepLR", milestones=[9, 0, 7, 7, 12.0]),
    single("ExponentialLR", gamma=0.9),
    single("ConstantLR", total_iters=7),
    single("LinearLR"),
    single("LinearLR", start_factor=1, end_factor=0, total_iters=11),
    single("CosineAnnealingLR", T_max=6, eta_min=0.01),
    single("CosineAnnealingLR", T_max=20),
    single("CosineAnnealingWarmRestarts", T_0=3),
    single("CosineAnnealingWarmRestarts", T_0=2, T_mult=2, eta_min=0.01),
    *[
        single("OneCycleLR", **CYCLE, **options)
        for options in grid(anneal_strategy=["cos", "linear"], three_phase=[False, True])
    ],
    single(
        "OneCycleLR", max_lr=1, epochs=5, steps_per_epoch=5, pct_start=0.0, cycle_momentum=False
    ),
    single("OneCycleLR", **CYCLE, base_momentum=[0.1, 0.2], div_factor=3, final_div_factor=7),
    *[
        single("ReduceLROnPlateau", patience=1, threshold=0.1, **options)
        for options in grid(mode=["min", "max"], threshold_mode=["rel", "abs"])
    ],
    single("ReduceLROnPlateau", patience=0, factor=0.5, cooldown=2, min_lr=[0.02, 0], eps=0.04),
    lambda library, o: [library.LambdaLR(o, [lambda epoch: 1 / (1 + epoch), Decay()])],
    lambda library, o: [library.ChainedScheduler(side_by_side(library, o))],
    lambda library, o: [library.ExponentialLR(o, 0.9), library.ReduceLROnPlateau(o, patience=0)],
    warm_up,
    sequence,
    side_by_side,
]


def optimizer_of(library, kind="SGD"):
    leaf = nn.Parameter if library is own else lambda x: torch.nn.Parameter(torch.tensor(x))
    groups = [{"params": [leaf([1.0])]}, {"params": [leaf([1.0])], "lr": 0.5}]
    return getattr(optim if library is own else torch.optim, kind)(groups, lr=0.1)


def options_of(optimizer):
    return [[g["lr"], *g.get("betas", [g.get("momentum")])] for g in optimizer.param_groups]


def run(optimizer, schedulers, metrics):
    """All that can be seen before the first step and after each."""
    seen = []
    for step in range(len(metrics) + 1):
        seen.append([*np.ravel(options_of(optimizer))])
        for scheduler in schedulers:
            seen[-1] += scheduler.get_last_lr()
        if step < len(metrics):
            optimizer.step()
            for s in schedulers:
                s.step(metrics[step]) if "Plateau" in type(s).__name__ else s.step()
    return seen


def start(build, library=own, kind="SGD"):
    return (optimizer := optimizer_of(library, kind)), build(library, optimizer)


def states(optimizer, schedulers):
    return dict(enumerate(part.state_dict() for part in (optimizer, *schedulers)))


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("build", SCHEDULES)
@pytest.mark.parametrize("kind", ["SGD", "Adam"])
def test_rates_momenta_and_states_are_pytorchs(build, kind, tmp_path):
    first, other = start(build, own, kind), start(build, theirs, kind)
    assert_same(run(*first, METRICS[:7]), run(*other, METRICS[:7]))
    for a, b in zip(first[1], other[1], strict=True):
        assert a.state_dict().keys() == b.state_dict().keys()
        assert a.last_epoch == getattr(b, "last_epoch", 7)
    torch.save(states(*other), tmp_path / "run")
    optimizer, schedulers = second = start(build, own, kind)
    for part, state in zip(
        [optimizer, *schedulers], nn.load(tmp_path / "run").values(), strict=True
    ):
        part.load_state_dict(state)
    expected = run(*other, METRICS[7:])
    assert_same(run(*first, METRICS[7:]), expected)
    assert_same(run(*second, METRICS[7:]), expected)
    optimizer.load_state_dict(other[0].state_dict())  # a linear cycle ends below zero


@pytest.mark.parametrize("build", SCHEDULES)
def test_a_run_resumes_whatever_the_order(build, tmp_path):
    unbroken = start(build)
    run(*unbroken, METRICS[:7])
    nn.save(states(*unbroken), tmp_path / "run")
    saved, twin = nn.load(tmp_path / "run"), copy.deepcopy(unbroken)
    expected = run(*unbroken, METRICS[7:])
    assert run(*twin, METRICS[7:]) == expected
    for order in permutations(saved):
        optimizer, schedulers = start(build)
        for index in order:
            [optimizer, *schedulers][index].load_state_dict(saved[index])
        assert run(optimizer, schedulers, METRICS[7:]) == expected
        (optimizer := optimizer_of(own)).load_state_dict(saved[0])
        schedulers = build(own, optimizer)
        for index in filter(None, order):
            schedulers[index - 1].load_state_dict(saved[index])
        assert run(optimizer, schedulers, METRICS[7:]) == expected
    for index, scheduler in enumerate(schedulers, 1):  # back again, without the optimiser's state
        scheduler.load_state_dict(saved[index])
    assert run(optimizer, schedulers, METRICS[7:]) == expected


@pytest.mark.parametrize("build", SCHEDULES[:10])
def test_a_run_resumes_from_last_epoch(build):
    optimizer, (scheduler,) = start(build)
    run(optimizer, [scheduler], METRICS[:7])
    (resumed := optimizer_of(own)).load_state_dict(optimizer.state_dict())
    names = list(inspect.signature(type(scheduler)).parameters)[1:-1]
    twin = type(scheduler)(resumed, *[getattr(scheduler, name) for name in names], last_epoch=6)
    assert_same(run(resumed, [twin], METRICS), run(optimizer, [scheduler], METRICS))


@pytest.mark.parametrize("build", SCHEDULES[:10])
def test_a_jump_to_an_epoch(build):
    (_, (a,)), (_, (b,)) = start(build), start(build, theirs)
    for epoch in 9, 2.5, None if "Warm" in type(a).__name__ else 0, 14:
        a.step(epoch), b.step(epoch)
        assert_same([a.last_epoch, *a.get_last_lr()], [b.last_epoch, *b.get_last_lr()])


def test_a_rate_that_is_set_after_the_optimiser_is_loaded_stays():
    optimizer = optimizer_of(own)
    scheduler = own.StepLR(optimizer, 2)
    saved = states(optimizer, [scheduler])
    optimizer.load_state_dict(saved[0])
    optimizer.param_groups[0]["lr"] = 7
    scheduler.load_state_dict(saved[1])
    assert optimizer.param_groups[0]["lr"] == 7


def test_a_pickle_keeps_the_optimiser_and_names_nothing_private():
    unbroken = start(sequence)
    run(*unbroken, METRICS[:7])
    data = pickle.dumps(unbroken)
    assert b"nn._" not in data
    assert run(*pickle.loads(data), METRICS[7:]) == run(*unbroken, METRICS[7:])


def factors(build, count):
    scheduler = build(optimizer := optim.SGD([nn.Parameter([1])], lr=1))
    return [row[0] for row in run(optimizer, [scheduler], range(count - 1))]


def nested(o, **options):
    chain = own.ChainedScheduler([own.ConstantLR(o, 0.1, 1), own.ExponentialLR(o, 0.5)])
    inner = own.SequentialLR(o, [own.ConstantLR(o, 0.3), own.ConstantLR(o, 0.4)], [2])
    return own.SequentialLR(o, [chain, inner], [2], **options)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (partial(own.LinearLR, total_iters=0), [1, 1]),
        (partial(own.LinearLR, start_factor=0.25, total_iters=1.5), [0.25, 0.75, 1, 1]),
        (partial(own.ConstantLR, total_iters=0), [1, 1]),
        (partial(own.ConstantLR, factor=0, total_iters=2), [0, 0, 1, 1]),
        (partial(own.StepLR, step_size=1.5), [1, 1, 0.1, 0.01, 0.01]),
        (partial(own.MultiStepLR, milestones=np.array([1.5])), [1, 1, 0.1]),
        (partial(own.OneCycleLR, max_lr=1, total_steps=2, pct_start=0.5), [1, 4e-6]),
        (nested, [0.1, 0.5, 0.3, 0.3, 0.4]),
        (partial(nested, last_epoch=2), [0.3, 0.4]),
    ],
)
def test_schedules_that_pytorch_gets_wrong_or_fails_on(build, expected):
    assert_same(factors(build, len(expected)), expected)


@pytest.mark.parametrize("convert", [lambda x: nn.Parameter([x]).sum(), np.float32, xt.asarray])
def test_a_plateau_of_arrays_with_a_group_that_comes_late(convert):
    scheduler = own.ReduceLROnPlateau(optimizer := optimizer_of(own), patience=0, min_lr=0.02)
    scheduler.step(convert(2))
    optimizer.add_param_group({"params": nn.Parameter([1]), "lr": 1})
    scheduler.step(convert(3))
    assert scheduler.get_last_lr() == [0.02, 0.05, 0.1] and type(scheduler.best) is float


@pytest.mark.parametrize("name", own.__all__)
def test_arguments_have_the_names_places_and_defaults_of_torch(name):
    found, expected = (inspect.signature(getattr(m, name)).parameters for m in (own, theirs))
    assert [(p.name, p.default) for p in found.values()] == [
        (p.name, p.default) for p in expected.values()
    ]


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (TypeError, "StepLR: needs an Optimizer", lambda o: own.StepLR(nn.ReLU(), 1)),
        (ValueError, "step_size", lambda o: own.StepLR(o, 0)),
        (ValueError, "gamma", lambda o: own.ExponentialLR(o, math.nan)),
        (KeyError, "initial_lr", lambda o: own.StepLR(o, 1, last_epoch=3)),
        (ValueError, "start_factor", lambda o: own.LinearLR(o, 0)),
        (ValueError, "1 values.*2 groups", lambda o: own.LambdaLR(o, [abs])),
        (TypeError, "must be a function", lambda o: own.LambdaLR(o, 0.5)),
        (ValueError, "needs total_steps", lambda o: own.OneCycleLR(o, 1, epochs=3)),
        (ValueError, "max_momentum", lambda o: own.OneCycleLR(o, 1, 9, max_momentum=[1])),
        (ValueError, "'cos' or 'linear'", lambda o: own.OneCycleLR(o, 1, 9, anneal_strategy="")),
        (ValueError, "no momentum", lambda o: own.OneCycleLR(optimizer_of(own, "Adagrad"), 1, 9)),
        (ValueError, "factor must be below 1", lambda o: own.ReduceLROnPlateau(o, factor=1)),
        (ValueError, "one number", lambda o: own.ReduceLROnPlateau(o).step(xt.ones(2))),
        (ValueError, "a metric", lambda o: own.ChainedScheduler([own.ReduceLROnPlateau(o)])),
        (ValueError, "another", lambda o: own.SequentialLR(o, start(sequence)[1], [])),
        (ValueError, "need 0 milestones", lambda o: own.SequentialLR(*start(sequence), [1])),
        (ValueError, "in order", lambda o: own.SequentialLR(*start(side_by_side), [2, 1])),
        (NotImplementedError, "get_lr", lambda o: own.LRScheduler(optimizer_of(own))),
    ],
)
def test_a_refusal_leaves_the_optimiser_alone(error, message, call):
    optimizer = optimizer_of(own)
    before = optimizer.state_dict()
    with pytest.raises(error, match=message):
        call(optimizer)
    assert optimizer.state_dict() == before


def test_a_refused_step_or_state_changes_nothing():
    optimizer = optimizer_of(own)
    cycle = own.OneCycleLR(optimizer, 1, 1)
    chain = own.ChainedScheduler([cycle, own.StepLR(optimizer, 1)])
    early = chain.state_dict()
    chain.step()
    before = states(optimizer, [chain])
    with pytest.raises(ValueError, match="step 2, but total_steps is 1"):
        chain.step()
    with pytest.raises(ValueError, match=r"lacks the keys \['step_size', 'gamma'\]"):
        chain.load_state_dict(early | {"_schedulers": early["_schedulers"][:1] * 2})
    with pytest.raises(ValueError, match="for 1 groups, but there are 2"):
        cycle.load_state_dict(cycle.state_dict() | {"_last_lr": [1]})
    assert states(optimizer, [chain]) == before
