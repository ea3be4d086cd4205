"""A search along a line for a point that meets the strong Wolfe conditions.

It is Algorithms 3.5 and 3.6 of Nocedal and Wright, "Numerical Optimization", with the constants and
safeguards that PyTorch has, so that both try the same points.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from xtensor._native import Array

_DECREASE = 1e-4  # the loss must fall by this share of what the first slope promises
_CURVATURE = 0.9  # and the slope must shrink to this share of the first
_NARROWEST = 1e-9  # a bracket across which no parameter changes by more is not divided
_MARGIN = 0.1  # trials this near an end of the bracket, as a share of it, make little progress


class Trial(NamedTuple):
    """What was found at some multiple of the direction."""

    step: float
    loss: float
    slope: float
    gradient: Array


def strong_wolfe(
    evaluate: Callable[[float], Trial], start: Trial, step: float, reach: float, retries: int
) -> Trial:
    """The best point that `step` and at most `retries` further trials find, which may be `start`.

    `reach` is the largest magnitude in the direction.
    """

    def attempt(step: float) -> Trial:
        trial = evaluate(step)
        # A step that leaves the domain of the loss, or overflows, was too long.
        is_sound = math.isfinite(trial.loss) and math.isfinite(trial.slope)
        return trial if is_sound else trial._replace(loss=math.inf)

    def is_too_high(trial: Trial) -> bool:
        return trial.loss > start.loss + _DECREASE * trial.step * start.slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope) <= -_CURVATURE * start.slope

    # Lengthen the step until a minimum lies between the last two trials.
    previous, trial = start, attempt(step)
    for used in range(retries):
        if is_too_high(trial) or (used > 1 and trial.loss >= previous.loss):
            break
        if is_flat(trial):
            return trial
        if trial.slope >= 0:
            break
        shortest = trial.step + 0.01 * (trial.step - previous.step)
        previous, trial = trial, attempt(_cubic_minimum(previous, trial, shortest, 10 * trial.step))
    else:
        return _by_loss(start, trial)[0]

    # Narrow that bracket.
    (low, high), was_near_an_end = _by_loss(previous, trial), False
    for _ in range(retries - used):
        left, right = sorted([low.step, high.step])
        if (right - left) * reach < _NARROWEST:
            break
        step, margin = _cubic_minimum(low, high, left, right), _MARGIN * (right - left)
        is_near_an_end = min(right - step, step - left) < margin
        if is_near_an_end and (was_near_an_end or step in (left, right)):
            step = right - margin if right - step < step - left else left + margin
            is_near_an_end = False
        trial, was_near_an_end = attempt(step), is_near_an_end
        if is_too_high(trial) or trial.loss >= low.loss:
            low, high = _by_loss(low, trial)
        elif is_flat(trial):
            return trial
        else:
            low, high = trial, low if trial.slope * (high.step - low.step) >= 0 else high
    return low


def _by_loss(a: Trial, b: Trial) -> tuple[Trial, Trial]:
    return (b, a) if b.loss < a.loss else (a, b)


def _cubic_minimum(a: Trial, b: Trial, low: float, high: float) -> float:
    """Where the cubic through two trials is least, within bounds. Without a minimum, the middle."""
    if a.step > b.step:
        a, b = b, a
    if width := b.step - a.step:
        bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width
        if 0 <= (square := bend * bend - a.slope * b.slope) < math.inf:
            root = math.sqrt(square)
            if divisor := b.slope - a.slope + 2 * root:
                return min(max(b.step - width * ((b.slope + root - bend) / divisor), low), high)
    return (low + high) / 2
