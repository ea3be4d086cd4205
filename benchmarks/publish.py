"""Measures, and writes the chart and the marked parts of the manual and the README.

What is not measured keeps the figures that the pages have.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import chart, pyhpc
from benchmarks.page import Page, read_table, split_tables
from benchmarks.report import (
    NEAR_PEER,
    compile_cell,
    compile_head,
    fault_note,
    markdown_table,
    microseconds,
)

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "benchmark"
Run = dict[str, Any]  # one group's part of the JSON of one run, with that run's header

# The geometric mean, and the floor for every row.
TARGETS = {
    "small": (2.0, 0.6),
    "kernels": (1.5, 0.8),
    "matmul": (1.1, 0.85),
    "programs": (1.5, 0.9),
    "compiled": (1.5, 0.7),
    "pyhpc": (1.5, 0.9),
    "libraries": (2.0, 0.9),
    "scripts": (2.0, 0.7),
    "everyday": (2.0, 0.3),
    "spectral": (1.3, 0.7),
    "training": (1.3, 0.9),
    "layers": (1.3, 0.8),
    "transforms": (1.5, 0.8),
}
# The share of rows that must be near their peer.
NEAR_TARGETS = {"everyday": 0.93}
# Modules of this package that print a part of the manual, which has the same name.
PRINTED = ("limits", "fuse_costs", "decoding", "ranks")
_AVX2 = {
    "XTENSOR_CPU_ISA": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    # YNNPACK picks its instructions whatever XLA's limit is.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
}
_BENCHMARK = [sys.executable, "-m", "benchmarks"]
_NARROWER = [*_BENCHMARK, "--rounds", "3"]
_NARROWER_GROUPS = ("kernels", "matmul")
# The command, its variables and its groups.
RUNS = {
    "first run": (_BENCHMARK, {}, TARGETS),
    "second run": (_BENCHMARK, {}, TARGETS),
    "AVX2": (_NARROWER, _AVX2, _NARROWER_GROUPS),
    "one thread": (
        ["taskset", "-c", str(min(os.sched_getaffinity(0))), *_NARROWER],
        {"OMP_NUM_THREADS": "1"},
        _NARROWER_GROUPS,
    ),
}
_SUMMARY_HEAD = ["Geometric mean (worst row)", "target", *RUNS]


def _measure(groups: list[str], resume: bool) -> dict[str, dict[str, Run]]:
    """By group, and then by the name of the run."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    found: dict[str, dict[str, Run]] = {group: {} for group in groups}
    for name, (command, variables, covered) in RUNS.items():
        for group in [group for group in groups if group in covered]:
            path = FOLDER / f"{group}, {name}.json"
            if not (resume and path.exists()):
                words = [*command, group, "--json", str(path)]
                subprocess.run(words, env=os.environ | variables, check=True)
            written = json.loads(path.read_text())
            found[group][name] = written["groups"][group] | {"header": written["header"]}
    return found


def _share(run: Run) -> str:
    """Says so if the mean leaves out rows, which xtensor or all its peers could not run."""
    counted = sum(row["ratio"] is not None for row in run["rows"])
    return f", {counted} of {len(run['rows'])} rows" if counted < len(run["rows"]) else ""


def _summary_line(group: str, runs: dict[str, Run]) -> list[str]:
    def cell(run: Run) -> str:
        if "geometric_mean" not in run:
            return ""
        near = f", {run['near']:.1%}" if group in NEAR_TARGETS else ""
        return f"{run['geometric_mean']:.2f} ({run['worst_ratio']:.2f}){near}{_share(run)}"

    target = "{} ({})".format(*TARGETS[group])
    if group in NEAR_TARGETS:
        target += f", {NEAR_TARGETS[group]:.0%} at {NEAR_PEER}"
    return [group, target, *[cell(runs.get(name, {})) for name in RUNS]]


def _headline(run: Run) -> str:
    return f"{run['geometric_mean']:.1f}×{_share(run)}" if "geometric_mean" in run else "-"


