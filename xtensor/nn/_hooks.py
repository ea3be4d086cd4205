"""Functions that run before and after a module's `forward`.

A module keeps them in a list of plain tuples, so that it can be copied and pickled with them.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Self, TypeAlias

# "always" is "after", even if the call has raised.
Moment: TypeAlias = Literal["before", "after", "always"]
# The function, when it runs, and whether it takes the keyword arguments too.
Hook: TypeAlias = tuple[Callable[..., Any], Moment, bool]


class RemovableHandle:
    """What registering a hook returns. As a context manager, it removes the hook at the end."""

    def __init__(self, hooks: list[Hook], hook: Hook) -> None:
        self._hooks, self._hook = hooks, hook

    def remove(self) -> None:
        """Take the hook off its module, if it is still there."""
        self._hooks[:] = [hook for hook in self._hooks if hook is not self._hook]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()


def add_hook(name: str, module: object, hook: Hook, prepend: bool) -> RemovableHandle:
    if not callable(hook[0]):
        raise TypeError(f"{name}: hook must be callable, not {type(hook[0]).__name__}")
    hooks = vars(module).setdefault("_forward_hooks", [])
    hooks.insert(0 if prepend else len(hooks), hook)
    return RemovableHandle(hooks, hook)


def call_with_hooks(
    module: Any, hooks: Sequence[Hook], args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Hooks may add and remove hooks, so each stage goes through a list of its own."""
    result, waiting = None, None
    try:
        for function, _, with_kwargs in [hook for hook in hooks if hook[1] == "before"]:
            args, options = _new_inputs(function, with_kwargs, module, args, options)
        result = module.forward(*args, **options)
        for hook in (waiting := _later(hooks)):
            result = _new_result(hook, module, args, options, result)
    except Exception:
        for hook in waiting or _later(hooks):
            if hook[1] == "always":
                try:
                    result = _new_result(hook, module, args, options, result)
                except Exception as error:  # it must not hide the first one
                    warnings.warn(f"a hook with always_call=True raised {error!r}", stacklevel=3)
        raise
    return result


def _later(hooks: Sequence[Hook]) -> Iterator[Hook]:
    return iter([hook for hook in hooks if hook[1] != "before"])


def _new_inputs(
    function: Callable[..., Any],
    with_kwargs: bool,
    module: object,
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    new = function(module, args, options) if with_kwargs else function(module, args)
    if new is None:
        return args, options
    if not with_kwargs:
        return new if isinstance(new, tuple) else (new,), options
    if not (isinstance(new, tuple) and len(new) == 2):
        raise RuntimeError(
            f"{type(module).__name__}: a pre-hook with with_kwargs=True must return None or "
            f"(args, kwargs), not this {type(new).__name__}"
        )
    return new


def _new_result(
    hook: Hook, module: object, args: tuple[Any, ...], options: dict[str, Any], result: Any
) -> Any:
    function, _, with_kwargs = hook
    new = function(module, args, options, result) if with_kwargs else function(module, args, result)
    return result if new is None else new
