"""LLVM's vector instructions for xtensor's dtypes, as lines of IR."""

import struct
from typing import NamedTuple

import numpy as np

_FLOAT_OPS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INTEGER_OPS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
# C++ computes with bools as ints, and takes any result but 0 as true.
_BOOL_OPS = {**_INTEGER_OPS, "+": "or"}
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt"}


class Type(NamedTuple):
    """A real dtype. A bool is one bit in a register, and one byte in memory."""

    kind: str
    bits: int

    @classmethod
    def of_parts(cls, dtype: str) -> "Type":
        part = np.empty(0, dtype).real.dtype
        return cls(part.kind, 1 if part.kind == "b" else 8 * part.itemsize)

    def __str__(self) -> str:
        return f"i{self.bits}" if self.kind != "f" else "float" if self.bits == 32 else "double"

    @property
    def stored(self) -> "Type":
        return BYTE if self.kind == "b" else self


BOOL, BYTE = Type("b", 1), Type("u", 8)


class Vector(NamedTuple):
    name: str
    type: Type


class Builder:
    """Writes instructions on vectors of one length. None may change the bits of a result."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.lines: list[str] = []  # the block that is being written
        self.declarations: dict[str, None] = {}
        self._count = 0

    def emit(self, instruction: str) -> str:
        self._count += 1
        self.lines.append(f"  %v{self._count} = {instruction}")
        return f"%v{self._count}"

    def type_of(self, item: Type, lanes: int = 0) -> str:
        return f"<{lanes or self.lanes} x {item}>"

    def typed(self, x: Vector) -> str:
        return f"{self.type_of(x.type)} {x.name}"

    def constant(self, value: float, item: Type) -> Vector:
        if item.kind == "f":
            text = f"0x{struct.pack('>d', value).hex()}"
        else:
            text = str(int(value) % 2**item.bits)
        return Vector(f"splat ({item} {text})", item)

    def shuffle(self, first: str, second: str, picks: list[int]) -> str:
        """Both vectors come with their type."""
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        return self.emit(f"shufflevector {first}, {second}, <{len(picks)} x i32> <{mask}>")

    def splat(self, scalar: str, item: Type) -> Vector:
        nothing = f"{self.type_of(item)} poison"
        one = Vector(self.emit(f"insertelement {nothing}, {item} {scalar}, i32 0"), item)
        return Vector(self.shuffle(self.typed(one), nothing, [0] * self.lanes), item)

    def arithmetic(self, sign: str, a: Vector, b: Vector) -> Vector:
        table = {"f": _FLOAT_OPS, "b": _BOOL_OPS}.get(a.type.kind, _INTEGER_OPS)
        return Vector(self.emit(f"{table[sign]} {self.typed(a)}, {b.name}"), a.type)

    def compare(self, sign: str, a: Vector, b: Vector) -> Vector:
        relation = _RELATIONS[sign]
        if a.type.kind == "f":
            instruction = f"fcmp {'u' if sign == '!=' else 'o'}{relation}"
        elif sign in ("==", "!="):
            instruction = f"icmp {relation}"
        else:
            instruction = f"icmp {'s' if a.type.kind == 'i' else 'u'}{relation}"
        return Vector(self.emit(f"{instruction} {self.typed(a)}, {b.name}"), BOOL)

    def select(self, condition: Vector, yes: Vector, no: Vector) -> Vector:
        operands = ", ".join(map(self.typed, (condition, yes, no)))
        return Vector(self.emit(f"select {operands}"), yes.type)

    def invert(self, x: Vector) -> Vector:
        return self.arithmetic("^", x, self.constant(-1, x.type))

    def negate(self, x: Vector) -> Vector:
        if x.type.kind != "f":
            return self.arithmetic("-", self.constant(0, x.type), x)
        # LLVM would turn `a + -b` into `a - b`, which leaves a NaN with the other sign.
        flipped = Vector(self.emit(f"fneg {self.typed(x)}"), x.type)
        return self.call("arithmetic.fence", flipped)

    def call(self, function: str, x: Vector) -> Vector:
        vector = self.type_of(x.type)
        name = f"@llvm.{function}.v{self.lanes}f{x.type.bits}"
        self.declarations[f"declare {vector} {name}({vector})"] = None
        return Vector(self.emit(f"call {vector} {name}({self.typed(x)})"), x.type)

    def convert(self, x: Vector, to: Type) -> Vector:
        """As C++ converts, which it must define for every value."""
        old = x.type
        if str(old) == str(to):
            return Vector(x.name, to)
        if to == BOOL:
            return self.compare("!=", x, self.constant(0, old))
        if old.kind == "f":
            instruction = "fpext" if old.bits < to.bits else "fptrunc"
        elif to.kind == "f":
            instruction = "sitofp" if old.kind == "i" else "uitofp"
        else:
            instruction = "trunc" if old.bits > to.bits else "sext" if old.kind == "i" else "zext"
        return Vector(self.emit(f"{instruction} {self.typed(x)} to {self.type_of(to)}"), to)
