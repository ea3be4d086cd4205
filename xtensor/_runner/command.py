"""The command line: `python -m xtensor [--report] (script | -m module) [arguments]`."""

import atexit
import gc
import os
import sys
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any, NoReturn

from xtensor import _native
from xtensor._namespace.extra.fusion import fuse
from xtensor._numpy import calls
from xtensor._runner import importing

USAGE = "usage: python -m xtensor [--report] (script.py | -m module) [arguments]"
HELP = f"""{USAGE}

Runs a NumPy program on xtensor, under fuse. In the program's own files `import numpy` gives
xtensor.numpy, and installed libraries keep NumPy.

  --report   at the end, list the calls that ran in NumPy by time, and what fuse did"""
_REPORTED_CALLS = 20


def _refuse(reason: str) -> NoReturn:
    print(f"python -m xtensor: {reason}", file=sys.stderr)
    sys.exit(2)


def _print_report() -> None:
    slowest = sorted(calls.seconds, key=calls.seconds.__getitem__, reverse=True)[:_REPORTED_CALLS]
    lines = [f"{calls.seconds[name]:10.3f} s {calls.counts[name]:>9} × {name}" for name in slowest]
    title = "Calls that ran in NumPy:" if lines else "No call ran in NumPy."
    print(title, *lines, f"fuse: {fuse.report()}", sep="\n", file=sys.stderr)


def _script(path: str) -> tuple[CodeType, dict[str, Any]]:
    """The code, and the globals that Python would give it."""
    file = os.path.abspath(os.path.join(path, "__main__.py") if os.path.isdir(path) else path)
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(file))
    loader = importing.Loader("__main__", file)
    try:
        return loader.get_code("__main__"), {"__file__": file, "__loader__": loader}
    except OSError as error:
        _refuse(f"cannot open {path}: {error.strerror}")


def _module(name: str) -> tuple[CodeType, dict[str, Any]]:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError:
        spec = None
    if spec and spec.submodule_search_locations is not None:
        return _module(f"{name}.__main__")
    if not spec or not hasattr(spec.loader, "get_code"):
        _refuse(f"no module named {name}")
    sys.argv[0] = spec.origin or name
    names = {"__file__": spec.origin, "__spec__": spec, "__package__": spec.parent}
    return spec.loader.get_code(name), names | {"__loader__": spec.loader}  # type: ignore[union-attr]


def _without_runner(error: BaseException) -> BaseException:
    """The error, with a traceback that starts in the program."""
    trace = error.__traceback__
    while trace and trace.tb_frame.f_globals.get("__name__", "").startswith(("xtensor._r", "ast")):
        trace = trace.tb_next
    return error.with_traceback(trace)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--report"]:
        calls.report.is_wanted, arguments = True, arguments[1:]
    if arguments[:1] in (["-h"], ["--help"]):
        return print(HELP)
    is_module = arguments[:1] == ["-m"]
    sys.argv[:] = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        _refuse(f"needs a script or a module\n{USAGE}")
    if calls.report.is_wanted:
        atexit.register(_print_report)
    if "XTENSOR_FUSE" not in os.environ:
        _native.set_fuse_mode(1)
    # All that is imported so far stays for good, so the collector need not look at it again.
    gc.disable()
    importing.install()
    gc.freeze()
    gc.enable()
    program = sys.modules["__main__"] = ModuleType("__main__")
    try:
        code, names = _module(sys.argv[0]) if is_module else _script(sys.argv[0])
        vars(program).update(names, __cached__=None)
        exec(code, vars(program))
    except Exception as error:
        sys.excepthook(type(error), _without_runner(error), error.__traceback__)
        sys.exit(1)
