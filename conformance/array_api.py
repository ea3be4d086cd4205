"""Run the official array-api-tests against xtensor, and print the tally.

    ARRAY_API_TESTS=/path/to/array-api-tests python -m conformance.array_api

Options that this does not know go to pytest. The run fails on any failure, any expected failure,
and any skip but the five that the suite marks as flaky itself. On a GPU one failure is allowed:
test_dunder_dlpack expects a move to the host under copy=False, which the standard forbids.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
OWN_SKIP = "test_operators_and_elementwise_functions.py::test_remainder["
OWN_SKIP_COUNT = 5
WRONG_ON_A_GPU = "test_dlpack.py::test_dunder_dlpack"


def find_suite() -> Path:
    suite = Path(os.environ.get("ARRAY_API_TESTS", ""))
    if not (suite / "array_api_tests").is_dir():
        sys.exit("Set ARRAY_API_TESTS to a checkout of data-apis/array-api-tests.")
    if not (suite / "array-api" / "src").is_dir():
        sys.exit(f"{suite / 'array-api'} must hold a checkout of data-apis/array-api.")
    return suite.resolve()


def run_suite(suite: Path, device: str, examples: int, extra: list[str]) -> dict[str, Any]:
    paths = (
        ROOT / "conformance" / "plugins",
        ROOT / "tests" / "support",
        os.environ.get("PYTHONPATH"),
    )
    environment = {
        **{name: value for name, value in os.environ.items() if "ARRAY_API_TESTS_" not in name},
        "ARRAY_API_TESTS_MODULE": "xtensor",
        "XTENSOR_CONFORMANCE_DEVICE": device,
        "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
    }
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [
            *(sys.executable, "-m", "pytest", "array_api_tests", "-q", "-n", "auto"),
            *("-p", "on_device", "--disable-warnings", "--disable-deadline"),
            *(f"--max-examples={examples}", "--json-report", f"--json-report-file={report}"),
            *extra,
        ]
        subprocess.run(command, cwd=suite, env=environment, check=False)
        if not report.exists():
            sys.exit("pytest ended without a report.")
        result: dict[str, Any] = json.loads(report.read_text())
        return result


def objections(report: dict[str, Any], device: str) -> list[str]:
    """Everything that keeps a run from being clean."""
    # Status 1 stands for failed tests, which are listed below.
    found = [] if report["exitcode"] <= 1 else [f"pytest exited with status {report['exitcode']}"]
    own_skips = 0
    for test in report["tests"]:
        if test["outcome"] == "skipped" and OWN_SKIP in test["nodeid"]:
            own_skips += 1
        elif device != "cpu" and test["nodeid"].endswith(WRONG_ON_A_GPU):
            print(f"{test['outcome']}, as allowed: {test['nodeid']}")
        elif test["outcome"] != "passed":
            found.append(f"{test['outcome']}: {test['nodeid']}")
    if own_skips > OWN_SKIP_COUNT:
        found.append(f"{own_skips} skips in test_remainder, where the suite has {OWN_SKIP_COUNT}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu", help="the default device during the run")
    parser.add_argument("--examples", type=int, default=200, help="Hypothesis examples per test")
    options, extra = parser.parse_known_args()
    report = run_suite(find_suite(), options.device, options.examples, extra)
    found = objections(report, options.device)
    tally = Counter(test["outcome"] for test in report["tests"])
    print(*found, sep="\n")
    print(f"array-api-tests on {options.device}, {options.examples} examples a test")
    failed = tally.total() - tally["passed"] - tally["skipped"]
    print(f"{tally['passed']} passed, {failed} failed, {tally['skipped']} skipped")
    notes = [test.get("metadata", {}) for test in report["tests"]]
    if counted := [note for note in notes if "launches" in note]:
        print(f"{sum(c['launches'] for c in counted):,} kernel launches on: {counted[0]['card']}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
