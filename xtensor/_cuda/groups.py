"""Plans for the hot groups of `fuse`: one launch each. `_core/group.h` says what a group is."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from xtensor._cuda import elementwise, reductions
from xtensor._cuda.gpu import Gpu
from xtensor._cuda.operands import Function, Operand
from xtensor._cuda.plan import KernelTooLargeError, Plan, Program
from xtensor._cuda.tensor import Dims, DType, Tensor, Word, c_type, ceil_div

# A kernel has a copy of its function for each item that a thread works on at once. These bound the
# bytes that those items take of its registers, and the weight of all copies.
_MOST_BYTES = 256
_MOST_COPIED_WEIGHT = 1024
_MOST_WEIGHT = 20_000  # of one copy, which NVRTC takes about ten seconds for


class Value(NamedTuple):
    name: str  # "load", "cast" or that of an op
    dtype: DType
    args: Dims  # a load's operand, or earlier values


class Store(NamedTuple):
    operand: int
    value: int


class Group:
    """A function of a group's loads. It gives the value of the last store, and makes the others."""

    def __init__(
        self,
        operands: Sequence[Tensor],
        values: Sequence[tuple[str, DType, Dims]],
        stores: Sequence[tuple[int, int]],
        weight: int,
    ) -> None:
        self.operands: list[Operand] = []
        self.scalars: list[Word] = []
        self.weight = weight
        parameters, lines = [], []
        for k, x in enumerate(map(Value._make, values)):
            if x.name != "load":
                lines.append(f"const auto v{k} = {_expression(x)};")
            # Scalars take less room as members, but a kernel needs at least one operand.
            elif (loaded := operands[x.args[0]]).immediate and k > 0:
                bits = f"scalars + {len(self.scalars)}"
                lines.append(f"const auto v{k} = immediate<{c_type(x.dtype)}>({bits});")
                words = ceil_div(x.dtype.itemsize, 8)
                self.scalars += [Word(loaded.word + i, 0) for i in range(words)]
            else:
                parameters.append(f"{c_type(x.dtype)} v{k}")
                self.operands.append(Operand(loaded, x.dtype))
        *others, last = map(Store._make, stores)
        for operand, value in others:
            parameters.append(f"auto& to{value}")
            lines.append(f"to{value} = v{value};")
            self.operands.append(Operand(operands[operand], operands[operand].dtype, True))
        self.out = operands[last.operand]
        self.source = (
            "struct Values {\n"
            + (f"  i64 scalars[{len(self.scalars)}];\n" if self.scalars else "")
            + f"  auto apply({', '.join(parameters)}) const {{\n"
            + "".join(f"    {line}\n" for line in [*lines, f"return v{last.value};"])
            + "  }\n};\n"
        )

    def function(self, operands: Sequence[Operand]) -> Function:
        nbytes = sum(x.tensor.dtype.itemsize for x in operands)
        room = max(1, min(_MOST_BYTES // nbytes, _MOST_COPIED_WEIGHT // self.weight))
        return Function("Values", operands, self.scalars, 1 << room.bit_length() - 1)


def _expression(x: Value) -> str:
    arguments = ", ".join(f"v{k}" for k in x.args)
    if x.name == "cast":
        return f"convert<{c_type(x.dtype)}>({arguments})"
    return f"Tabled<table::{x.name}_, {c_type(x.dtype)}>::apply({arguments})"


def _in_axes_of(x: Tensor, model: Tensor, operand: Tensor) -> Tensor:
    """An operand of a group in which `x` appears as `model`, with the axes that `x` itself has."""
    if operand.immediate:
        return operand
    steps = dict(zip(model.strides, operand.strides, strict=True))
    strides = [steps[step] if n > 1 else 0 for n, step in zip(x.shape, x.strides, strict=True)]
    return operand._replace(shape=x.shape, strides=tuple(strides))


class Compiler:
    """Its methods give None for a group that must stay cold."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._failed: set[str] = set()

    def map(self, *described: Any) -> Program | None:
        group = Group(*described)
        function = group.function(group.operands)
        return self._plan(group, elementwise.map_function, "group", function, group.out)

    def reduce(
        self,
        op: str,
        method: str,
        working: DType,
        out: Tensor,
        x: Tensor,
        axes: Dims,
        divisor_word: int,
        *described: Any,
    ) -> Program | None:
        group = Group(*described)
        feed = group.function(
            [y._replace(tensor=_in_axes_of(x, group.out, y.tensor)) for y in group.operands]
        )
        closing = op, method, working, out, x, axes, divisor_word
        return self._plan(group, reductions.reduce, *closing, feed)

    def _plan(self, group: Group, add_steps: Callable[..., None], *given: Any) -> Program | None:
        if group.weight > _MOST_WEIGHT or group.source in self._failed:
            return None
        plan = Plan(self._gpu, group.source)
        try:
            add_steps(plan, *given)
        except KernelTooLargeError:
            return None
        except RuntimeError as error:
            self._failed.add(group.source)
            reason = f"fuse could not compile a group, so it runs op by op: {error}"
            warnings.warn(reason, RuntimeWarning, stacklevel=1)
            return None
        return plan.finish()
