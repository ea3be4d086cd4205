"""L-BFGS, which treats all parameters as one vector."""

from collections.abc import Callable
from functools import partial
from typing import Any

import xtensor as xt
from xtensor._namespace.common.dtypes import widened
from xtensor._namespace.standard.creation_functions import broadcast_scalar
from xtensor._native import Array
from xtensor.autograd._mode import RECORDING
from xtensor.nn._checks import integer
from xtensor.nn._fused.steps import fused_if_allowed, refreshed
from xtensor.nn._line_search import Trial, strong_wolfe
from xtensor.nn._optimizer import Group, Optimizer, Params, one_number, require_non_negative
from xtensor.nn._optimizer_state import (
    MASTER,
    ParameterStates,
    State,
    complete_state,
    require_keys,
    restored,
)
from xtensor.nn._state import checked_copy

# The state has PyTorch's keys, and belongs to the first parameter:
#   d, t                         the last direction, and the multiple of it that was taken
#   prev_flat_grad, prev_loss    what they were chosen from
#   old_stps, old_dirs           the last steps, and the change of the gradient over each
#   ro                           one over the inner product of each such pair
#   H_diag                       the scale of the inverse Hessian that the pairs correct
#   al                           the weight of each pair in the last direction
_VECTORS, _HISTORIES = ("d", "prev_flat_grad"), ("old_stps", "old_dirs")
_NUMBERS = "t", "H_diag", "prev_loss"
_LEAST_CURVATURE = 1e-10  # a pair with less would spoil the estimate of the Hessian


class LBFGS(Optimizer):
    """A quasi-Newton method, which estimates the curvature from its last `history_size` moves.

    One `step` makes up to `max_iter` moves, and ends early after `max_eval` calls of the closure
    (by default a quarter more), when no gradient is above `tolerance_grad`, or when the loss or
    the parameters change by less than `tolerance_change`. With `line_search_fn="strong_wolfe"`
    the length of each move is searched for, starting at `lr`. There is only one group.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        if max_eval is None:
            max_eval = integer("LBFGS", "max_iter", max_iter, 1) * 5 // 4
        options: Group = {"lr": lr, "max_iter": max_iter, "max_eval": max_eval}
        options |= {"tolerance_grad": tolerance_grad, "tolerance_change": tolerance_change}
        options |= {"history_size": history_size, "line_search_fn": line_search_fn}
        super().__init__(params, options)

    def _check(self, group: Group) -> None:
        if any(other["params"] is not group["params"] for other in self.param_groups):
            raise ValueError("LBFGS: all parameters must be in one group, as they move together")
        if not group["params"]:
            raise ValueError("LBFGS: there are no parameters to optimise")
        require_non_negative("LBFGS", group, "lr")
        for key in "tolerance_grad", "tolerance_change":  # one below zero turns its test off
            group[key] = one_number("LBFGS", key, group[key])
        for key in "max_iter", "max_eval", "history_size":
            group[key] = integer("LBFGS", key, group[key], 1)
        search = group["line_search_fn"]
        if search is not None and not (isinstance(search, str) and search == "strong_wolfe"):
            raise ValueError(f"LBFGS: line_search_fn is 'strong_wolfe' or None, not {search!r}")

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Make some moves, and return the loss from before them.

        `closure` must clear the gradients, compute the loss, call its `backward` and return it.
        """
        if not callable(closure):
            raise TypeError(f"LBFGS.step: needs a closure that gives the loss, not {closure!r}")
        (group,) = self.param_groups
        self._check(group)
        state, tolerance = self.state[group["params"][0]], group["tolerance_change"]
        problem = _Problem(group["params"], self.state, closure)
        result, loss, gradient = problem.evaluate()
        state.setdefault("n_iter", 0)
        for moves in range(1, group["max_iter"] + 1):
            if _largest(gradient) <= group["tolerance_grad"]:
                break
            direction, step = _choose_move(state, group, gradient, loss)
            start = Trial(0.0, loss, float(direction @ gradient), gradient)
            if start.slope > -tolerance:
                break
            reach = _largest(direction)
            if group["line_search_fn"]:
                attempt, retries = partial(problem.attempt, direction), group["max_eval"]
                found = strong_wolfe(attempt, start, step, reach, retries - problem.evaluations)
                step, loss, _, gradient = found
            problem.move(direction, step)
            state["t"] = step
            if not group["line_search_fn"] and moves < group["max_iter"]:
                _, loss, gradient = problem.evaluate()
            has_stalled = abs(step) * reach <= tolerance or abs(loss - start.loss) < tolerance
            if has_stalled or problem.evaluations >= group["max_eval"]:
                break
        state["func_evals"] = state.get("func_evals", 0) + problem.evaluations
        return result

    def _restored(self, name: str, path: str, saved: Any, group: Group, x: Array) -> Any:
        require_keys(name, path, saved, [])
        if not saved.get("n_iter"):
            return restored(saved, x)
        require_keys(name, path, saved, [*_VECTORS, *_HISTORIES, *_NUMBERS, "ro"])
        if len({len(saved[key]) for key in (*_HISTORIES, "ro")}) > 1:
            raise ValueError(f"{name}: the histories in {path} differ in length")
        size = sum(p.size for p in group["params"])
        like = broadcast_scalar(0, (size,), _common_dtype(group["params"]), x.device)
        state: State = {}
        for key, value in saved.items():
            where = f"{path}.{key}"
            if key in _VECTORS:
                state[key] = checked_copy(name, where, value, like)
            elif key in _HISTORIES:
                state[key] = [checked_copy(name, where, item, like) for item in value]
            elif key in _NUMBERS:
                state[key] = one_number(name, where, value)
            elif key == "ro":
                state[key] = [one_number(name, where, item) for item in value]
            else:
                state[key] = restored(value, x)
        return state


