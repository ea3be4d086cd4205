"""What each primitive declares is what it does, and what the stub says."""

import ast
import sys
import typing
from pathlib import Path

import pytest

import xtensor as xt
from xtensor import _native, nn
from xtensor._core.primitive import Family, primitive

assert nn  # it has primitives too
NATIVE = [p for module in (_native, _native.ops, _native.reductions) for p in vars(module).values()]
NATIVE = [p for p in NATIVE if isinstance(p, _native.Primitive)]
# Something for each option that has no default.
OPTIONS = {"axis": 0, "k": 1, "largest": True, "right": True, "imaginary": True, "op": "max"}


def test_the_registry_has_every_primitive_under_its_name():
    assert all(name == p.name for name, p in _native.registry.items())
    for name, module in list(sys.modules.items()):
        for p in vars(module).values() if name.startswith("xtensor.") else ():
            assert not isinstance(p, _native.Primitive) or _native.registry[p.name] is p, p
    assert set(NATIVE) < set(_native.registry.values())
    assert {p.family for p in _native.registry.values()} == set(typing.get_args(Family))


@pytest.mark.parametrize("name", _native.registry)
def test_a_declaration_fits_its_family(name):
    p = _native.registry[name]
    assert p.dtypes and p.dtypes <= _native.ANY_DTYPE
    assert not set(p.operands) & set(p.options) and p.defaults.keys() <= set(p.options)
    assert (p.family == "creation") == (not p.operands) or p.family == "draw"
    assert set(p.writes) <= set(p.operands)
    assert bool(p.writes) == (p.family == "write") or p.family == "fused"
    assert p.family != "reduce" or {"axis", "keepdims"} <= set(p.options)
    assert p.family != "scan" or "axis" in p.options


@pytest.mark.parametrize(
    "p",
    [p for p in NATIVE if p.dtypes != _native.ANY_DTYPE or p.family in ("reduce", "search")],
    ids=lambda p: p.name,
)
def test_a_primitive_takes_the_dtypes_that_it_declares(p):
    options = {name: OPTIONS[name] for name in p.options if name not in p.defaults}
    for dtype in _native.ANY_DTYPE:
        x = xt.zeros(2, dtype=dtype)
        operands = [xt.zeros(2, dtype=int) if name == "indices" else x for name in p.operands]
        if dtype in p.dtypes:
            assert isinstance(p(*operands, **options), xt.Array)
        else:
            with pytest.raises(TypeError, match=f"{p.name}: .*{dtype}"):
                p(*operands, **options)


def test_the_stub_has_the_declared_signatures():
    stub = ast.parse((Path(xt.__file__).parent / "_native.pyi").read_text())
    typed = [
        node for node in stub.body if isinstance(node, ast.FunctionDef) and node.decorator_list
    ]
    assert {node.name for node in typed} == {p.name for p in NATIVE if hasattr(_native, p.name)}
    for node in typed:
        p, arguments = _native.registry[node.name], node.args
        operands = [*arguments.args, *filter(None, [arguments.vararg])]
        assert tuple(x.arg for x in operands) == p.operands
        assert p.arity == ("variadic" if arguments.vararg else "fixed")
        assert tuple(x.arg for x in arguments.kwonlyargs) == p.options
        defaults = zip(p.options, arguments.kw_defaults, strict=True)
        assert {name: ast.literal_eval(value) for name, value in defaults if value} == p.defaults


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: _native.reductions.sum(x, 0), r"sum: takes the operands \('x',\), but got 2"),
        (lambda x: _native.reductions.sum(x, axes=0), "sum: has no option 'axes'"),
        (lambda x: _native.reshape(x), "reshape: needs the option 'shape'"),
        (lambda x: _native.gather(axis=0), "gather: takes the operands"),
        (lambda x: _native.ops.add(x, x, x), "add: takes the operands"),
        (lambda x: _native.ops.add(x, x, out=x, where=x), "add: has no option"),
    ],
)
def test_a_call_that_does_not_fit_the_declaration(call, message):
    with pytest.raises(TypeError, match=message):
        call(xt.ones(2))


def test_options_bind_by_their_text_in_any_order():
    options = {"".join(["keep", "dims"]): True, "axis": 1}
    assert _native.reductions.sum(xt.ones((2, 3)), **options).tolist() == [[3], [3]]
    assert _native.ops.add(1, 2, **{"".join(["o", "ut"]): xt.zeros(1)}).tolist() == [3]


def test_a_name_or_a_family_that_cannot_be_declared():
    with pytest.raises(ValueError, match="already a primitive named 'add'"):
        primitive("add", "map")(lambda a: a)
    with pytest.raises(ValueError, match="no family"):
        primitive("new", "mapping")(lambda a: a)
    assert "new" not in _native.registry
