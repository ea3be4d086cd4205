"""Run NumPy's own tests with `numpy` swapped for xtensor.numpy, and print the tally.

    python -m conformance.numpy_suite [name ...] [--share N] [--left-out] [--twins] [pytest options]

A name is a part of a test file's path, such as `umath` or `lib/tests/test_shape_base`.
`--share N` runs one test function in N, each with at most a dozen of its sets of parameters.
plugins/for_numpy.py has the rules by which tests are left out, and `--left-out` runs only those.
The few functions that give small calls to NumPy run natively here, unless `--twins` is given.
numpy_failures.txt lists each test that fails under its cause, and any other failure fails the run.
"""

import os
import sys
from itertools import takewhile
from pathlib import Path

from conformance import shipped

VERSION = "2.4.6"
LEAST_PASSED = 24_400
TESTS = {
    "_core": """einsum function_base indexing item_selection multiarray numeric shape_base ufunc
        umath""",
    "lib": """arraypad arraysetops function_base histograms index_tricks nanfunctions shape_base
        stride_tricks twodim_base type_check ufunclike""",
    "linalg": "linalg regression",
    "fft": "helper pocketfft",
}


def known_failures() -> dict[str, str]:
    known, cause = {}, ""
    for line in Path(__file__).with_name("numpy_failures.txt").read_text().splitlines():
        if line.startswith("# "):
            cause = line.removeprefix("# ")
        elif line:
            known[line] = cause
    return known


def main() -> None:
    if "--help" in sys.argv:
        return print(__doc__)
    root = shipped.locate("numpy", "numpy", VERSION)
    names = list(takewhile(lambda word: not word.startswith("-"), sys.argv[1:]))
    del sys.argv[1 : 1 + len(names)]
    files = [f"{part}/tests/test_{name}.py" for part in TESTS for name in TESTS[part].split()]
    chosen = [file for file in files if not names or any(name in file for name in names)]
    if not chosen:
        sys.exit(f"No test file has any of {names} in its path.")
    # NumPy's own switch, which skips the few tests that ask for more. One of them takes 16 GB.
    os.environ["NPY_AVAILABLE_MEM"] = "2GB"
    # For its own kinds of traceback, pytest would parse a file of 10,000 lines at each failure.
    arguments = ["-p", "conformance.plugins.for_numpy", "--tb=native"]
    arguments += [str(root / file) for file in chosen]
    least = 0 if names else LEAST_PASSED
    shipped.run(f"NumPy {VERSION} on xtensor.numpy", root, arguments, known_failures(), least)


if __name__ == "__main__":
    main()
