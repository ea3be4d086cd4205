"""A new pickle names only public places, so that private modules are free to move."""

import inspect
import io
import pickle
import runpy
import typing
from pathlib import Path

import pytest

import xtensor as xt
from xtensor import nn

TESTS = Path(__file__).parent
MODULES = runpy.run_path(TESTS.parent / "docs" / "make_reference.py")["MODULES"]
PUBLIC = {module.__name__: {*module.__all__} for module in MODULES}
PUBLIC["xtensor"].add("_unpickle")


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        if module.partition(".")[0] == "xtensor":
            assert name.partition(".")[0] in PUBLIC.get(module, ()), f"{module}.{name} is private"
        return super().find_class(module, name)


def through(value):
    return PublicOnly(io.BytesIO(pickle.dumps(value))).load()


def result_types(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, tuple):
        yield annotation
    for part in typing.get_args(annotation):
        yield from result_types(part)


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_functions_classes_methods_and_the_types_of_results(module):
    values = [getattr(module, name) for name in module.__all__]
    for cls in filter(inspect.isclass, list(values)):
        values += [f for _, f in inspect.getmembers(cls, inspect.isfunction)]
    own = [value for value in values if inspect.isfunction(value) or inspect.isclass(value)]
    own = [value for value in own if value.__module__.startswith("xtensor")]
    assert own
    for value in own:
        if value.__name__ not in ("__new__", "__init_subclass__"):  # a pickle cannot hold these
            assert through(value) is value
        for cls in result_types(getattr(value, "__annotations__", {}).get("return")):
            assert through(cls) is cls


def test_the_names_are_those_that_programs_use():
    values = nn.functional.gelu, xt.tanh, xt.matmul, type(xt.linalg.svd(xt.eye(1))), xt.Array.sum
    assert [f"{value.__module__}.{value.__qualname__}" for value in values] == [
        "xtensor.nn.functional.gelu",
        "xtensor.tanh",
        "xtensor.matmul",
        "xtensor.linalg.SVDResult",
        "xtensor.Array.sum",
    ]


@pytest.mark.parametrize("name", ["objects-1", "every-module-1", "half-optimizers-1"])
def test_objects_of_every_kind(name):
    stored = pickle.loads((TESTS / "fixtures" / f"{name}.pickle").read_bytes())
    again = through(stored)
    assert {key: type(x) for key, x in again.items()} == {key: type(x) for key, x in stored.items()}
