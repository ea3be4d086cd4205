"""Random lines of array code, each of which fits the variables that the earlier ones have left."""

import math

import numpy as np
from arrays import DTYPES, LAYOUTS
from fusing import CONSTANT_EXPONENTS, OPS, REDUCTIONS

_NAMES = [f"v{k}" for k in range(6)]
_COMMON_DTYPES = ["float64", "float64", "float32", "int32", "complex128"]
_FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
_SCALARS = ["2", "3", "1", "0", "True", "0.5", "-1.5", "-1", "-0.0"]
# By these a program could tell which of two NaNs was passed on.
_SHOW_A_NANS_SIGN = "signbit", "copysign"
_PADDINGS = ["constant", "constant", "edge", "reflect", "symmetric", "wrap"]


def _slice(start, count, step):
    if step > 0:
        return f"{start}:{start + count * step}:{step}".removesuffix(":1")
    return f"{start + (count - 1) * -step}:{start - 1 if start else ''}:{step}"


class Expressions:
    """Source text for arrays of a given shape, or that broadcast to it."""

    def __init__(self, random, variables, shape):
        self.random, self.variables, self.shape = random, variables, shape
        self.choice = random.choice
        self.dtypes = [self.choice(_COMMON_DTYPES)]
        self.dtypes += [self.choice(DTYPES).name for _ in range(self.choice([0, 0, 1, 3]))]

    def chance(self, probability):
        return self.random.random() < probability

    def names(self):
        return [name for name in _NAMES if name in self.variables]

    def variable(self):
        """Mostly one of the program's own shape, or larger."""
        names = self.names()
        full = [name for name in names if self.variables[name].size >= math.prod(self.shape)]
        name = self.choice(full if full and self.chance(0.7) else names)
        return name, self.variables[name].shape

    def dtype(self):
        return f"xt.{self.choice(self.dtypes if self.chance(0.6) else DTYPES)}"

    def axes(self, ndim):
        return tuple(self.random.sample(range(ndim), self.random.randint(0, ndim)))

    def part_of(self, shape):
        """A shape that fits within another. The same few come again, so that lines fuse."""
        if self.chance(0.2):
            return tuple(self.random.randint(min(n, 1), n) for n in shape)
        margin = self.choice([0, 0, 0, 1, 2, 2])
        return tuple(n - margin if n > margin else n for n in shape)

    def key(self, shape, wanted):
        """An index that takes `wanted` from `shape`, or one item from too short an axis."""
        extra = max(0, len(shape) - len(wanted))
        items = [str(self.random.randrange(n or 1)) for n in shape[:extra]]
        for have, count in zip(
            shape[extra:], wanted[len(wanted) + extra - len(shape) :], strict=True
        ):
            count = count if count <= have else 1
            step = self.choice([1] * 10 + [-1, 2, -2, 3])
            if (count - 1) * abs(step) >= have:
                step = 1
            start = self.random.randrange(max(1, have - max(count - 1, 0) * abs(step)))
            items.append(":" if (count, step) == (have, 1) else _slice(start, count, step))
        return "" if set(items) <= {":"} else f"[{', '.join(items)}]"

    def window(self, shape):
        name, own = self.variable()
        if self.chance(0.6 if own[::-1] == shape != own else 0.05):
            name, own = f"{name}.T", own[::-1]
        if self.chance(0.1):
            shape = tuple(self.choice([1, n]) for n in shape)
        return name + self.key(own, shape)

    def exactly(self, shape, depth):
        return f"xt.broadcast_to({self.expression(shape, depth)}, {shape})"

    def operand(self, shape, depth):
        return self.choice(_SCALARS) if self.chance(0.25) else self.expression(shape, depth)

    def expression(self, shape, depth=2):
        if depth == 0 or self.chance(0.2):
            return self.window(shape)
        forms = [self.arithmetic] * 8 + [self.op] * 4 + [self.cast, self.where, self.reduction]
        forms += [self.power, self.component]
        if shape and 0 not in shape:
            forms += [self.roll, self.concat, self.pad]
        return self.choice(forms)(shape, depth - 1)

    def arithmetic(self, shape, depth):
        operands = [self.expression(shape, depth), self.operand(shape, depth)]
        self.random.shuffle(operands)
        return "(" + f" {self.choice('++--*')} ".join(operands) + ")"

    def op(self, shape, depth, out=None):
        name = self.choice(list(OPS))
        operands = [self.expression(shape, depth)]
        operands += [self.operand(shape, depth) for _ in OPS[name].operands[1:]]
        if name in _SHOW_A_NANS_SIGN:
            operands[-1] = f"one_nan({operands[-1]})"
        return f"ops.{name}({', '.join(operands)}{f', out={out}' if out else ''})"

    def power(self, shape, depth):
        return f"({self.expression(shape, depth)} ** {self.choice(CONSTANT_EXPONENTS)})"

    def component(self, shape, depth):
        return f"{self.expression(shape, depth)}.{self.choice(['real', 'real', 'imag'])}"

    def cast(self, shape, depth):
        through = f".astype(xt.{self.choice(_FLOAT8)})" if self.chance(0.1) else ""
        return f"{self.expression(shape, depth)}{through}.astype({self.dtype()})"

    def condition(self, shape, depth):
        relation = self.choice(["<", "<", ">=", "!="])
        return f"({self.expression(shape, depth)} {relation} {self.operand(shape, depth)})"

    def where(self, shape, depth):
        branches = f"{self.expression(shape, depth)}, {self.operand(shape, depth)}"
        return f"xt.where({self.condition(shape, depth)}, {branches})"

    def reduction(self, shape, depth, keepdims=True):
        name, axis = self.choice([*REDUCTIONS, "sum", "sum"]), self.axes(len(shape)) or None
        if axis and name.startswith("arg"):
            axis = axis[0]
        x = self.expression(shape, depth)
        return f"reductions.{name}({x}, axis={axis}, keepdims={keepdims})"

    def roll(self, shape, depth):
        axis = self.choice([*range(len(shape))] * 3 + [None, tuple(range(len(shape)))])
        shift = self.choice([1, -1, 1, -1, 2, 0, shape[0] // 2])
        return f"xt.roll({self.expression(shape, depth)}, {shift}, axis={axis})"

    def concat(self, shape, depth):
        axis = self.random.randrange(len(shape))
        n = shape[axis]
        cuts = sorted(self.choice([1, n - 1, self.random.randint(0, n)]) for _ in range(2))
        cuts = [0, *cuts[: self.choice([1, 2])], n]
        parts = [
            self.exactly((*shape[:axis], count, *shape[axis + 1 :]), depth)
            for count in np.diff(cuts).tolist()
            if count
        ]
        return f"xt.concat([{', '.join(parts)}], axis={axis})"

    def pad(self, shape, depth):
        widths = [(self.choice([0, 1, 1, 2]), self.choice([0, 1, 1])) for _ in shape]
        widths = [pair if sum(pair) < n else (0, 0) for pair, n in zip(widths, shape, strict=True)]
        inner = tuple(n - sum(pair) for pair, n in zip(widths, shape, strict=True))
        return f"xt.pad({self.exactly(inner, depth)}, {widths}, {self.choice(_PADDINGS)!r})"


class Statements(Expressions):
    """Each method gives a line. It may well be one that raises."""

    def bind(self, value):
        return f"{self.choice(_NAMES)} = {value}"

    def target(self):
        name, own = self.variable()
        shape = self.part_of(own)
        return name + (self.key(own, shape) or "[...]"), shape

    def host_values(self):
        kind = self.choice(["tame", "tame", "tame", "wild", "ties"])
        return f"{self.shape}, {self.choice(self.dtypes)!r}, {kind!r}, {self.random.randrange(3)}"

    def new_input(self):
        layout = self.choice(LAYOUTS + ["contiguous"] * 8)
        return self.bind(f"make(sample({self.host_values()}), {layout!r})")

    def new_value(self):
        shape = self.shape if self.chance(0.7) else self.part_of(self.variable()[1])
        return self.bind(self.expression(shape, self.choice([1, 2, 3])))

    def new_filled(self):
        x = self.variable()[0]
        return self.bind(
            self.choice([f"{x}.copy()", f"xt.zeros_like({x})", f"xt.full_like({x}, 3)"])
        )

    def new_reduction(self):
        return self.bind(self.reduction(self.part_of(self.shape), 2, self.chance(0.5)))

    def like_reductions(self):
        """Of products that share a factor, so that one group may close with them all."""
        shape = self.part_of(self.shape)
        name, axis = self.choice([*REDUCTIONS, *["sum"] * 6]), self.choice([None, 0, -1])
        lines = [f"t = {self.exactly(shape, 1)}"]
        for _ in range(self.random.randint(2, 5)):
            total = f"reductions.{name}(t * {self.operand(shape, 1)}, axis={axis}, keepdims=True)"
            lines += [self.choice([f"seen.append({total})"] * 4 + [f"t = t + {total}"])]
            lines += [self.update()] * self.chance(0.15)
        return "; ".join([*lines, self.choice(["del t", self.bind("t")])])

    def new_view(self):
        x, shape = self.variable()
        order = self.random.sample(range(len(shape)), len(shape))
        views = [
            x + self.key(shape, self.part_of(shape)),
            x + self.key(shape, self.part_of(shape)[1:]),
            f"xt.permute_dims({x}, {order})",
            f"{x}.reshape({self.choice([-1, shape[::-1], (*shape[:1], -1), (-1, *shape[-1:])])})",
            f"xt.flip({x}, axis={self.axes(len(shape))})",
            f"xt.broadcast_to({x}, {self.shape})",
            f"xt.linalg.diagonal({x})",
            f"{x}.{self.choice(['real', 'imag'])}",
            f"{x}.view({self.dtype()})",
            self.strided_view(x),
        ]
        return self.bind(self.choice(views))

    def strided_view(self, name):
        x = self.variables[name]
        steps = [0, x.itemsize, -x.itemsize, 2 * x.itemsize, sum(x.strides), *x.strides * 2]
        shape = tuple(self.choice([n // 2 + 1, max(n - 2, 1), 2]) for n in x.shape)
        strides = tuple(self.choice(steps) for _ in shape)
        return f"xt.as_strided({name}, {shape}, {strides}, offset={self.choice(steps)})"

    def store(self):
        target, shape = self.target()
        return f"{target} = {self.operand(shape, 2)}"

    def update(self):
        target, shape = self.target()
        if self.chance(0.25):
            return self.op(shape, 1, out=target)
        if self.chance(0.2):
            target, shape = self.variable()
        return f"{target} {self.choice('++-*')}= {self.operand(shape, 2)}"

    def stencil(self):
        """A few sweeps, each of which reads shifted slices of what the last one wrote."""
        shape = self.variable()[1]
        pair = [
            self.choice([v for v in self.names() if self.variables[v].shape == shape]) for _ in "ab"
        ]
        reach = [min(self.choice([0, 1, 1, 1, 2]), max(n - 1, 0) // 2) for n in shape]

        def shifted(name, spread=1):
            starts = [r + spread * self.random.randint(-r, r) for r in reach]
            axes = zip(starts, shape, reach, strict=True)
            return f"{name}[{', '.join(_slice(a, n - 2 * r, 1) for a, n, r in axes) or '...'}]"

        def sweep(to, source):
            terms = [shifted(source) for _ in range(self.random.randint(1, 3))]
            border = f"; {to}[{self.choice([0, -1, '..., 0'])}] = {source}[..., :1].sum()"
            border = self.choice(
                [border, f"; {to}[0] = {to}[-2]", f"; {to}[..., -1] = 1", *[""] * 6]
            )
            store = f"{shifted(to, 0)} {self.choice(['=', '=', '-='])}"
            return f"{store} {' + '.join(terms)} - {shifted(self.choice(pair))}{border}"

        sweeps = f"{sweep(*pair)}; {sweep(*pair[::-1])}"
        return f"for _ in range({self.random.randint(1, 3)}): {sweeps}"

    def new_mask(self):
        shape = self.variable()[1]
        mask = f"xt.broadcast_to({self.condition(shape, 1)}, {shape})"
        return f"m = {self.choice([mask] * 3 + [f'{mask}.copy()'] * 3 + [f'{mask}[..., 0]'])}"

    def masked(self):
        if "m" not in self.variables:
            return self.new_mask()
        shape = self.variables["m"].shape
        fitting = [v for v in self.names() if self.variables[v].shape[: len(shape)] == shape]
        if not fitting:
            return self.new_mask()
        x, y, z = (self.choice(fitting) for _ in range(3))
        value = self.choice(
            [f"2 * {y}[m]", f"{y}[m] - {z}[m]", f"{y}[m]", "1", f"xt.abs({y}[m]) + 1", "c", "c * 2"]
        )
        lines = [f"{x}[m] {self.choice(['=', '+=', '*='])} {value}"] * 8
        lines += [
            f"c = {y}[m] + 1",
            f"c = {y}[m]",
            "c += 1",
            "c[::2] = 0",
            f"{x}[~m] = {y}[~m] * 3",
        ]
        lines += [f"{x}[m] = {y}[m][::-1]", f"{x}[m] = {y}[~m]", f"{x}[m] -= {y}[m].sum()"]
        lines += [f"{x}[m] = {self.choice([*_SCALARS, '300', '1j', f'{y}.sum()'])}"] * 2
        lines += [f"c = {self.masked_op(x, y)}", f"{z}[m] = {self.masked_op(x, y)}"] * 2
        lines += [f"d = c * {x}[m]", f"{y}[m] = d", "d = c; c = c + 1", "xt.negative(c, out=d)"]
        lines += ["m[...] = ~m", "m[:1] = True", "seen.append(c.shape)", "del c"]
        return self.choice(lines)

    def masked_op(self, x, y):
        name = self.choice([name for name in OPS if name not in _SHOW_A_NANS_SIGN])
        others = [f"{y}[m]", f"{y}[m]", f"{y}.max()", self.choice(_SCALARS)]
        operands = [f"{x}[m]", *[self.choice(others) for _ in OPS[name].operands[1:]]]
        return f"ops.{name}({', '.join(operands)})"

    def immediate(self):
        """What `fuse` does not put off."""
        x, shape = self.variable()
        value = self.exactly(shape, 1)
        lines = [
            self.bind(f"xt.cumulative_sum({value}, axis=0)"),
            self.bind(f"{value}[[0, -1, 0]]"),
            self.bind(f"xt.argsort({value})"),
            self.bind(f"xt.special.softmax({value}, axis=-1)"),
            f"{x}[[0, -1]] = {value}[:1]",
            f"{x}[{(0,) * len(shape)}] += {value}[{(-1,) * len(shape)}]",
            f"if xt.any({self.condition(shape, 1)}): {x} += 1",
            f"seen.append(describe({value}))",
            f"seen.append(describe({x}))",
        ]
        return self.choice(lines)

    def exchange(self):
        x = self.variable()[0]
        lines = [
            f"n = {self.choice(['np.asarray', 'np.from_dlpack'])}({x})",
            f"n = np.asarray(memoryview({x}))",
            f"n = sample({self.host_values()}); {self.bind('xt.asarray(n)')}",
            f"n = sample({self.host_values()}); {self.bind('xt.from_dlpack(n)')}",
        ]
        if "n" in self.variables:
            shape = self.variables["n"].shape
            part = "n" + (self.key(shape, self.part_of(shape)) or "[...]")
            lines += [f"{part} = {self.random.randrange(9)}", f"{part} += 1"] * 4
            lines += [self.bind(f"xt.asarray({part})"), self.bind(f"{x} * 2 + n")] * 2
            lines += ["seen.append(describe(n))", "del n"]
        return self.choice(lines)

    def deletion(self):
        return f"del {self.choice(self.names())}" if len(self.names()) > 1 else self.new_input()

    def mistake(self):
        x, shape = self.variable()
        value = self.exactly(shape, 1)
        lines = [
            f"{x} += xt.ones({(*shape, 2, 3)})",
            f"{value}[...] = xt.ones(2 + {x}.size)",
            f"{x}[xt.astype({value} != 0, xt.int64) + {max(shape, default=0)}] = 1",
            f"xt.astype({value} != 0, xt.int32) ** xt.full({shape}, -1)",
            f"xt.max({value}, axis={len(shape)})",
            f"{x}[{value} != 0] += xt.ones(2 + {x}.size)",
            f"bool({value})",
        ]
        return self.choice(lines)

    def gradient(self):
        tracked = [name for name in self.names() if self.variables[name].requires_grad]
        if not tracked or self.chance(0.2):
            return self.bind(f"w = autograd.variable({self.exactly(self.shape, 1)} * 1.0)")
        x = self.choice(tracked)
        loss = f"xt.sum(xt.real({x} * {self.expression(self.variables[x].shape)}))"
        lines = [f"{loss}.backward(retain_graph=True)"] * 4 + [f"{loss}.backward()"]
        lines += [self.bind("w.grad * 1"), "with autograd.no_grad(): w -= w.grad / 8"]
        return self.choice(lines)

    def draw(self):
        centre = self.exactly(self.shape, 1)
        draws = [
            f"rng.normal(xt.real({centre}), 2)",
            f"rng.uniform(-1, 2, {self.shape}) * {centre}",
            f"rng.integers(-5, 9, {self.shape})",
            f"rng.bernoulli(xt.where({centre} == 0, 0.9, 0.4))",
        ]
        return self.bind(self.choice(draws))
