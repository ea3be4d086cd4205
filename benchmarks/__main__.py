"""Time xtensor and its peers. A ratio is the fastest peer's time over xtensor's."""

import argparse
import json
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from benchmarks import report
from benchmarks.groups import DEFAULT_GROUPS, GROUPS
from benchmarks.libraries import LIBRARIES
from benchmarks.measure import Result, measure
from benchmarks.worker import Bench, Worker


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "groups",
        nargs="*",
        metavar="group",
        help=f"{', '.join(GROUPS)} (default: all for the device)",
    )
    add("--device", choices=LIBRARIES, default="cpu")
    add("-k", default="", metavar="TEXT", help="only rows whose name contains this")
    add("--rounds", type=int, default=15, help="rounds per row, at most (default: 15)")
    add("--libraries", help="separated by commas (default: all for the device)")
    add("--json", type=Path, metavar="PATH", help="also write every measurement there")
    add("--markdown", action="store_true", help="print Markdown tables")
    args = parser.parse_args()
    libraries = LIBRARIES[args.device]
    args.libraries = list(dict.fromkeys(args.libraries.split(",") if args.libraries else libraries))
    args.groups = args.groups or DEFAULT_GROUPS[args.device]
    for names, known in (args.groups, GROUPS), (args.libraries, libraries):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: there is no folder {args.json.parent}")
    chosen = {g: [row for row in GROUPS[g]() if args.k in row.name] for g in args.groups}
    args.rows = {group: rows for group, rows in chosen.items() if rows}
    if not args.rows:
        parser.error(f"no row's name contains {args.k!r}")
    return args


def write_json(path: Path, header: dict[str, str], results: dict[str, list[Result]]) -> None:
    groups = {
        group: {**report.summary(rows), "rows": [report.record(row) for row in rows]}
        for group, rows in results.items()
    }
    path.write_text(json.dumps({"header": header, "groups": groups}, indent=1) + "\n")


def main() -> None:
    args = parse()
    header = report.machine()
    results: dict[str, list[Result]] = {}
    with ExitStack() as stack:
        # NumPy's reference results come from a process apart, which is never timed.
        referee = stack.enter_context(closing(Worker("numpy")))
        referee.call(Bench.load)
        workers = {}
        for name in args.libraries:
            if name == "xtensor" or find_spec(name):
                workers[name] = stack.enter_context(closing(Worker(name, args.device)))
                header[name] = workers[name].call(Bench.load)
            else:
                header[name] = "not installed, so left out"
        header["method"] = (
            f"medians of up to {args.rounds} alternating rounds; no sort is asked to be stable; "
            "ratio = fastest peer / xtensor"
        )
        for label, text in header.items():
            print(f"- {label}: {text}" if args.markdown else f"{label:<10} {text}")

        for group, rows in args.rows.items():
            table = report.Table(group, [row.name for row in rows], list(workers), args.markdown)
            results[group] = []
            for row in rows:
                results[group].append(measure(row, workers, referee, args.rounds))
                table.add(results[group][-1])
            table.finish(results[group])
            if args.json:
                write_json(args.json, header, results)

    if wrong := [row.name for rows in results.values() for row in rows if "xtensor" in row.faults]:
        sys.exit(f"xtensor is wrong on: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
