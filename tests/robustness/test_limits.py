"""What docs/limits.md promises."""

import os
import re

import pytest
from bad_values import nested
from processes import linux_only, run

import xtensor as xt
from xtensor import nn

_CAPPED = """
import resource, xtensor as xt
from collections import deque
from xtensor import autograd, nn

def nested(depth, width=1, leaf=1.0):
    return nested(depth - 1, width, [leaf] * width) if depth else leaf

def cycle(*first, kind=list):
    items = kind(first)
    items += [items, items]
    return items

xt.set_num_threads(1)
x, w, tall = xt.ones(3), autograd.variable([1.0, 2, 3]), xt.empty((2**40, 0))
(x + x)[0]  # under XTENSOR_FUSE=all this loads LLVM, whose memory is not to count
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
"""
_DEEP, _NO_ROOM = "ValueError.*64 deep, or contains itself", "MemoryError.*no memory for"
REFUSED = {
    "xt.ones((1,) * 65)": "ValueError.*at most 64 dimensions",
    "xt.ones(range(2**60))": "ValueError.*at most 64 dimensions",
    "xt.stack([xt.ones((1,) * 64)])": "at most 64 dimensions",
    "xt.empty(2**62 + 1, dtype=xt.int8)": "ValueError.*too big",
    "xt.zeros(2**62, dtype=xt.int8)": "MemoryError.*4611686018427387904 bytes",
    "xt.arange(2**31)": "MemoryError",
    "xt.eye(2**20)": "MemoryError",
    "xt.random.normal(size=2**40)": "MemoryError",
    "xt.fft.fft(x, n=2**40)": "MemoryError",
    "nn.Linear(2**20, 2**20)": "MemoryError",
    "xt.asarray(nested(65))": _DEEP,
    "xt.asarray(cycle())": _DEEP,
    "xt.asarray(cycle(kind=deque))": _DEEP,
    "w + cycle()": _DEEP,
    "x[cycle()]": _DEEP,
    "x[...] = cycle()": _DEEP,
    "xt.pad(x, cycle())": _DEEP,
    "autograd.grad(xt.sum)(cycle(1.0))": _DEEP,
    "autograd.grad(xt.sum)(cycle(x))": _DEEP,
    "xt.asarray(cycle(1.0, w))": "ValueError.*contains itself",
    "x + cycle(1.0)": "ValueError",
    "xt.asarray(cycle(w))": "ValueError.*contains itself",
    "x + nested(60, 2)": _NO_ROOM,
    "xt.asarray(nested(4, 1000))": _NO_ROOM,
    "xt.asarray(nested(2, 1000, xt.ones(1000)))": _NO_ROOM,
    "xt.asarray([range(2**20)] * 2**20)": _NO_ROOM,
    "autograd.grad(xt.sum)(nested(60, 2))": _NO_ROOM,
    "xt.unstack(tall)": _NO_ROOM,
    "xt.array_split(x, 10**7)": _NO_ROOM,
    "xt.split(x, range(2**40))": _NO_ROOM,
    "xt.empty((2**20, 2**20, 0)).tolist()": _NO_ROOM,
    "nn.functional.adaptive_avg_pool2d(xt.ones((1, 2, 2)), 2**30)": _NO_ROOM,
    "nn.functional.max_pool2d(xt.ones((1, 2, 2)), 2**30, padding=2**29)": "ValueError.*kernel",
    "xt.einsum(','.join('i' * 65), *[x] * 65)": "ValueError.*at most 64 operands",
    "xt.stack(tall)": "MemoryError",
    "xt.vstack(tall)": "MemoryError",
    "xt.concat(tall, axis=None)": "MemoryError",
    "xt.linalg.svdvals(tall.T)": "ValueError.*too many empty",
    "xt.linalg.inv(tall[..., None][..., :0])": "ValueError.*too many empty",
}


@pytest.fixture(scope="module")
def refusals():
    """Each statement's error, and how far the peak of memory had risen by then, in KiB."""
    lines = run(f"""{_CAPPED}
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
start = peak()
for statement in {list(REFUSED)}:
    try:
        exec(statement)
        print(0, "accepted")
    except Exception as error:
        print(peak() - start, type(error).__name__, error)
    assert xt.sum(x + w).item() == 9
""").splitlines()
    return dict(zip(REFUSED, [line.split(" ", 1) for line in lines], strict=True))


