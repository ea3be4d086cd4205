"""The formulas that `_cpu/group/trace.cpp` draws from the op table, as vector instructions."""

import ast
import math
from collections.abc import Sequence
from functools import cache

from xtensor._cpu.compiler.vectors import BOOL, Builder, Type, Vector

# A real number, or the two parts of a complex one.
Value = tuple[Vector, ...]

_SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
}


@cache
def _parse(formula: str) -> ast.expr:
    return ast.parse(formula, mode="eval").body


def evaluate(builder: Builder, formula: str, working: Type, operands: Sequence[Value]) -> Value:
    """Numbers in the formula are of the `working` type."""
    names = dict(zip("abc", operands, strict=False))

    def real(node: ast.expr) -> Vector:
        (x,) = visit(node)
        return x

    def visit(node: ast.expr) -> Value:
        match node:
            case ast.Name("inf"):
                return (builder.constant(math.inf, working),)
            case ast.Name(name):
                return names[name]
            case ast.Attribute(z, part):
                return (visit(z)[part == "imag"],)
            case ast.Tuple(parts):
                return tuple(map(real, parts))
            case ast.Constant(int(number) | float(number)):
                return (builder.constant(number, BOOL if type(number) is bool else working),)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return (builder.constant(-number, working),)
            case ast.UnaryOp(ast.USub(), ast.Name("inf")):
                return (builder.constant(-math.inf, working),)
            case ast.UnaryOp(ast.USub(), x):
                return (builder.negate(real(x)),)
            case ast.UnaryOp(ast.Invert(), x):
                return (builder.invert(real(x)),)
            case ast.BinOp(a, sign, b):
                return (builder.arithmetic(_SIGNS[type(sign)], real(a), real(b)),)
            case ast.Compare(a, [relation], [b]):
                return (builder.compare(_SIGNS[type(relation)], real(a), real(b)),)
            case ast.Call(ast.Name(function), [x]):
                return (builder.call(function, real(x)),)
            case ast.IfExp(test, yes, no):
                condition = real(test)
                pairs = zip(visit(yes), visit(no), strict=True)
                return tuple(builder.select(condition, *pair) for pair in pairs)
        raise ValueError(f"the loop compiler cannot read the formula {formula}")

    return visit(_parse(formula))
