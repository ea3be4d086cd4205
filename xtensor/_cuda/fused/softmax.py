"""Softmax and cross-entropy along the last axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

from xtensor._cuda import driver
from xtensor._cuda.fused.checks import dense, pack_count
from xtensor._cuda.fused.sets import Sets, run_sets
from xtensor._cuda.plan import Member, Plan
from xtensor._cuda.tensor import INT64, Tensor, Word, c_type, working_type


def _rows(x: Tensor) -> Sets:
    return Sets(1, x.size // x.shape[-1], x.shape[-1], x.shape[-1])


def _run(plan: Plan, job: str, logarithm: bool, **arrays: Tensor) -> None:
    """The arrays are the job's members, in order, and the first is its result."""
    out = next(iter(arrays.values()))
    members: dict[str, Member] = {k: dense(x, out.dtype, out.size) for k, x in arrays.items()}
    job = f"{job}<{c_type(out.dtype)}, {int(logarithm)}>"
    run_sets(plan, "softmax", job, members, _rows(out), pack_count(*arrays.values()))


def _softmax(logarithm: bool, plan: Plan, y: Tensor, x: Tensor, axis: int) -> None:
    _run(plan, "Softmax", logarithm, y=y, x=x)


def _softmax_backward(
    logarithm: bool, plan: Plan, dx: Tensor, g: Tensor, y: Tensor, axis: int
) -> None:
    _run(plan, "SoftmaxBackward", logarithm, dx=dx, g=g, y=y)


def _classes(
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignored: int,
    smoothing: Word,
    smoothed: int,
) -> tuple[str, dict[str, Member]]:
    """The jobs' template arguments, and the members of their Classes."""
    rows, count = logits.shape
    members: dict[str, Member] = {
        "logits": logits,
        "targets": dense(target, INT64, rows),
        "weights": dense(weight, logits.dtype, count),
        "smoothing": smoothing,
        "count": count,
        "ignored": ignored,
    }
    return f"<{c_type(logits.dtype)}, {smoothed}>", members


def _cross_entropy(
    plan: Plan, losses: Tensor, row_stats: Tensor, logits: Tensor, **rest: Any
) -> None:
    """The flag says that a row is ignored."""
    types, classes = _classes(logits, **rest)
    (rows, count), device = logits.shape, plan.gpu.index
    members: dict[str, Member] = {
        "losses": dense(losses, logits.dtype, rows),
        "row_stats": dense(row_stats, working_type(logits.dtype), 2 * rows),
        "report": plan.mailbox(),
        "classes": classes,
    }
    run_sets(plan, "softmax", f"CrossEntropy{types}", members, _rows(logits), pack_count(logits))

    def check() -> bool:
        failed, target, skips = driver.collect_mail(device, 3)
        if failed:
            raise IndexError(f"cross_entropy: class {target} is out of range for {count} classes")
        return bool(skips)

    plan.call(check)


def _cross_entropy_backward(
    plan: Plan, dx: Tensor, g: Tensor, logits: Tensor, row_stats: Tensor, **rest: Any
) -> None:
    (types, classes), rows = _classes(logits, **rest), logits.shape[0]
    members: dict[str, Member] = {
        "dx": dense(dx, logits.dtype, logits.size),
        "row_stats": dense(row_stats, working_type(logits.dtype), 2 * rows),
        "g": dense(g, logits.dtype, rows),
        "classes": classes,
    }
    job = f"CrossEntropyBackward{types}"
    run_sets(plan, "softmax", job, members, _rows(logits), pack_count(dx, logits))


KERNELS: dict[str, Callable[..., None]] = {
    "softmax": partial(_softmax, False),
    "log_softmax": partial(_softmax, True),
    "softmax_backward": partial(_softmax_backward, False),
    "log_softmax_backward": partial(_softmax_backward, True),
    "cross_entropy": _cross_entropy,
    "cross_entropy_backward": _cross_entropy_backward,
}
