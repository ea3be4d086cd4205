"""Programs on several ranks of this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

# PyPI's mpich puts it beside Python.
MPIEXEC = shutil.which("mpiexec", path=Path(sys.executable).parent) or "mpiexec"


def start(ranks, *arguments):
    """A running job of `python *arguments`."""
    inherited = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    return subprocess.Popen(
        [MPIEXEC, "-n", str(ranks), sys.executable, *map(str, arguments)],
        env=inherited,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(job, seconds=300):
    """The exit status of a job, and all that it printed. The limit makes a hang a failure."""
    try:
        output, _ = job.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        job.terminate()  # mpiexec passes this on
        raise AssertionError(f"the job hangs, after printing:\n{job.communicate()[0]}") from None
    return job.returncode, output


def launch(ranks, *arguments):
    """What a job that succeeds prints."""
    status, output = finish(start(ranks, *arguments))
    assert status == 0, output
    return output
