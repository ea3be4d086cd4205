"""Measures everything, and writes the chart and the marked parts of the manual and the README."""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from benchmarks.report import microseconds

ROOT = Path(__file__).resolve().parent.parent
Run = dict[str, Any]

# The geometric mean, and the floor for every row.
TARGETS = {
    "small": (2.0, 0.6),
    "kernels": (1.5, 0.8),
    "matmul": (1.1, 0.85),
    "programs": (1.5, 0.9),
    "libraries": (1.4, 0.9),
    "training": (1.3, 0.9),
}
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
_NARROWER = [*_BENCHMARK, "kernels", "matmul", "--rounds", "3"]
RUNS = {
    "first run": (_BENCHMARK, {}),
    "second run": (_BENCHMARK, {}),
    "AVX2": (_NARROWER, _AVX2),
    "one thread": (
        ["taskset", "-c", str(min(os.sched_getaffinity(0))), *_NARROWER],
        {"OMP_NUM_THREADS": "1"},
    ),
}


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines).replace("*", r"\*")


def _summary(runs: dict[str, Run]) -> str:
    def cell(run: Run, group: str) -> str:
        found = run["groups"].get(group)
        return f"{found['geometric_mean']:.2f} ({found['worst_ratio']:.2f})" if found else ""

    rows = [
        [group, f"{mean} ({floor})", *[cell(run, group) for run in runs.values()]]
        for group, (mean, floor) in TARGETS.items()
    ]
    return _table(["Geometric mean (worst row)", "target", *runs], rows)


def _group(group: str, runs: dict[str, Run]) -> str:
    having = {
        name: run["groups"][group]["rows"] for name, run in runs.items() if group in run["groups"]
    }
    libraries = list(dict.fromkeys(name for row in having["first run"] for name in row["seconds"]))

    def cell(row: dict[str, Any], library: str) -> str:
        peak = row["peak_bytes"].get(library)
        memory = "" if peak is None else f" ({peak / 2**20:.1f} MiB)"
        return microseconds(row["seconds"].get(library)) + "!" * (library in row["faults"]) + memory

    rows = [
        [
            same[0]["name"],
            *[cell(same[0], name) for name in libraries],
            *[f"{row['ratio']:.2f}" for row in same],
        ]
        for same in zip(*having.values(), strict=True)
    ]
    return _table([f"{group} (µs)", *libraries, *having], rows)


def _draw(run: Run) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "xtensor"})
    figure, axes = pyplot.subplots(figsize=(8, 3), layout="constrained")
    for height, group in enumerate(TARGETS):
        found = run["groups"][group]
        ratios, mean = [row["ratio"] for row in found["rows"]], found["geometric_mean"]
        axes.plot(
            ratios, [height] * len(ratios), "o", color="tab:blue", alpha=0.3, markeredgewidth=0
        )
        axes.plot(mean, height, "|", color="black", markersize=16, markeredgewidth=2)
        axes.annotate(f"{mean:.1f}×", (mean, height), (3, 6), textcoords="offset points")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", ylim=(len(TARGETS) - 0.5, -0.7))
    axes.set_xticks([0.5, 1, 2, 4, 8], ["0.5×", "1×", "2×", "4×", "8×"])
    axes.set_yticks(range(len(TARGETS)), list(TARGETS))
    axes.set_xlabel(
        "speed over the fastest of NumPy, PyTorch and JAX: each row, and the geometric mean"
    )
    axes.minorticks_off()
    figure.savefig(ROOT / "docs" / "performance.svg", metadata={"Date": None})


def _fill(page: Path, part: str, text: str) -> None:
    marks = f"<!-- {part} -->\n", f"<!-- end of {part} -->"
    pattern = re.compile(".*?".join(marks), re.S)
    page.write_text(pattern.sub(lambda _: text.join(marks), page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resume", action="store_true", help="keep what build/benchmark holds")
    resume, folder = parser.parse_args().resume, ROOT / "build" / "benchmark"
    folder.mkdir(parents=True, exist_ok=True)
    runs = {}
    for name, (command, variables) in RUNS.items():
        path = folder / f"{name}.json"
        if not (resume and path.exists()):
            subprocess.run([*command, "--json", str(path)], env=os.environ | variables, check=True)
        runs[name] = json.loads(path.read_text())
    limits = subprocess.check_output([sys.executable, "-m", "benchmarks.limits"], text=True)

    first, page = runs["first run"], ROOT / "docs" / "performance.md"
    setup = "".join(
        f"- {name}: {text}\n" for name, text in first["header"].items() if name != "method"
    )
    means = [f"{first['groups'][group]['geometric_mean']:.1f}×" for group in TARGETS]
    _draw(first)
    _fill(ROOT / "README.md", "ratios", _table(list(TARGETS), [means]))
    _fill(page, "summary", _summary(runs))
    _fill(page, "setup", setup)
    _fill(page, "limits", limits)
    _fill(page, "rows", "\n".join(_group(group, runs) for group in TARGETS))


if __name__ == "__main__":
    main()
