"""Writes reference.md from the docstrings: `make reference`. A test fails while it is stale."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

MODULES = ["", ".linalg", ".fft", ".special", ".random", ".cuda", ".lib.stride_tricks", ".autograd"]
MODULES += [".nn", ".nn.functional", ".nn.optim"]
PAGE = Path(__file__).with_name("reference.md")


def _signature(value: Any) -> str:
    """Without annotations or `self`."""
    empty = inspect.Parameter.empty
    try:
        listed = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    return str(inspect.Signature([p.replace(annotation=empty) for p in listed if p.name != "self"]))


def _entry(name: str, value: Any, indent: str = "") -> str:
    text = " ".join((inspect.getdoc(value) or "").split())
    shown = "" if isinstance(value, property) else _signature(value)
    return f"{indent}- **`{name}`**{f'`{shown}`' if shown else ''}{text and ' — '}{text}"


def _section(name: str) -> Iterator[str]:
    module = import_module(name)
    yield f"\n## `{name}`\n"
    values = {key: getattr(module, key) for key in module.__all__}
    if constants := [k for k, v in values.items() if not callable(v) and not inspect.ismodule(v)]:
        yield f"Values: {', '.join(f'`{key}`' for key in constants)}.\n"
    for key, value in values.items():
        if not callable(value):
            continue
        yield _entry(key, value)
        if inspect.isclass(value) and value.__module__.startswith("xtensor"):
            for member, item in sorted(vars(value).items()):
                documented = inspect.isroutine(item) or inspect.isdatadescriptor(item)
                if documented and item.__doc__ and not member.startswith("_"):
                    yield _entry(member, item, "  ")


def reference() -> str:
    head = (
        "# Reference\n\nEvery public name. `make reference` writes this page from the docstrings."
    )
    lines = [line for name in MODULES for line in _section(f"xtensor{name}")]
    return "\n".join([head, *lines]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference())
