"""The benchmark's NumPy programs print the same through `python -m xtensor` as on their own."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

runs = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "benchmarks/script_runs.py"))
# A share of them, with the library that each needs. The benchmark checks them all.
SHARE = {
    "cavity_flow": "numpy",
    "gaussian_mixture": "numpy",
    "image_filters": "numpy",
    "kalman_tracking": "numpy",
    "eeg_signals": "scipy",
    "weather_table": "pandas",
    "field_figure": "matplotlib",
}


@pytest.mark.parametrize("stem", SHARE)
def test_a_script_prints_what_it_does_with_numpy(stem, tmp_path):
    pytest.importorskip(SHARE[stem], reason="needs the benchmark extra")
    expected, found = (runs.Script(stem).run(name, tmp_path) for name in ("numpy", "xtensor"))
    assert expected.printed and expected.error is None
    assert found.error is None
    assert runs.printed_difference(found.printed, expected.printed) is None


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("mean -1.23456e-07 of 317623\n", True),
        ("mean -1.23457e-07 of 317623\n", True),
        ("mean -1.23459e-07 of 317623\n", False),
        ("mean 1.23456e-07 of 317623\n", False),
        ("mean nan of 317623\n", False),
        ("mean -1.23456e-07 of 317624\n", False),
        ("mean -1.23456e-07 of 317623.0\n", False),
        ("mean Array(-1.23456e-07) of 317623\n", False),
        ("mean -1.23456e-07 of 317623\nmore\n", False),
        ("", False),
    ],
)
def test_only_the_last_digit_of_a_fraction_may_differ(printed, agrees):
    assert (runs.printed_difference(printed, "mean -1.23456e-07 of 317623\n") is None) == agrees
