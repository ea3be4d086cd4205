"""Run scikit-learn's own array API tests on xtensor, and print the tally.

    python -m conformance.sklearn_suite [options for pytest]

These are all its tests that take a namespace, the metrics' among them, and `sklearn_estimators`.
"""

from pathlib import Path

from conformance import shipped

VERSION = "1.9.1"
LEAST_PASSED = 1_000
KNOWN_FAILURES = {
    f"::test_values[xtensor-GaussianMixture-{dtype}]": (
        "the data's covariance is singular, so only NumPy's very roundings meet the tolerance: "
        "PyTorch fails it too, and so would NumPy on a column-major copy"
    )
    for dtype in ("float32", "float64")
}


def main() -> None:
    root = shipped.locate("scikit-learn", "sklearn", VERSION)
    estimators = Path(__file__).with_name("sklearn_estimators.py")
    arguments = ["-p", "conformance.plugins.for_sklearn", "-k", "xtensor"]
    arguments += [str(root), str(estimators)]
    shipped.run(f"scikit-learn {VERSION} on xtensor", root, arguments, KNOWN_FAILURES, LEAST_PASSED)


if __name__ == "__main__":
    main()
