"""The autoencoder example, for a part of its steps."""

import runpy
from pathlib import Path

import pytest

Image = pytest.importorskip("PIL.Image", reason="needs the examples extra")
pytest.importorskip("sklearn", reason="needs the examples extra")


def test_it_reconstructs_an_unseen_photograph(tmp_path):
    main = runpy.run_path(Path(__file__).parents[2] / "examples" / "autoencoder.py")["main"]
    assert main(tmp_path / "results.png", steps=300) > 20  # its mean colour alone gives 12 dB
    with Image.open(tmp_path / "results.png") as picture:
        picture.verify()
