"""The update rules, and their options."""

import math

from xtensor.nn._checks import number
from xtensor.nn._fused.steps import (
    adadelta_step,
    adagrad_step,
    adam_step,
    rmsprop_step,
    sgd_step,
    step_each,
)
from xtensor.nn._optimizer import Group, Optimizer, Params, Update, require_non_negative
from xtensor.nn._optimizer_state import MASTER, complete_state


class SGD(Optimizer):
    """Gradient descent, with optional momentum.

    `weight_decay` adds that multiple of the parameter to its gradient, `dampening` is the share of
    each gradient after the first that the momentum leaves out, and `nesterov` looks a step ahead.
    """

    _counts_steps = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "momentum": momentum, "dampening": dampening, "nesterov": nesterov}
        super().__init__(params, {**options, "weight_decay": weight_decay, "maximize": maximize})

    def _check(self, group: Group) -> None:
        require_non_negative("SGD", group, "lr", "momentum", "dampening", "weight_decay")
        if group["nesterov"] and (group["dampening"] or not group["momentum"]):
            raise ValueError("SGD: nesterov needs a momentum, and no dampening")

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        return ("momentum_buffer",) if group["momentum"] else ()

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        sgd_step.update(
            [
                (x, g, state["momentum_buffer"] if group["momentum"] else None, state.get(MASTER))
                for x, g, state in updates
            ],
            rate=group["lr"],
            momentum=group["momentum"],
            dampening=group["dampening"],
            nesterov=bool(group["nesterov"]),
            decay=group["weight_decay"],
            first=first,
        )


class Adam(Optimizer):
    """Steps along the running mean of the gradient, over the root of that of its square.

    `betas` are the two means' rates of decay. `weight_decay` adds that multiple of the parameter
    to its gradient. With `amsgrad`, the divisor comes from the largest mean square so far.
    """

    _decoupled = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**options, "amsgrad": amsgrad, "maximize": maximize})

    def _check(self, group: Group) -> None:
        name = type(self).__name__
        require_non_negative(name, group, "lr", "eps", "weight_decay")
        given = group["betas"] if isinstance(group["betas"], tuple | list) else ()
        betas = tuple([number(name, "betas", beta) for beta in given])
        if len(betas) != 2 or not (0 <= betas[0] < 1 and 0 <= betas[1] < 1):
            raise ValueError(f"{name}: betas must be two numbers in [0, 1), not {group['betas']}")
        group["betas"] = betas
        # The key is PyTorch's, and keeps the state of Adam from passing for that of AdamW.
        if group.setdefault("decoupled_weight_decay", self._decoupled) != self._decoupled:
            raise ValueError(f"{name}: decoupled_weight_decay is true for AdamW, and for it alone")

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        keys = "exp_avg", "exp_avg_sq"
        return (*keys, "max_exp_avg_sq") if group["amsgrad"] else keys

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        rate, decay, (beta1, beta2) = group["lr"], group["weight_decay"], group["betas"]
        adam_step.update(
            [
                (
                    x,
                    g,
                    state["exp_avg"],
                    state["exp_avg_sq"],
                    state["max_exp_avg_sq"] if group["amsgrad"] else None,
                    state.get(MASTER),
                )
                for x, g, state in updates
            ],
            rate=rate / (1 - beta1**step),
            beta1=beta1,
            beta2=beta2,
            eps=group["eps"],
            decay=0.0 if self._decoupled else decay,
            shrink=1 - rate * decay if self._decoupled else 1.0,
            unbias=1 / math.sqrt(1 - beta2**step),
        )


class AdamW(Adam):
    """`Adam` whose weight decay shrinks the parameter itself, by the share `lr * weight_decay`."""

    _decoupled = True

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad, maximize=maximize)


class RMSprop(Optimizer):
    """Steps along the gradient over the root of its running mean square, which decays by `alpha`.

    If `centered`, the divisor comes from the running variance.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(
            params, {**options, "momentum": momentum, "centered": centered, "maximize": maximize}
        )

    def _check(self, group: Group) -> None:
        require_non_negative("RMSprop", group, "lr", "eps", "weight_decay", "momentum")
        group["alpha"] = number("RMSprop", "alpha", group["alpha"], 0, 1)

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        used = {
            "square_avg": True,
            "momentum_buffer": group["momentum"],
            "grad_avg": group["centered"],
        }
        return tuple([key for key in used if used[key]])

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        rmsprop_step.update(
            [
                (
                    x,
                    g,
                    state["square_avg"],
                    state["momentum_buffer"] if group["momentum"] else None,
                    state["grad_avg"] if group["centered"] else None,
                    state.get(MASTER),
                )
                for x, g, state in updates
            ],
            rate=group["lr"],
            alpha=group["alpha"],
            eps=group["eps"],
            momentum=group["momentum"],
            decay=group["weight_decay"],
        )


class Adagrad(Optimizer):
    """Steps along the gradient over the root of the sum of all its squares so far.

    That sum starts at `initial_accumulator_value`. After n steps the rate is divided by
    `1 + n * lr_decay`.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "lr_decay": lr_decay, "eps": eps, "weight_decay": weight_decay}
        options |= {"initial_accumulator_value": initial_accumulator_value, "maximize": maximize}
        super().__init__(params, options)
        for group in self.param_groups:  # PyTorch's Adagrad has its state from the start
            for x in group["params"]:
                self.state[x] = {"step": 0}
                complete_state(self.state[x], self._state_keys(group), x, self._start_value(group))

    def _check(self, group: Group) -> None:
        keys = "lr", "lr_decay", "weight_decay", "initial_accumulator_value", "eps"
        require_non_negative("Adagrad", group, *keys)

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        return ("sum",)

    def _start_value(self, group: Group) -> float:
        return float(group["initial_accumulator_value"])

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        step_each(
            adagrad_step,
            [(x, g, state["sum"], state.get(MASTER)) for x, g, state in updates],
            rate=group["lr"] / (1 + (step - 1) * group["lr_decay"]),
            eps=group["eps"],
            decay=group["weight_decay"],
        )


class Adadelta(Optimizer):
    """Scales the gradient by the root mean square of earlier updates over that of the gradients.

    Both running means decay by `rho`.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**options, "maximize": maximize})

    def _check(self, group: Group) -> None:
        require_non_negative("Adadelta", group, "lr", "eps", "weight_decay")
        group["rho"] = number("Adadelta", "rho", group["rho"], 0, 1)

    def _state_keys(self, group: Group) -> tuple[str, ...]:
        return "square_avg", "acc_delta"

    def _update(self, group: Group, updates: list[Update], step: int, first: bool) -> None:
        step_each(
            adadelta_step,
            [
                (x, g, state["square_avg"], state["acc_delta"], state.get(MASTER))
                for x, g, state in updates
            ],
            rate=group["lr"],
            rho=group["rho"],
            eps=group["eps"],
            decay=group["weight_decay"],
        )