def _rows(group: str, runs: dict[str, Run]) -> str:
    first = runs["first run"]["rows"]

    def having(key: str) -> list[str]:
        names = {name for row in first for name in row[key]}
        return [name for name in runs["first run"]["header"] if name in names]

    def cell(row: dict[str, Any], library: str) -> str:
        peak = row["peak_bytes"].get(library)
        memory = "" if peak is None else f" ({peak / 2**20:.1f} MiB)"
        return microseconds(row["seconds"].get(library)) + "!" * (library in row["faults"]) + memory

    libraries, compilers = having("seconds"), having("compile_seconds")
    lines = [
        [
            same[0]["name"],
            *[cell(same[0], name) for name in libraries],
            *["-" if row["ratio"] is None else f"{row['ratio']:.2f}" for row in same],
            *compile_cell(same[0]["compile_seconds"], compilers),
        ]
        for same in zip(*[run["rows"] for run in runs.values()], strict=True)
    ]
    errors = "".join(
        fault_note(row["name"], library, fault).replace("*", r"\*") + "\n"
        for row in first
        for library, fault in row["faults"].items()
        if library not in row["seconds"]
    )
    table = markdown_table([f"{group} (µs)", *libraries, *runs, *compile_head(compilers)], lines)
    return f"{table}\n{errors}" if errors else table


def _setup(published: str, runs: list[Run]) -> str:
    lines = dict(line.removeprefix("- ").split(": ", 1) for line in published.splitlines())
    for run in runs:
        lines |= run["header"]
    return "".join(f"- {k}: {text}\n" for k, text in lines.items() if k not in ("method", "fuse"))


def _in_order(by_group: dict[str, Any]) -> dict[str, Any]:
    return {group: by_group[group] for group in TARGETS if group in by_group}


def _publish(measured: dict[str, dict[str, Run]], manual: Page, readme: Page) -> None:
    summary = {line[_SUMMARY_HEAD[0]]: [*line.values()] for line in read_table(manual["summary"])}
    tables = split_tables(manual["rows"])
    headlines = next(iter(read_table(readme["ratios"])), {})
    for group, runs in measured.items():
        summary[group], tables[group] = _summary_line(group, runs), _rows(group, runs)
        headlines[group] = _headline(runs["first run"])
    summary, tables, headlines = map(_in_order, (summary, tables, headlines))
    manual["summary"] = markdown_table(_SUMMARY_HEAD, list(summary.values()))
    manual["rows"] = "\n".join(tables.values())
    manual["setup"] = _setup(manual["setup"], [runs["first run"] for runs in measured.values()])
    readme["ratios"] = markdown_table(list(headlines), [list(headlines.values())])


def _draw(manual: Page, readme: Page) -> None:
    """From the pages, which also have the groups that were not measured now."""
    ratios = {
        group: [float(line["first run"]) for line in read_table(table) if line["first run"] != "-"]
        for group, table in split_tables(manual["rows"]).items()
    }
    headlines = read_table(readme["ratios"])[0]
    means = {group: float(text.split("×")[0]) for group, text in headlines.items() if text != "-"}
    chart.draw(ROOT / "docs" / "performance.svg", ratios, means)


def main() -> None:
    known = [*TARGETS, *PRINTED]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="part", help=f"{', '.join(known)} (default: all)"
    )
    parser.add_argument("--resume", action="store_true", help="keep what build/benchmark holds")
    args = parser.parse_args()
    if unknown := [part for part in args.parts if part not in known]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(known)}")
    chosen = [part for part in known if part in (args.parts or known)]
    if "pyhpc" in chosen and not pyhpc.is_named():
        print(pyhpc.LEFT_OUT, file=sys.stderr)
        chosen.remove("pyhpc")
    printed = [part for part in chosen if part in PRINTED]
    manual = Page(ROOT / "docs" / "performance.md", ["summary", "setup", "rows", *printed])
    readme = Page(ROOT / "README.md", ["ratios"])

    if groups := [part for part in chosen if part in TARGETS]:
        _publish(_measure(groups, args.resume), manual, readme)
        _draw(manual, readme)
    for part in printed:
        command = [sys.executable, "-m", f"benchmarks.{part}"]
        manual[part] = subprocess.check_output(command, text=True)


if __name__ == "__main__":
    main()
