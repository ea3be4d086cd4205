"""Runs the tests that an installed package ships, and judges the outcome."""

import os
import sys
import tempfile
from collections import Counter
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

import pytest


class Tally:
    """A pytest plugin that keeps each test's outcome. A failed teardown outweighs a pass."""

    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            expected = report.skipped and hasattr(report, "wasxfail")
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple | list) else ""
            rule = reason.removeprefix("Skipped: ") if "left out: " in reason else None
            self.outcomes[report.nodeid] = rule or ("xfailed" if expected else report.outcome)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.outcomes[report.nodeid] = "failed"


def locate(distribution: str, package: str, pinned: str) -> Path:
    """The folder of a package, whose version must be the one that the runner was written for."""
    try:
        found = version(distribution)
    except PackageNotFoundError:
        found = "none"
    spec = find_spec(package)
    if found != pinned or spec is None or spec.origin is None:
        sys.exit(f"This needs {distribution}=={pinned}, from the 'libraries' extra; found {found}.")
    return Path(spec.origin).parent


def run(title: str, root: Path, arguments: list[str], known: dict[str, str], least: int) -> None:
    """Run pytest, print the tally and exit. The command line's options go to pytest too.

    `known` gives the cause of each test that may fail, by its id under `root`, with or without
    its parameters. Unless there are such options, which may select tests, `least` tests must pass.
    """
    # The arrays are tiny and each core has a worker, so thread pools would only be in the way.
    os.environ.update(SCIPY_ARRAY_API="1", OMP_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    tally, extra = Tally(), sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder) / "pytest.ini"  # in place of this project's own
        settings.touch()
        status = pytest.main(
            [
                *("-c", str(settings), f"--rootdir={root}", f"--confcutdir={root}"),
                *("-p", "xdist", "-n", "auto", "--dist=worksteal"),
                *(f"-pno:{name}" for name in ("cacheprovider", "logging", "unraisableexception")),
                *("-qq", "--tb=short", "--assert=plain", "--disable-warnings", "-rN"),
                *arguments,
                *extra,
            ],
            plugins=[tally],
        )

    counts = Counter(tally.outcomes.values())
    failed = sorted(test for test, outcome in tally.outcomes.items() if outcome == "failed")
    causes = {test: known.get(test) or known.get(test.partition("[")[0]) for test in failed}
    objections = [f"failed: {test}" for test, cause in causes.items() if cause is None]
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        objections.append(f"pytest exited with status {int(status)}")
    if not extra and counts["passed"] < least:
        objections.append(f"fewer than {least} tests passed")
    for cause, count in Counter(filter(None, causes.values())).most_common():
        print(f"{count:>5} known to fail: {cause}")
    print(*objections, title, sep="\n")
    kinds = dict.fromkeys(("passed", "failed", "skipped", "xfailed", *sorted(counts)))
    print(", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    sys.exit(bool(objections))
