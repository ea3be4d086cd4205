"""Softmax and cross-entropy along the last axis."""

from collections.abc import Callable
from functools import partial

from xtensor._cuda import driver
from xtensor._cuda.fused.call import Call, dense, pack_count
from xtensor._cuda.fused.sets import Sets, run_sets
from xtensor._cuda.plan import Member, Plan
from xtensor._cuda.tensor import INT64, Tensor, c_type, working_type


def _rows(x: Tensor) -> Sets:
    return Sets(1, x.size // x.shape[-1], x.shape[-1], x.shape[-1])


def _softmax(job: str, logarithm: bool, names: str, plan: Plan, call: Call) -> None:
    (out,) = call.results()
    arrays = [dense(x, out.dtype, out.size) for x in (out, *call.operands())]
    members = dict(zip(names.split(), arrays, strict=True))
    job = f"{job}<{c_type(out.dtype)}, {int(logarithm)}>"
    run_sets(plan, "softmax", job, members, _rows(out), pack_count(*arrays))


def _classes(call: Call) -> tuple[Tensor, str, dict[str, Member]]:
    """The logits, the jobs' template arguments, and the members of their Classes."""
    logits, (ignored, smoothed) = call.operands()[0], call.integers
    rows, count = logits.shape
    members: dict[str, Member] = {
        "logits": logits,
        "targets": dense(call.read[1], INT64, rows),
        "weights": dense(call.read[2], logits.dtype, count),
        "smoothing": call.reals[0],
        "count": count,
        "ignored": ignored,
    }
    return logits, f"<{c_type(logits.dtype)}, {smoothed}>", members


def _cross_entropy(plan: Plan, call: Call) -> None:
    """losses, notes <- logits, targets, weight. The flag says that a row is ignored."""
    logits, types, classes = _classes(call)
    (rows, count), device = logits.shape, plan.gpu.index
    members: dict[str, Member] = {
        "losses": dense(call.written[0], logits.dtype, rows),
        "notes": dense(call.written[1], working_type(logits.dtype), 2 * rows),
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


def _cross_entropy_backward(plan: Plan, call: Call) -> None:
    """dx <- logits, targets, weight, notes, g"""
    logits, types, classes = _classes(call)
    (dx,), g, rows = call.results(), call.operands()[-1], logits.shape[0]
    members: dict[str, Member] = {
        "dx": dense(dx, logits.dtype, logits.size),
        "notes": dense(call.read[3], working_type(logits.dtype), 2 * rows),
        "g": dense(g, logits.dtype, rows),
        "classes": classes,
    }
    job = f"CrossEntropyBackward{types}"
    run_sets(plan, "softmax", job, members, _rows(logits), pack_count(dx, logits))


KERNELS: dict[str, Callable[[Plan, Call], None]] = {
    "softmax": partial(_softmax, "Softmax", False, "y x"),
    "log_softmax": partial(_softmax, "Softmax", True, "y x"),
    "softmax_backward": partial(_softmax, "SoftmaxBackward", False, "dx g y"),
    "log_softmax_backward": partial(_softmax, "SoftmaxBackward", True, "dx g y"),
    "cross_entropy": _cross_entropy,
    "cross_entropy_backward": _cross_entropy_backward,
}
