"""Replacing a model's weights by int8 ones."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from xtensor.nn._layers import Embedding, Linear
from xtensor.nn._module import Module, _join
from xtensor.nn._quantized_weight import QuantizedWeight, finite_peak

_Model = TypeVar("_Model", bound=Module)


def quantize(model: _Model, exclude: str | Module | Iterable[str | Module] = ()) -> _Model:
    """Give each `Linear` and `Embedding` a `QuantizedWeight`, in place, and return the model.

    `exclude` has modules, or their dotted paths, that stay as they are with all that is in them. So
    does a subclass with its own `forward`, and a weight that is tied to anything that stays. A
    weight that is not finite is a ValueError, and then nothing has changed.
    """
    if not isinstance(model, Module):
        raise TypeError(f"quantize: needs a Module, not a {type(model).__name__}")
    groups = _layers_by_weight(model, _excluded(model, exclude))
    for (path, layer), *_ in groups:
        finite_peak("quantize", repr(_join(path, "weight")), vars(layer)["weight"].detach())
    # One at a time, so that each float matrix is freed before the next is read.
    for group in groups:
        weight = QuantizedWeight(vars(group[0][1])["weight"])
        for _, layer in group:
            vars(layer)["weight"] = weight.train(layer.training)
    return model


def _excluded(model: Module, exclude: str | Module | Iterable[str | Module]) -> set[int]:
    """The ids of the modules to leave."""
    by_path = dict(model._walk(""))
    members = {id(module) for module in by_path.values()}
    found: set[int] = set()
    is_one = isinstance(exclude, str | Module) or not isinstance(exclude, Iterable)
    for item in [exclude] if is_one else exclude:  # type: ignore[union-attr]
        module = by_path.get(item) if isinstance(item, str) else item
        if not isinstance(module, Module) or id(module) not in members:
            raise ValueError(f"quantize: exclude has {item!r}, which is no module of the model")
        found.update(map(id, module.modules()))
    return found


def _layers_by_weight(model: Module, excluded: set[int]) -> list[list[tuple[str, Module]]]:
    """For each weight to replace, the layers that hold it, with their paths."""
    holders: defaultdict[int, list[tuple[str, Module]]] = defaultdict(list)
    staying = {id(x) for x in model.buffers()}
    for path, module in model._walk_checked(""):
        forward = getattr(module.forward, "__func__", None)
        is_plain = forward in (Linear.forward, Embedding.forward) and id(module) not in excluded
        for name, x in module._own_parameters():
            if is_plain and name == "weight":
                holders[id(x)].append((path, module))
            else:
                staying.add(id(x))
    return [group for weight, group in holders.items() if weight not in staying]
