"""Time xtensor and its peers. A ratio is the fastest peer's time over xtensor's."""

import argparse
import json
import os
import sys
import tempfile
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path

from benchmarks import pyhpc, report
from benchmarks.groups import DEFAULT_GROUPS, FUSED_GROUPS, GROUPS, PROGRAM_GROUPS, takes_part
from benchmarks.libraries import COMPILERS, LIBRARIES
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
    add(
        "--fuse",
        action=argparse.BooleanOptionalAction,
        help=f"run each of xtensor's calls under fuse (default: in {', '.join(FUSED_GROUPS)})",
    )
    add("--json", type=Path, metavar="PATH", help="also write every measurement there")
    add("--markdown", action="store_true", help="print Markdown tables")
    args = parser.parse_args()
    libraries = LIBRARIES[args.device]
    args.libraries = list(dict.fromkeys(args.libraries.split(",") if args.libraries else libraries))
    args.groups = args.groups or DEFAULT_GROUPS[args.device]
    for names, known in (args.groups, GROUPS), (args.libraries, libraries):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    if "scripts" in args.groups and args.device != "cpu":
        parser.error("the scripts run on the CPU only")
    if args.rounds < 1:
        parser.error(f"--rounds must be at least 1, not {args.rounds}")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"--json: there is no folder {args.json.parent}")
    if "pyhpc" in args.groups and not pyhpc.is_named():
        print(pyhpc.LEFT_OUT, file=sys.stderr)
        args.groups = [group for group in args.groups if group != "pyhpc"]
        if not args.groups:
            parser.exit()
    chosen = {g: [row for row in GROUPS[g]() if args.k in row.name] for g in args.groups}
    args.rows = {group: rows for group, rows in chosen.items() if rows}
    if not args.rows:
        parser.error(f"no row's name contains {args.k!r}")
    args.libraries = [
        name for name in args.libraries if any(takes_part(name, g, args.device) for g in args.rows)
    ]
    if not args.libraries:
        parser.error(f"none of these libraries takes part in {', '.join(args.rows)}")
    args.fused = [g for g in args.rows if (g in FUSED_GROUPS if args.fuse is None else args.fuse)]
    if "scripts" in args.rows and "scripts" not in args.fused:
        args.fused.append("scripts")  # `python -m xtensor` always is
    return args


def write_json(path: Path, header: dict[str, str], results: dict[str, list[Result]]) -> None:
    groups = {
        group: {**report.summary(rows), "rows": [report.record(row) for row in rows]}
        for group, rows in results.items()
    }
    path.write_text(json.dumps({"header": header, "groups": groups}, indent=1) + "\n")


def run_group(
    group: str, args: argparse.Namespace, workers: dict[str, Worker], referee: Worker
) -> list[Result]:
    workers = {name: w for name, w in workers.items() if takes_part(name, group, args.device)}
    rows, fused = args.rows[group], group in args.fused
    if "xtensor" in workers:
        workers["xtensor"].call(Bench.set_fused, fused)
    if "fused" in workers:
        workers["fused"].call(Bench.set_fused, True)
    compilers = ["xtensor"] * (fused and group in FUSED_GROUPS)
    if group in PROGRAM_GROUPS:
        compilers += COMPILERS
    compilers = [name for name in compilers if name in workers]
    table = report.Table(group, [row.name for row in rows], list(workers), compilers, args.markdown)
    results = []
    for row in rows:
        results.append(measure(row, workers, referee, args.rounds))
        table.add(results[-1])
    table.finish(results)
    return results


def main() -> None:
    args = parse()
    header = report.machine()
    results: dict[str, list[Result]] = {}
    with ExitStack() as stack:
        # With empty caches, every kernel is compiled in this run.
        caches = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for variable in "XTENSOR_CACHE_DIR", "NUMBA_CACHE_DIR":
            (caches / variable).mkdir()
            os.environ[variable] = str(caches / variable)
        # NumPy's reference results come from a process apart, which is never timed.
        referee = stack.enter_context(closing(Worker("numpy")))
        referee.call(Bench.load)
        workers = {}
        for name in args.libraries:
            if name in ("xtensor", "fused") or find_spec(name):
                workers[name] = stack.enter_context(closing(Worker(name, args.device)))
                header[name] = workers[name].call(Bench.load)
            else:
                header[name] = "not installed, so left out"
        header["method"] = (
            f"medians of up to {args.rounds} alternating rounds; no sort is asked to be stable; "
            "ratio = fastest peer / xtensor"
        )
        if args.fused:
            header["fuse"] = f"on in {', '.join(args.fused)}"
        for label, text in header.items():
            print(f"- {label}: {text}" if args.markdown else f"{label:<10} {text}")

        for group in args.rows:
            results[group] = run_group(group, args, workers, referee)
            if args.json:
                write_json(args.json, header, results)

    if wrong := [row.name for rows in results.values() for row in rows if row.failed]:
        sys.exit(f"xtensor is wrong on: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