@linux_only
@pytest.mark.parametrize("statement", REFUSED)
def test_what_passes_a_limit_is_refused_before_it_takes_memory(statement, refusals):
    growth, error = refusals[statement]
    assert re.search(REFUSED[statement], error)
    assert int(growth) < 50_000


def test_what_meets_a_limit_works():
    assert xt.asarray(nested(64)).shape == xt.asarray(nested(63, 1, xt.ones(1))).shape == (1,) * 64
    assert xt.asarray(nested(3, 20)).shape == (20, 20, 20)
    assert xt.broadcast_to(xt.ones(1, dtype=xt.int8), 2**62)[-2:].tolist() == [1, 1]
    stack = xt.empty((2**40, 0, 0), dtype=xt.complex64)
    assert (stack @ stack).shape == stack.shape
    assert xt.diff(stack, axis=0, n=2**40 - 3).shape == (3, 0, 0)


def test_a_state_that_contains_itself_is_not_saved(tmp_path):
    state = {}
    state["self"] = state
    with pytest.raises(ValueError, match="contains itself"):
        nn.save(state, tmp_path / "state")
    assert not any(tmp_path.iterdir())


@linux_only
@pytest.mark.parametrize("count", [2, True, [2], xt.asarray(2, device="cpu")], ids=repr)
def test_one_count_is_not_spread_over_a_huge_axis(count, capped):
    repeated = xt.repeat(xt.ones((0, 2**40)), count, axis=1)
    assert repeated.shape == (0, 2**40 if count is True else 2**41)


def test_a_tracked_array_is_found_in_lists_that_repeat():
    w = xt.autograd.variable(2.0)
    plain, row = [1.0, 1.0], [1.0, w]
    xt.sum(xt.ones(2) * [[plain, plain], [plain, row], [row, row]]).backward()
    assert w.grad.item() == 3


@linux_only
def test_everything_works_after_memory_has_run_out():
    program = f"""{_CAPPED}
big, held = autograd.variable(xt.ones(2**21)), []
loss = xt.sum(big * big)
try:
    while True:
        held.append(xt.empty(2**20))
except MemoryError:
    del held[-1]
values = big.detach()
attempts = [
    lambda: big + 1, lambda: xt.sort(values), lambda: xt.fft.fft(values), values.tolist,
    lambda: values.__iadd__(values[::-1]), lambda: loss.backward(retain_graph=True),
]
for attempt in attempts:
    try:
        attempt()
    except MemoryError:
        print("refused", end=" ")
del held
assert big.grad is None and xt.all(values == 1)
loss.backward()
print(xt.all(big.grad == 2), xt.sum(xt.sort(values)), xt.fft.fft(values[:8])[0].real)
"""
    # Under `fuse` a result that nothing refers to takes no memory.
    assert run(program, XTENSOR_FUSE="0") == "refused " * 6 + "True 2097152.0 8.0"


@pytest.mark.skipif(
    "XTENSOR_TEST_HUGE" not in os.environ, reason="takes 7 GB; set XTENSOR_TEST_HUGE"
)
def test_arrays_past_2_to_the_31_elements():
    size = 2**31 + 4099
    x = xt.zeros(size, dtype=xt.int8)
    x[-2], x[[5, size - 1]] = 3, -1
    assert (x + 1)[-3:].tolist() == [1, 4, 0]
    assert xt.sum(x[::-1] + 1).item() == size + 1
    assert xt.sum(x.reshape(3, -1), axis=1).tolist() == [-1, 0, 2]
    assert xt.argmax(x).item() == size - 2
    assert xt.cumulative_sum(x, dtype=xt.int8)[-3:].tolist() == [-1, 2, 1]
    assert xt.nonzero(x)[0].tolist() == [5, size - 2, size - 1]
    assert x[[size - 2, -1, 0]].tolist() == [3, -1, 0]
    gathered = x.reshape(3, -1)[[2, 0, 1]]
    assert gathered[0, -2:].tolist() == [3, -1] and xt.sum(gathered).item() == 1
    del gathered
    ordered = xt.sort(x)
    assert ordered[:3].tolist() + ordered[-2:].tolist() == [-1, -1, 0, 0, 3]
    assert xt.searchsorted(ordered, 3).item() == size - 1
    assert xt.top_k(x, 1).indices.tolist() == [size - 2]
