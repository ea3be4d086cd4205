"""The transforms keep their function's type for mypy."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
from typing import assert_type

from xtensor import Array
from xtensor.autograd import *


def energy(x: Array, *, power: int = 2) -> Array:
    return (x**power).sum()


def results_keep_their_type(x: Array) -> None:
    assert_type(vmap(energy)(x, power=3), Array)
    assert_type(checkpoint(energy)(x), Array)
    assert_type(custom_vjp(energy)(x), Array)
    assert_type(custom_jvp(energy)(x), Array)
    assert_type(value_and_grad(energy)(x)[0], Array)
    assert_type(jvp(energy, (x,), (x,)), tuple[Array, Array])
    assert_type(vjp(energy, x)[0], Array)


def wrong_arguments_are_found(x: Array) -> None:
    vmap(grad(energy))(x, power="3")  # type: ignore[arg-type]
    checkpoint(energy)(x, x)  # type: ignore[call-arg, arg-type]
    jacobian(energy)()  # type: ignore[call-arg]
    jacfwd(jacrev(energy))(x, powers=3)  # type: ignore[call-arg]
    hessian(energy)("x")  # type: ignore[arg-type]
"""


@pytest.mark.usefixtures("on_the_cpu")
def test_arguments_and_results_are_checked(tmp_path):
    """Under --strict, an ignore that is not needed is an error."""
    pytest.importorskip("mypy", reason="needs the lint extra")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "program.py"]
    found = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert found.returncode == 0, found.stdout + found.stderr