def _common_dtype(params: list[Array]) -> Any:
    return xt.result_type(*{widened(x.dtype) for x in params})


def _largest(vector: Array) -> float:
    return float(abs(vector).max()) if vector.size else 0.0


class _Problem:
    """The loss as a function of one vector, in float32 or more, on the first parameter's device."""

    def __init__(
        self, params: list[Array], states: ParameterStates, closure: Callable[[], Any]
    ) -> None:
        self._params, self._closure, self.evaluations = params, closure, 0
        self._dtype, self._device = _common_dtype(params), params[0].device
        self._values: list[tuple[Array, Array | None]] = []  # each with its master, if it has one
        for x in params:
            master = None
            if x.itemsize == 2 or x in states:
                complete_state(states[x], (), x)
                master = states[x].get(MASTER)
            self._values.append((x.detach(), master))

    def evaluate(self) -> tuple[Any, float, Array]:
        """What the closure returns, that as a number, and the gradient."""
        with RECORDING:
            result = self._closure()
        self.evaluations += 1
        loss = one_number("LBFGS.step", "the result of the closure", result)
        parts = [xt.zeros_like(x) if x.grad is None else x.grad for x in self._params]
        flat = [xt.asarray(g.detach(), dtype=self._dtype, device=self._device) for g in parts]
        return result, loss, xt.concat(flat, axis=None)

    def move(self, direction: Array, step: float) -> None:
        # Add to what the parameters hold now, since a closure may write to them, as to clamp them.
        change, end = step * direction, 0
        for x, master in self._values:
            part = change[end : (end := end + x.size)].reshape(x.shape).to_device(x.device)
            if master is None:
                xt.add(x, part, out=x)
            else:
                x[...] = xt.add(refreshed(master, x), part, out=master)

    def attempt(self, direction: Array, step: float) -> Trial:
        """Look at a point along `direction`, and come back."""
        before = [(x, x.copy()) for pair in self._values for x in pair if x is not None]
        try:
            self.move(direction, step)
            _, loss, gradient = self.evaluate()
        finally:
            for x, values in before:
                x[...] = values
        return Trial(step, loss, float(direction @ gradient), gradient)


def _choose_move(state: State, group: Group, gradient: Array, loss: float) -> tuple[Array, float]:
    """The next direction and the multiple of it to try, which are also noted in the state."""
    step = group["lr"]
    if state["n_iter"]:
        _learn_curvature(state, gradient, group["history_size"])
        with fused_if_allowed():
            direction = _newton_direction(state, gradient, group["history_size"])
    else:
        state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1.0)
        direction = -gradient
        step /= max(1.0, float(abs(gradient).sum(dtype=xt.float64)))
    state.update(d=direction, t=step, prev_flat_grad=gradient, prev_loss=loss)
    state["n_iter"] += 1
    return direction, step


def _learn_curvature(state: State, gradient: Array, history_size: int) -> None:
    change, move = gradient - state["prev_flat_grad"], state["t"] * state["d"]
    curvature, square = xt.stack([change @ move, change @ change]).tolist()
    if curvature > _LEAST_CURVATURE and square:
        for key, item in ("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature):
            state[key] = [*state[key], item][-history_size:]
        state["H_diag"] = curvature / square


def _newton_direction(state: State, gradient: Array, history_size: int) -> Array:
    """The estimated inverse Hessian times the negated gradient, by the two-loop recursion."""
    pairs = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    direction, weights = -gradient, []
    for move, change, inverse in reversed(pairs):
        weights.append(inverse * (move @ direction))
        direction -= weights[-1] * change
    weights.reverse()
    direction *= state["H_diag"]
    for (move, change, inverse), weight in zip(pairs, weights, strict=True):
        direction += (weight - inverse * (change @ direction)) * move
    state["al"] = weights + [None] * (history_size - len(weights))
    return direction
