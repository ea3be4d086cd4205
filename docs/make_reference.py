"""`make reference`: writes reference.md from the docstrings, and adds new names to the snapshot.

Tests fail while the page is stale, or if a line of the snapshot no longer holds.
"""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_PARTS = ["linalg", "fft", "special", "random", "cuda", "lib.stride_tricks", "autograd"]
_PARTS += ["nn", "nn.functional", "nn.init", "nn.optim", "nn.optim.lr_scheduler"]
_PARTS += ["nn.utils", "nn.utils.rnn", "nn.distributed"]
MODULES = [import_module("xtensor"), *(import_module(f"xtensor.{part}") for part in _PARTS)]
PAGE = Path(__file__).with_name("reference.md")
SNAPSHOT = PAGE.parent.parent / "tests" / "fixtures" / "public-names.txt"


def _signature(name: str, value: Any) -> str:
    """Without annotations or `self`, which is `a` where a NumPy function serves as a method."""
    empty = inspect.Parameter.empty
    if inspect.isdatadescriptor(value):  # `size` can be called, but only for its error
        return ""
    try:
        listed = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    shown = [p for p in listed if p.name != "self" and not (p.name == "a" and "." in name)]
    return str(inspect.Signature([p.replace(annotation=empty) for p in shown]))


def _public(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """Each name, and after a class its members as "Class.member"."""
    for name in module.__all__:
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield name, value
        if type(value).__module__.startswith("xtensor") and hasattr(value, "report"):
            yield f"{name}.report", value.report  # `fuse`, a callable with a method
        if not inspect.isclass(value) or issubclass(value, tuple):  # its signature has its fields
            continue
        # Members that come from a private base belong to this class as far as users can tell.
        bases = [b for b in value.__mro__ if b is value or b.__name__.startswith("_")]
        for member in list(vars(value)):
            getattr(value, member, None)  # some of Array's are installed on first use
        members = {
            k: v for b in bases[::-1] if "xtensor" in b.__module__ for k, v in vars(b).items()
        }
        for member, item in sorted(members.items()):
            described = inspect.isroutine(item) or inspect.isdatadescriptor(item)
            if described and not member.startswith("_"):
                yield f"{name}.{member}", item


def _section(module: ModuleType) -> Iterator[str]:
    yield f"\n## `{module.__name__}`\n"
    listed = dict(_public(module))
    if values := [name for name, value in listed.items() if not (callable(value) or "." in name)]:
        yield f"Values: {', '.join(f'`{name}`' for name in values)}.\n"
    for name, value in listed.items():
        if name not in values:
            text, shown = " ".join((value.__doc__ or "").split()), _signature(name, value)
            if text.startswith(f"{name}("):  # all that Python says of a named tuple
                text = "A named tuple."
            owner, _, member = name.rpartition(".")
            yield f"{owner and '  '}- **`{member}`**{shown and f'`{shown}`'}{text and ' — '}{text}"


def reference() -> str:
    head = (
        "# Reference\n\nEvery public name. `make reference` writes this page from the docstrings."
    )
    return "\n".join([head, *(line for module in MODULES for line in _section(module))]) + "\n"


def signatures() -> set[str]:
    return {
        f"{m.__name__}.{name}{_signature(name, value)}"
        for m in MODULES
        for name, value in _public(m)
    }


if __name__ == "__main__":
    PAGE.write_text(reference())
    SNAPSHOT.write_text(
        "\n".join(sorted({*SNAPSHOT.read_text().splitlines(), *signatures()})) + "\n"
    )
