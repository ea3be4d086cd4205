"""The digits example under mpiexec. It needs the `examples` extra."""

import re
from pathlib import Path

import pytest
import ranks

Image = pytest.importorskip("PIL.Image", reason="needs the examples extra")


def test_two_ranks_learn_with_one_progress_bar(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "digits.py"
    output = ranks.launch(2, script, tmp_path / "curve.png")
    (accuracy,) = re.findall(r"([\d.]+)% of 450 held-out digits", output)
    assert float(accuracy) >= 97
    assert output.count("0/10 [00:00<?, ?epoch/s]") == 1
    with Image.open(tmp_path / "curve.png") as curve:
        curve.verify()
