"""The operations of `nn` keep within their launches, waits and memory on a large card."""

import subprocess
import sys
from pathlib import Path

# Launches, waits and MiB, forward and backward.
MOST = {
    "causal attention": (3, 0, 50),
    "3x3 convolution": (18, 0, 410),
    "linear": (6, 0, 70),
    "batch norm": (3, 0, 790),
    "max pooling": (2, 0, 590),
    "layer norm": (3, 0, 390),
    "softmax": (2, 0, 512),
    "cross-entropy": (8, 1, 1580),
    "tanh GELU": (2, 0, 192),
    "AdamW step": (1, 0, 0),
    "a chain of 8 ops on 16M items, fused": (1, 0, 64),
    "a mean squared error of 16M items, fused": (1, 0, 0),
}


def test_the_counts_of_the_benchmark():
    command = [sys.executable, "-m", "benchmarks.launches"]
    table = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    for name, limits in MOST.items():
        found = [row[1:4] for row in rows if row[0].startswith(name)]
        assert found, name
        for cells in found:
            for cell, limit in zip(cells, limits, strict=True):
                assert int(cell.replace(",", "")) <= limit, (name, cells)
