"""Programs print the same with NumPy, with the import swapped, and under the runner."""

import subprocess
import sys

import numpy
import pytest
from habits import HABITS, PRELUDE, SCALAR_HABITS
from printed import assert_prints_the_same

import xtensor.numpy

pytestmark = pytest.mark.usefixtures("on_the_cpu")
ALL = HABITS | SCALAR_HABITS
SEPARATOR = "\n----\n"


def printed(snippet, np, capsys):
    exec(PRELUDE + snippet, {"np": np, "__name__": "program"})
    return capsys.readouterr().out


@pytest.mark.parametrize("name", HABITS)
def test_with_the_import_swapped(name, capsys):
    expected = printed(HABITS[name], numpy, capsys)
    assert_prints_the_same(printed(HABITS[name], xtensor.numpy, capsys), expected)


@pytest.fixture(scope="module")
def under_the_runner(tmp_path_factory):
    script = tmp_path_factory.mktemp("habits") / "habits.py"
    parts = [f"{PRELUDE}{snippet}\nprint(end={SEPARATOR!r})" for snippet in ALL.values()]
    script.write_text("\n".join(["import numpy as np", *parts]))
    done = subprocess.run([sys.executable, "-m", "xtensor", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return dict(zip(ALL, done.stdout.split(SEPARATOR), strict=False))


@pytest.mark.parametrize("name", ALL)
def test_under_the_runner(name, under_the_runner, capsys):
    assert_prints_the_same(under_the_runner[name], printed(ALL[name], numpy, capsys))
