"""The class of NumPy's universal functions."""

from collections.abc import Callable
from types import NoneType
from typing import Any

import numpy as np

from xtensor import _native
from xtensor._native import Array
from xtensor._numpy import (
    calls,
    errors,
    folds,
    ufunc_calls,
    ufunc_indexed,
    ufunc_products,
    ufunc_ranges,
    ufunc_reductions,
)
from xtensor._numpy.operands import NO_VALUE, operands
from xtensor._numpy.ufunc_calls import Loop

_SCALARS = (int, float, complex, np.generic)
# Their results for real numbers are NumPy's, to the last bit.
_EXACT = """absolute add bitwise_and bitwise_count bitwise_or bitwise_xor ceil divide divmod equal
    fabs floor fmax fmin frexp gcd greater greater_equal heaviside lcm ldexp less less_equal
    logical_and logical_not logical_or logical_xor maximum minimum modf multiply negative not_equal
    reciprocal rint sign spacing sqrt square subtract trunc"""
_FOLDS = {
    fold.name: fold for fold in (folds.SUM, folds.PROD, folds.MAX, folds.MIN, folds.ALL, folds.ANY)
}


class _UfuncClass(type):
    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, np.ufunc) or super().__instancecheck__(value)


def _method(function: calls._F) -> calls._F:
    """A method that leaves what it declines to the one of its name on NumPy's ufunc."""

    def theirs(self: "ufunc", /, *args: Any, **options: Any) -> Any:
        return getattr(self.numpy_ufunc, function.__name__)(*args, **options)

    theirs.__name__ = f"ufunc.{function.__name__}"
    return calls.or_in_numpy(function, theirs)


def _usage(theirs: np.ufunc) -> str:
    """How a ufunc is called, with which NumPy starts its docstring."""
    return (theirs.__doc__ or "").partition("\n")[0]


class _Signature:
    """That of NumPy's ufunc, which takes too long to make at import."""

    def __get__(self, instance: "ufunc | None", owner: type) -> Any:
        return getattr(instance and instance.numpy_ufunc, "__signature__", None)


