"""The manual's samples that need other libraries, fenced as `py` to keep them from the rest."""

import re
import subprocess
import sys
from pathlib import Path


def test_samples():
    text = (Path(__file__).parents[2] / "docs" / "libraries.md").read_text()
    samples = re.findall(r"```py\n(.*?)```", text, re.S)
    assert samples
    # SciPy reads its switch once, at import.
    subprocess.run([sys.executable, "-c", "\n".join(samples)], check=True, timeout=300)
