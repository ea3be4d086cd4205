"""Run SciPy's own array API tests on xtensor, and print the tally.

    python -m conformance.scipy_suite [options for pytest]

The skips and expected failures in the tally are SciPy's own marks.
"""

from conformance import shipped

VERSION = "1.17.1"
LEAST_PASSED = 13_500
TESTS = (
    "cluster",
    "differentiate",
    "fft",
    "integrate",
    "ndimage",
    "optimize/tests/test_bracket.py",
    "optimize/tests/test_chandrupatla.py",
    "signal",
    "spatial/transform",
    "special/tests/test_logsumexp.py",
    "special/tests/test_support_alternative_backends.py",
    "stats",
)
KNOWN_FAILURES = {
    "ndimage/tests/test_filters.py::TestVectorizedFilter::test_input_validation[xtensor]": (
        "it accepts only the wordings with which other libraries refuse a string as a number"
    ),
    "stats/tests/test_stats.py::TestXP_Mean::test_dtype[xtensor]": (
        "it demands that the mean of two copies of the largest float32 overflow"
    ),
}


def main() -> None:
    root = shipped.locate("scipy", "scipy", VERSION)
    arguments = ["-p", "conformance.plugins.for_scipy", "-m", "array_api_backends and not slow"]
    arguments += [str(root / path) for path in TESTS]
    shipped.run(f"SciPy {VERSION} on xtensor", root, arguments, KNOWN_FAILURES, LEAST_PASSED)


if __name__ == "__main__":
    main()
