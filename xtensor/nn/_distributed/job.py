"""Whether a launcher has started this process as one of several ranks, and how such a rank ends.

`xtensor.nn` imports this, so that a rank which fails before it has started MPI ends the job too.
"""

import atexit
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

# Launchers tell a process its rank in one of these, and most the number of ranks in one of those.
_RANKS = "PMI_RANK", "PMI_ID", "PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PALS_RANKID"
_SIZES = "PMI_SIZE", "OMPI_COMM_WORLD_SIZE"
# A rank's own children, such as a data loader's workers, inherit those variables but are no ranks.
_RANK_PID = "XTENSOR_RANK_PID"

# How a rank that has not failed takes leave of the others, once MPI runs. It gives an exit status.
leave: Callable[[], int] | None = None
_exit_code: object = None


def _announced_rank() -> str | None:
    return next((os.environ[name] for name in _RANKS if name in os.environ), None)


def announced_size() -> int | None:
    """The number of ranks, if the launcher has told it."""
    return next((int(os.environ[name]) for name in _SIZES if name in os.environ), None)


def is_rank() -> bool:
    """Whether this very process is one of several ranks."""
    if _announced_rank() is None or announced_size() == 1:
        return False
    return os.environ.setdefault(_RANK_PID, str(os.getpid())) == str(os.getpid())


class _NotedExit(SystemExit):
    """What `sys.exit` raises in a rank, as Python does not tell an exit handler the status."""

    @property
    def code(self) -> Any:  # type: ignore[override]
        global _exit_code
        # With no Python code below, it is the interpreter that asks: nothing has caught this.
        if sys._getframe().f_back is None:
            _exit_code = super().code
        return super().code


def _exit(status: object = None, /) -> NoReturn:
    """Exit the interpreter by raising SystemExit(status)."""
    raise _NotedExit() if status is None else _NotedExit(status)


def _show(kind: type[BaseException], error: BaseException, _: object) -> None:
    """Print a traceback in one piece, so that those of several ranks do not mix."""
    text = "".join(traceback.format_exception(error))
    sys.stderr.write(f"Rank {_announced_rank()} failed. {text}")


def _end() -> None:
    if not is_rank():  # a forked child
        return
    failure = getattr(sys, "last_value", None) or _exit_code
    if failure and isinstance(failure, int):  # of which Python prints nothing
        sys.stderr.write(f"Rank {_announced_rank()} exited with status {failure}.\n")
    try:
        for stream in sys.stdout, sys.stderr:
            with suppress(AttributeError, OSError, ValueError):  # it is None, broken or closed
                stream.flush()
        if not failure and leave:
            failure = leave()
    except KeyboardInterrupt as interruption:
        failure = interruption
    if not failure:
        return
    if "mpi4py.MPI" in sys.modules:
        from mpi4py.run import set_abort_status

        set_abort_status(failure)  # MPI_Abort then comes last, after Python has closed its files
    elif "MPI_LOCALNRANKS" in os.environ:
        # Until a rank has started MPI, MPICH's launcher ends the job only if a signal kills it.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


if is_rank():
    sys.exit = _exit
    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = _show
    atexit.register(_end)
