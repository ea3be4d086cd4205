"""Random use and misuse, under Hypothesis, which shrinks a failure, and in plain, faster loops.

XTENSOR_TEST_STEPS sets the length of each loop, and XTENSOR_TEST_SEED where it starts.
"""

import os
import random

import pytest
from arrays import quiet
from bad_calls import NAMES, BadCalls
from bad_capsules import BadCapsules
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from mirror import Mirror
from processes import linux_only

import xtensor as xt

pytestmark = linux_only
STEPS = int(os.environ.get("XTENSOR_TEST_STEPS", "4000"))
SEED = int(os.environ.get("XTENSOR_TEST_SEED", "0"))
randoms = st.randoms(use_true_random=True)


@pytest.fixture(autouse=True, scope="module")
def _started():
    """OpenBLAS ends the process if it cannot get its buffers, so it takes them before any cap."""
    xt.linalg.inv(xt.eye(300, device="cpu"))
    xt.exp(xt.ones(10**6, device="cpu"))


@pytest.fixture
def bad_calls(tmp_path):
    state = xt.random.get_state()
    # `__array__` hands its cast to NumPy, which warns of NaN and of imaginary parts.
    with quiet():
        yield BadCalls(tmp_path)
    xt.random.set_state(state)


class Mirrored(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.mirror = Mirror()

    @rule(name=st.sampled_from(Mirror.STEPS), rng=randoms)
    def step(self, name, rng):
        self.mirror.step(rng, name)

    @invariant()
    def every_array_and_export_agrees_with_numpy(self):
        self.mirror.check()


TestMirrored = Mirrored.TestCase


def test_every_public_name_takes_bad_arguments(bad_calls, capped):
    @settings(max_examples=max(1, settings().max_examples // 10))
    @given(randoms)
    def call_each(rng):
        capped()
        for name in NAMES:
            bad_calls.step(rng, name)

    call_each()
    assert min(bad_calls.outcomes["returned"], bad_calls.outcomes["refused"]) > len(NAMES) / 10


@given(randoms)
def test_a_capsule_is_read_rightly_or_refused(rng):
    BadCapsules().step(rng)


@pytest.mark.parametrize("kind", ["mirror", "calls", "capsules"])
def test_a_long_run(kind, bad_calls, capped):
    subject = {"mirror": Mirror(), "calls": bad_calls, "capsules": BadCapsules()}[kind]
    for seed in range(SEED, SEED + STEPS):
        if seed % 1000 == 0:
            capped()
        try:
            subject.step(random.Random(seed))
        except Exception as error:
            error.add_note(f"in step {seed}")
            raise
    print(f"{kind}: {dict(subject.outcomes)}")
    assert min(subject.outcomes["returned"], subject.outcomes["refused"]) > STEPS / 50
