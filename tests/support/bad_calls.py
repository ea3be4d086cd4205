"""One call of some public name with bad arguments. It returns, or raises and changes no array."""

import inspect
import reprlib
from collections import Counter

from bad_values import Arguments

import xtensor as xt
from xtensor import autograd, nn

MODULES = xt, xt.linalg, xt.fft, xt.special, xt.random, autograd, nn, nn.functional, nn.optim
MODULES += nn.init, nn.utils.rnn
REFUSALS = (
    TypeError,
    ValueError,
    IndexError,
    ArithmeticError,
    MemoryError,
    BufferError,
    RuntimeError,
)
# What the standard, the file system or a function's purpose asks for besides.
OTHER_REFUSALS = {
    "check_grads": AssertionError,
    "load": OSError,
    "pop": KeyError,
    "popitem": KeyError,
} | dict.fromkeys(
    [
        "from_dlpack",
        "_set_shape",
        "ctypes",
        "data",
        "get_buffer",
        "get_parameter",
        "get_submodule",
        "set_submodule",
    ],
    AttributeError,
)
# An order is a number of nested derivatives, and the cost rightly multiplies with each.
FIXED = {("check_grads", "order"): 1}
# These are not about arrays: the object protocol, and the hooks through which NumPy calls.
_PLUMBING = {*dir(object), "__array_function__", "__array_ufunc__", "_apply_ufunc"} - {
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__repr__", "__str__"),
    "__format__",
}

FUNCTIONS = {
    f"{module.__name__}.{name}": value
    for module in MODULES
    for name in module.__all__
    if callable(value := getattr(module, name))
    and not (isinstance(value, type) and issubclass(value, Exception))
} | {
    f"Array.{name}": method
    for name, method in inspect.getmembers(xt.Array, inspect.isroutine)
    if callable(method) and name not in _PLUMBING
}
PROPERTIES = [
    name
    for name, member in inspect.getmembers(xt.Array)
    if not callable(member) and not name.startswith("_")
]
NAMES = [*FUNCTIONS, *(f"Array.{name}" for name in PROPERTIES)]
_PARAMETERS = {}


def _parameters(function):
    key = getattr(function, "__func__", function)
    if key not in _PARAMETERS:
        _PARAMETERS[key] = list(inspect.signature(function).parameters.values())
    return _PARAMETERS[key]


class BadCalls:
    """Files go to `folder`, and nowhere else."""

    def __init__(self, folder):
        self.folder, self.outcomes, self.last = folder, Counter(), None

    def step(self, rng, name=None):
        name, draw = name or rng.choice(NAMES), Arguments(rng)
        threads = xt.get_num_threads()
        cache_limit = xt.memory_stats().cache_limit
        with xt.defaults():
            if name in FUNCTIONS:
                result = self.call(name, FUNCTIONS[name], draw)
            else:
                result = self.access(name, draw)
            self.follow(name, result, draw)
        xt.set_num_threads(threads)
        xt.set_cache_limit(cache_limit)

    def access(self, name, draw):
        x, attribute = self.receiver(draw), name.removeprefix("Array.")
        if getattr(getattr(xt.Array, attribute), "fset", None):
            self.attempt(name, setattr, [x, attribute, draw.draw("x", "Array")], {}, draw)
        return self.attempt(name, getattr, [x, attribute], {}, draw)

    def receiver(self, draw):
        x = draw.draw("x", "Array")
        return x if isinstance(x, xt.Array) else draw.array()

    def value(self, name, parameter, draw):
        if parameter.name in ("path", "file", "fid"):
            return self.folder / "checkpoint"
        if parameter.name == "self":
            return self.receiver(draw)
        if parameter.name == "key" and name.startswith("Array."):
            return draw.key()
        fixed = FIXED.get((name.rpartition(".")[2], parameter.name))
        return fixed or draw.draw(parameter.name, parameter.annotation)

    def call(self, name, function, draw):
        args, options, by_name = [], {}, False
        for parameter in _parameters(function):
            if parameter.kind is parameter.VAR_POSITIONAL:
                single = parameter.replace(name=parameter.name.replace("arrays", "x"))
                args += [
                    self.value(name, single, draw) for _ in range(draw.rng.choice([0, 1, 1, 2]))
                ]
            elif parameter.kind is parameter.VAR_KEYWORD or (
                parameter.default is not parameter.empty and draw.rng.random() < 0.6
            ):
                by_name = True
            elif parameter.kind is parameter.POSITIONAL_ONLY or not (
                by_name or parameter.kind is parameter.KEYWORD_ONLY
            ):
                args.append(self.value(name, parameter, draw))
            else:
                options[parameter.name] = self.value(name, parameter, draw)
        return self.attempt(name, function, args, options, draw)

    def attempt(self, name, function, args, options, draw):
        self.last = name, args, options
        draw.arrays = [(x, x.tobytes()) for x, _ in draw.arrays]
        try:
            result = function(*args, **options)
        except Exception as error:
            allowed = *REFUSALS, OTHER_REFUSALS.get(name.rpartition(".")[2], ())
            if not isinstance(error, allowed) or isinstance(error, RecursionError):
                error.add_note(self.describe())
                raise
            self.outcomes["refused"] += 1
            assert all(x.tobytes() == held for x, held in draw.arrays), self.describe()
            return None
        self.outcomes["returned"] += 1
        return result

    def follow(self, name, result, draw):
        """Uses what a call made, since a bad argument may show only then."""
        if isinstance(result, nn.Module | nn.optim.Optimizer | xt.random.Generator):
            methods = [m for m in dir(type(result)) if m[0] != "_" and callable(getattr(result, m))]
            for method in draw.rng.choice(methods), "forward", "step":
                if method in methods:
                    made = self.call(f"{name}.{method}", getattr(result, method), draw)
                    if made is not result:
                        self.follow(name, made, draw)
        elif inspect.isfunction(result) or isinstance(result, autograd.custom_vjp):
            self.attempt(f"{name}()", result, [draw.draw("x", "Array")], {}, draw)
        elif isinstance(result, tuple):
            for part in result[:4]:
                self.follow(name, part, draw)
        elif isinstance(result, xt.Array) and result.size < 10_000:
            assert len(result.tobytes()) == result.nbytes
            if result.requires_grad:
                self.attempt(f"{name} backward", result.backward, [xt.ones_like(result)], {}, draw)

    def describe(self):
        name, args, options = self.last
        return f"{name}(*{_short.repr(args)}, **{_short.repr(options)})"


_short = reprlib.Repr()
_short.maxlevel, _short.maxlist, _short.maxdict = 3, 10, 10
_short.repr_Array = lambda x, _: f"<{x.dtype} {x.shape}{' tracked' * x.requires_grad}>"