class ufunc(_native.UfuncBase, metaclass=_UfuncClass):
    """A function that broadcasts its operands, and that can reduce and accumulate.

    It equals the NumPy ufunc that it stands for, and NumPy's count as instances of this class.
    """

    def __init__(
        self, theirs: np.ufunc, kernel: Callable[..., Any], summary: str, *, promotes: bool = False
    ) -> None:
        primitive: Any = kernel if promotes else None
        super().__init__(primitive, theirs, theirs.__name__ in _EXACT.split())
        self._general_call = calls.or_in_numpy(self._natively, theirs)
        self._loop = Loop(theirs, kernel, promotes)
        self._fold = _FOLDS.get(theirs.__name__)
        # The dtypes that need no cast in or out. Half types are left out, as kernels widen them.
        self._closed = frozenset(
            np.dtype(code)
            for code in "?bBhHiIlLfdFD"
            if f"{code * theirs.nin}->{code}" in theirs.types and theirs.signature is None
        )
        self.nin, self.nout, self.nargs = theirs.nin, theirs.nout, theirs.nargs
        self.identity, self.signature = theirs.identity, theirs.signature
        self.__name__ = self.__qualname__ = theirs.__name__
        self.__module__, self.__doc__ = "xtensor.numpy", f"{_usage(theirs)}\n\n{summary}"
        if theirs is not np.isnat:
            calls.NATIVE[theirs] = self

    __signature__ = _Signature()

    @property
    def types(self) -> list[str]:
        """The type codes of NumPy's loops, such as "dd->d"."""
        return self.numpy_ufunc.types

    @property
    def ntypes(self) -> int:
        """The length of `types`."""
        return self.numpy_ufunc.ntypes

    def resolve_dtypes(self, dtypes: Any, **options: Any) -> tuple[np.dtype[Any], ...]:
        """The dtypes that a call would compute in, for inputs and outputs of these."""
        return self.numpy_ufunc.resolve_dtypes(dtypes, **options)

    def __repr__(self) -> str:
        return f"<ufunc '{self.__name__}'>"

    def __reduce__(self) -> str:
        return self.__name__

    # An `__array_ufunc__` is handed NumPy's ufunc, and may look it up among these.
    def __eq__(self, other: object) -> bool:
        return other is self or other is self.numpy_ufunc

    def __hash__(self) -> int:
        return hash(self.numpy_ufunc)

    def _call(self, /, *args: Any, **options: Any) -> Any:
        if self.nin < len(args) <= self.nargs and "out" not in options:
            # By name, outputs are returned themselves even from a call that runs in NumPy.
            outputs = ufunc_calls.outputs_of(self, args[self.nin :], NO_VALUE)
            is_one = self.nout == 1 and type(outputs[0]) is Array
            args, options["out"] = args[: self.nin], outputs[0] if is_one else outputs
        if len(args) == self.nin and not errors.checks and self._is_uniform(args, options):
            return self._loop.kernel(*args, **options)
        return self._general_call(*args, **options)

    def _is_uniform(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> bool:
        """Whether all arrays of a call have one dtype, which the kernel takes as it is."""
        takes_out = self._loop.promotes and len(options) == 1
        first = options.get("out") if takes_out else None if options else inputs[0]
        if type(first) is not Array or (dtype := first.dtype) not in self._closed:
            return False
        for x in inputs:
            if type(x) is Array:
                if x.dtype is not dtype:
                    return False
            elif not (takes_out and type(x) in (int, float) and dtype.kind == "f"):
                return False
        return True

    def _natively(self, /, *args: Any, **options: Any) -> Any:
        loop, count = self._loop, len(args)
        if not self.nin <= count <= self.nargs:
            raise TypeError(
                f"{self.__name__}() takes from {self.nin} to {self.nargs} positional arguments but "
                f"{count} {'was' if count == 1 else 'were'} given"
            )
        if "sig" in options and "signature" not in options:
            options = {"signature" if key == "sig" else key: x for key, x in options.items()}
        if self.signature is not None:
            if (
                count == 2
                and not options
                and ufunc_products.are_plain(loop, *(pair := operands(*args)))
            ):
                return loop.kernel(*pair)
            return ufunc_products.call(loop, args, **options)
        if type(args[0]) is not Array and all(isinstance(x, _SCALARS) for x in args):
            if options.get("out") is None and options.get("where", True) is True:
                return self.numpy_ufunc(*args, **options)
        elif loop.promotes and (not options or (len(options) == 1 and "out" in options)):
            out = options.get("out", NO_VALUE)
            if out is not ...:
                (given,) = ufunc_calls.outputs_of(loop.ufunc, args[self.nin :], out)
                return ufunc_calls.call_primitive(loop, args[: self.nin], given)
        return ufunc_calls.call(loop, args, **options)

    @_method
    def reduce(
        self,
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        out: Any = None,
        keepdims: Any = False,
        initial: Any = NO_VALUE,
        where: Any = True,
    ) -> Any:
        """Combine the elements along some axes, or along all with `axis=None`."""
        is_plain = dtype is out is None and initial is NO_VALUE and where is True
        if is_plain and self._fold and type(axis) in (int, NoneType) and type(keepdims) is bool:
            return folds.fold(self._fold, array, axis, None, None, keepdims, NO_VALUE, NO_VALUE)
        return ufunc_reductions.reduce(
            self._loop, array, axis, dtype, out, keepdims, initial, where
        )

    @_method
    def accumulate(self, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
        """The running results of `reduce` along one axis."""
        return ufunc_reductions.accumulate(self._loop, array, axis, dtype, out)

    @_method
    def reduceat(
        self, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
    ) -> Any:
        """Reduce from each index up to the next, and from the last to the end of the axis."""
        return ufunc_ranges.reduceat(self._loop, array, indices, axis, dtype, out)

    @_method
    def at(self, a: Any, indices: Any, b: Any = None, /) -> None:
        """Update `a[indices]` in place, once for each time that an element is selected."""
        ufunc_indexed.at(self._loop, a, indices, b)

    @_method
    def outer(self, A: Any, B: Any, /, **options: Any) -> Any:
        """Apply the function to every pair. The result has the axes of `A`, then those of `B`."""
        if self.signature is not None:
            raise TypeError("method outer is not allowed in ufunc with non-trivial signature")
        if self.nin != 2:
            raise ValueError("outer product only supported for binary functions")
        a, b = operands(A, B)
        return self._natively(_native.reshape(a, shape=a.shape + (1,) * b.ndim), b, **options)
