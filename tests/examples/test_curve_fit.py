"""The curve fit finds the parameters that its data was made with."""

import runpy
from pathlib import Path

import pytest

Image = pytest.importorskip("PIL.Image", reason="needs the examples extra")


def test_the_fit_and_its_picture(tmp_path):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "curve_fit.py")
    assert example["main"](tmp_path / "fit.png") == pytest.approx(example["TRUTH"], abs=0.1)
    with Image.open(tmp_path / "fit.png") as picture:
        picture.verify()
