"""Tables, as aligned text or as Markdown."""

import os
import platform
import textwrap
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks.measure import Result

NEAR_PEER = 0.8  # a row with this ratio is as good as level with its fastest peer


def machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "processor": f"{next(models, platform.processor())}, {cores} logical cores",
        "system": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
    }


def summary(results: list[Result]) -> dict[str, Any]:
    ratios = {result.name: result.ratio for result in results if result.ratio is not None}
    if not ratios:
        return {}
    worst = min(ratios, key=ratios.__getitem__)
    mean = geometric_mean(ratios.values())
    near = sum(ratio >= NEAR_PEER for ratio in ratios.values()) / len(ratios)
    return {"geometric_mean": mean, "worst_row": worst, "worst_ratio": ratios[worst], "near": near}


def record(result: Result) -> dict[str, Any]:
    derived = {key: getattr(result, key) for key in ("seconds", "fastest_peer", "ratio")}
    return vars(result) | derived


class Table:
    """One group's table. Rows are printed as they are measured."""

    def __init__(
        self,
        group: str,
        names: list[str],
        libraries: list[str],
        compilers: list[str],
        markdown: bool,
    ) -> None:
        self.group, self.libraries, self.markdown = group, libraries, markdown
        self.compilers = compilers
        title = f"{group} (µs)"
        self.width = max(map(len, [title, *names]))
        head = [*libraries, "fastest peer", "ratio", *compile_head(compilers)]
        self.widths = [max(12, len(cell)) for cell in head]
        print()
        self._line(title, head)
        if markdown:
            print("|---|" + "--:|" * len(head))

    def add(self, result: Result) -> None:
        times = [
            microseconds(result.seconds.get(library)) + "!" * (library in result.faults)
            for library in self.libraries
        ]
        ratio = "-" if result.ratio is None else f"{result.ratio:.2f}"
        compiling = compile_cell(result.compile_seconds, self.compilers)
        self._line(result.name, [*times, result.fastest_peer or "-", ratio, *compiling])

    def finish(self, results: list[Result]) -> None:
        if totals := summary(results):
            text = "geometric mean {geometric_mean:.2f}, worst row {worst_ratio:.2f} ({worst_row})"
            near = f"{totals['near']:.1%} of rows at {NEAR_PEER} or better"
            print(self._escape(f"\n{self.group}: {text.format(**totals)}, {near}"))
        for result in results:
            if result.bytes_moved:
                rates = [
                    f"{name} {result.bytes_moved / s / 1e9:.0f}"
                    for name, s in result.seconds.items()
                ]
                print(f"- {result.name}, in GB/s: {', '.join(rates)}")
            if result.peak_bytes:
                peaks = [f"{name} {n / 2**20:.1f}" for name, n in result.peak_bytes.items()]
                print(f"- {result.name}, peak MiB of a step: {', '.join(peaks)}")
            for library, fault in result.faults.items():
                print(self._escape(fault_note(result.name, library, fault)))

    def _line(self, name: str, cells: list[str]) -> None:
        if self.markdown:
            print(self._escape(f"| {' | '.join([name, *cells])} |"), flush=True)
        else:
            print(name.ljust(self.width), *map(str.rjust, cells, self.widths), flush=True)

    def _escape(self, text: str) -> str:
        return text.replace("*", r"\*") if self.markdown else text


def markdown_table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---", *["--:"] * (len(head) - 1)], *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines).replace("*", r"\*")


def compile_head(compilers: list[str]) -> list[str]:
    """The head of the column of compile times, which is left out where nothing compiles."""
    return [f"compile (ms): {' / '.join(compilers)}"] if compilers else []


def compile_cell(seconds: dict[str, float], compilers: list[str]) -> list[str]:
    times = [f"{1000 * seconds[name]:,.0f}" if name in seconds else "-" for name in compilers]
    return [" / ".join(times)] if compilers else []


def fault_note(row: str, library: str, fault: str) -> str:
    """One line, though the error of a compiler may fill a page. The JSON has all of it."""
    return f"- ! {row}: {library} {textwrap.shorten(fault, 300, placeholder=' ...')}"


def microseconds(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    value = seconds * 1e6
    return f"{value:,.{sum(value < limit for limit in (1, 10, 100))}f}"
