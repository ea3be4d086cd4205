"""Values in nested tuples, lists and dicts. A list of numbers spells one array, and is a leaf."""

from collections.abc import Callable, Iterable
from typing import Any

from xtensor._namespace.common.limits import first_leaf, nesting_error
from xtensor._native import MAX_DIMS


def tree_map(function: Callable[[Any], Any], tree: Any, depth: int = 0) -> Any:
    if depth > MAX_DIMS:
        raise nesting_error("autograd")
    if isinstance(tree, dict):
        return {key: tree_map(function, item, depth + 1) for key, item in tree.items()}
    if isinstance(tree, tuple | list) and not _is_numbers(tree):
        items = [tree_map(function, item, depth + 1) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    return None if tree is None else function(tree)


def _is_numbers(tree: Any, depth: int = 0) -> bool:
    """Whether this is a list that spells one array."""
    if type(tree) is not list or not tree:
        return False
    if depth == 0:
        first_leaf("autograd", tree)
    elif depth == MAX_DIMS:
        raise nesting_error("autograd")
    return all(
        isinstance(item, int | float | complex) or _is_numbers(item, depth + 1) for item in tree
    )


def flatten(tree: Any) -> list[Any]:
    found: list[Any] = []
    tree_map(found.append, tree)
    return found


def flatten_like(name: str, tree: Any, like: Any) -> list[Any]:
    """What `tree` has where `like` has its arrays."""
    if isinstance(like, dict):
        if not isinstance(tree, dict) or tree.keys() != like.keys():
            raise ValueError(f"{name}: expected a dict with the keys {list(like)}")
        tree, like = [tree[key] for key in like], tuple(like.values())
    if not isinstance(like, tuple | list) or _is_numbers(like):
        return [] if like is None else [tree]
    if not isinstance(tree, tuple | list) or len(tree) != len(like):
        raise ValueError(f"{name}: expected a tuple of {len(like)} items")
    return [x for pair in zip(tree, like, strict=True) for x in flatten_like(name, *pair)]


def unflatten(like: Any, items: Iterable[Any]) -> Any:
    remaining = iter(items)
    return tree_map(lambda _: next(remaining), like)
