"""Imports go one way, and the public surface is what it claims to be."""

import ast
import inspect
import re
import runpy
import tomllib
from pathlib import Path

import pytest

import xtensor as xt
from xtensor import _native

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "xtensor"
REFERENCE = runpy.run_path(ROOT / "docs" / "make_reference.py")
MAY_USE = {
    "_ops": {"_ops", "_core"},
    "_core": {"_core", "_ops", "_native"},
    "_cpu": {"_cpu", "_core", "_ops", "_native"},
    "_cuda": {"_cuda", "_core", "_ops", "_native"},
    "_namespace": {"_namespace", "_core", "_native"},
    "_numpy": {"_numpy", "_namespace", "_core", "_native"},
    "_runner": {"_runner", "numpy", "_numpy", "_namespace", "_native"},
    "nn": {"nn", "autograd", "_namespace", "_core", "_native"},
    "autograd": {"autograd", "_namespace", "_core", "_native"},
}
USES = re.compile(
    r'^\s*(?:#include "(?=_)|from xtensor\.|from xtensor import |import xtensor\.)(\w+)', re.M
)


@pytest.mark.parametrize("layer", MAY_USE)
def test_imports_go_one_way(layer):
    files = [
        path
        for path in (PACKAGE / layer).rglob("*")
        if path.suffix in (".py", ".h", ".cpp", ".cuh")
    ]
    assert files
    for path in files:
        assert set(USES.findall(path.read_text())) <= MAY_USE[layer], path


def imported_names(path):
    """Each word in a file's import statements, and in its calls that import."""
    importers = "import_module", "importorskip", "__import__", "run_path", "run_module"
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom) or (
            isinstance(node, ast.Call) and ast.unparse(node.func).endswith(importers)
        ):
            yield from re.findall(r"\w+", ast.unparse(node))


def test_no_test_imports_a_test_module():
    for path in (ROOT / "tests").rglob("*.py"):
        found = [name for name in imported_names(path) if name.startswith(("test_", "conftest"))]
        assert not found, f"{path}: move what is shared to tests/support"


AUTOGRAD = re.compile(
    r"autograd|(?<![a-z])(un)?(grad|gradient|tracked|tape|detach|derivative)s?(?![a-z])"
    r"|is_leaf|differentia|backward pass|\.backward\b",
    re.I,
)
# These are not xtensor's autograd: an attribute of PyTorch's tensors, and what the collector does.
FOREIGN = "tensor.requires_grad", "PyObject_GC_IsTracked"


@pytest.mark.parametrize("layer", ["_namespace", "_core"])
def test_the_array_layer_has_no_word_of_autograd(layer):
    found = []
    for path in (PACKAGE / layer).rglob("*"):
        if path.suffix in (".py", ".h", ".cpp"):
            text = re.sub("|".join(map(re.escape, FOREIGN)), "", path.read_text())
            found += [f"{path.name}: {line}" for line in text.splitlines() if AUTOGRAD.search(line)]
    assert found == []


def test_nn_leaves_the_graph_to_autograd():
    for path in (PACKAGE / "nn").rglob("*.py"):
        assert not re.search(r"\bTAPE\b|autograd\._(graph|views)\b", path.read_text()), path


def test_kernels_see_no_python():
    for path in [*PACKAGE.glob("_cpu/**/*.[ch]*"), *PACKAGE.glob("_ops/*.h")]:
        if path.suffix != ".pyc":
            used = set(re.findall(r'#include "_core/(\w+)', path.read_text()))
            assert used <= {"backend", "dims", "dtype", "error", "fused_call", "group", "layout"}, (
                path
            )


@pytest.mark.parametrize("module", REFERENCE["MODULES"], ids=lambda module: module.__name__)
def test_public_names_are_listed_typed_and_documented(module):
    assert {name for name in vars(module) if not name.startswith("_")} <= {
        *module.__all__,
        "autograd",
        "nn",
        "numpy",
    }
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isfunction(value):
            assert value.__doc__ and "return" in value.__annotations__, name


def test_the_stub_matches_the_extension():
    body = ast.parse((PACKAGE / "_native.pyi").read_text()).body

    def declared(nodes):
        names = {getattr(getattr(n, "target", n), "id", getattr(n, "name", "_")) for n in nodes}
        return {name for name in names if not name.startswith("_")}

    assert declared(body) == {name for name in vars(_native) if not name.startswith("_")}
    members = next(node.body for node in body if getattr(node, "name", "") == "Array")
    assert declared(members) == {name for name in vars(xt.Array) if not name.startswith("_")}


def test_the_version_is_the_packages():
    assert (
        xt.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    )


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_and_samples_in_the_docs(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    names = {}
    for sample in re.findall(r"```python\n(.*?)```", text, re.S):
        exec(sample, names)


def test_the_reference_is_current():
    assert REFERENCE["PAGE"].read_text() == REFERENCE["reference"](), "run `make reference`"


def test_public_names_and_signatures_are_those_of_the_snapshot():
    recorded, present = (
        set(REFERENCE["SNAPSHOT"].read_text().splitlines()),
        REFERENCE["signatures"](),
    )
    assert not recorded - present, "released programs may rely on these; see CONTRIBUTING.md"
    assert not present - recorded, "if these are meant to be public for good, run `make reference`"
