"""The base class of layers and models.

Members are ordinary attributes, so reading one costs nothing extra. They are found by type when
they are asked for, in the order in which they were first set.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any, ClassVar, Self

import xtensor as xt
from xtensor._namespace.common.types import ArrayLike, DeviceLike, DTypeLike
from xtensor._native import Array
from xtensor.autograd._leaves import clear_grads
from xtensor.nn._hints import add_module_hints
from xtensor.nn._hooks import Hook, RemovableHandle, add_hook, call_with_hooks
from xtensor.nn._parameter import Parameter, parameter_dtype
from xtensor.nn._plain_containers import CONTAINERS, instances_in
from xtensor.nn._replacing import assign_members, move_members
from xtensor.nn._state import IncompatibleKeys, checked_state, write_all


class Module:
    """A function with state. Subclass it, set Parameters and Modules as attributes, and define
    `forward`; then call the module itself.
    """

    training: bool = True
    _buffers: Mapping[str, bool] = {}  # whether each is in the state dict; replaced, never changed
    _replaced: frozenset[str] = frozenset()  # what `functional_call` has other arrays stand in for
    _forward_hooks: Sequence[Hook] = ()  # the first hook brings a list
    _fuses: bool | None = None  # what `fuse` has been told of this module
    _repr_fields: ClassVar[str] = ""  # the attributes that `extra_repr` lists
    _float32_buffers: ClassVar[tuple[str, ...]] = ()  # `to` keeps these in float32 or more

    if TYPE_CHECKING:
        forward: Callable[..., Any]  # each subclass has a signature of its own
    else:

        def forward(self, *args: Any, **options: Any) -> Any:
            """What calling the module computes. Subclasses define it."""
            raise NotImplementedError(f"{type(self).__name__} defines no forward method")

    def __call__(self, *args: Any, **options: Any) -> Any:
        if self._fuses is not None:
            with xt.fuse(enabled=self._fuses):
                return call_with_hooks(self, self._forward_hooks, args, options)
        if self._forward_hooks:
            return call_with_hooks(self, self._forward_hooks, args, options)
        return self.forward(*args, **options)

    def _fuse_calls(self, enabled: bool) -> Self:
        """What `fuse` gives for a module: a function in its place would hide its parameters."""
        self._fuses = enabled
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        # Any of these mistakes would silently keep a member out of training and checkpoints.
        old = vars(self).get(name)
        for kind in Parameter, Module:
            if isinstance(old, kind) and not isinstance(value, kind | Parameter | None):
                raise TypeError(
                    f"{type(self).__name__}.{name} must stay a {kind.__name__} or become None, "
                    f"but got {type(value).__name__}"
                )
        if (theirs := sys.modules.get("torch.nn")) and isinstance(
            value, theirs.Module | theirs.Parameter
        ):
            raise TypeError(
                f"{type(self).__name__}.{name} is PyTorch's {type(value).__name__}, which would be "
                "neither trained nor saved. Use xtensor.nn's; or, to leave it out on purpose, hold "
                "it in a types.SimpleNamespace"
            )
        if name in self._buffers and isinstance(value, Parameter | Module):
            self._buffers = {key: kept for key, kept in self._buffers.items() if key != name}
        elif name in self._buffers and value is not None:
            value = xt.asarray(value)
        super().__setattr__(name, value)

    def _require_name(self, name: str) -> None:
        if not isinstance(name, str) or not name or "." in name:
            raise ValueError(f"the name of a member must be a string without dots, not {name!r}")
        if hasattr(type(self), name):
            raise ValueError(f"{type(self).__name__} already has an attribute {name!r}")

    def _register(self, name: str, value: object, kind: type) -> None:
        self._require_name(name)
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
        setattr(self, name, value)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Set a parameter under a computed name."""
        self._register(name, param, Parameter)

    def add_module(self, name: str, module: Module | None) -> None:
        """Set a child under a computed name."""
        self._register(name, module, Module)

    def register_buffer(self, name: str, tensor: ArrayLike | None, persistent: bool = True) -> None:
        """Set an array that moves with the module, but is not trained.

        It is in the state dict if it is `persistent`.
        """
        self._register(name, None if tensor is None else xt.asarray(tensor), Array)
        self._buffers = {**self._buffers, name: persistent}

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Have each call run `hook(module, args)` first. A result other than None replaces `args`.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and returns None or both.
        """
        return add_hook("register_forward_pre_hook", self, (hook, "before", with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Have each call end with `hook(module, args, output)`, which may return another output.

        With `with_kwargs` it is `hook(module, args, kwargs, output)`. With `always_call` it also
        runs if the call raises.
        """
        entry: Hook = hook, "always" if always_call else "after", with_kwargs
        return add_hook("register_forward_hook", self, entry, prepend)

    def _child_at(self, caller: str, path: str) -> Module:
        module = self
        for name in path.split(".") if path else ():
            if not isinstance(child := getattr(module, name, None), Module):
                raise module._lacks(caller, "module", name)
            module = child
        return module

    def _lacks(self, caller: str, kind: str, name: str) -> AttributeError:
        return AttributeError(f"{caller}: {type(self).__name__} has no {kind} {name!r}")

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path, as `named_modules` gives it."""
        return self._child_at("get_submodule", _path("get_submodule", target))

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Replace the module at a dotted path, or unless `strict` add one to an existing parent."""
        if not isinstance(module, Module):
            raise TypeError(f"set_submodule: needs a Module, not a {type(module).__name__}")
        path, _, name = _path("set_submodule", target).rpartition(".")
        parent = self._child_at("set_submodule", path)
        if name and (strict or hasattr(parent, name)):
            parent._child_at("set_submodule", name)
        parent.add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path, as `named_parameters` gives it."""
        path, _, name = _path("get_parameter", target).rpartition(".")
        owner = self._child_at("get_parameter", path)
        if (x := dict(owner._own_parameters()).get(name)) is None:
            raise owner._lacks("get_parameter", "parameter", name)
        return x

    def get_buffer(self, target: str) -> Array:
        """The buffer at a dotted path, as `named_buffers` gives it."""
        path, _, name = _path("get_buffer", target).rpartition(".")
        owner = self._child_at("get_buffer", path)
        if name not in owner._buffers:
            raise owner._lacks("get_buffer", "buffer", name)
        buffer: Array = getattr(owner, name)
        return buffer

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules among this one's attributes, once each, with their names."""
        return _distinct([item for item in vars(self).items() if isinstance(item[1], Module)])

    def children(self) -> Iterator[Module]:
        """The modules among this one's attributes, once each."""
        return (child for _, child in self.named_children())

    def _walk(self, path: str, above: tuple[int, ...] = ()) -> list[tuple[str, Module]]:
        """Every module under every path that leads to it, parents first."""
        if id(self) in above:
            raise ValueError(f"the module at {path!r} contains itself")
        found: list[tuple[str, Module]] = [(path, self)]
        for name, value in vars(self).items():
            if isinstance(value, Module):
                found += value._walk(_join(path, name), (*above, id(self)))
        return found

    def _walk_checked(self, path: str) -> list[tuple[str, Module]]:
        """`_walk`, and a TypeError if a plain container holds a parameter that it would miss."""
        modules = self._walk(path)
        listed = [
            (module, name, item)
            for _, module in modules
            for name, value in vars(module).items()
            if isinstance(value, CONTAINERS) and name != "_forward_hooks"
            for item in instances_in(value, (Parameter, Module))
        ]
        known = {id(x) for _, m in modules for _, x in m._own_parameters()} if listed else set()
        for module, name, item in listed:
            within = [m for _, m in item._walk("")] if isinstance(item, Module) else []
            if any(m is self for m in within):  # a list is the way to refer to a parent
                continue
            own = [x for m in within for _, x in m._own_parameters()] if within else [item]
            if any(id(x) not in known for x in own):
                raise TypeError(
                    f"{type(module).__name__}.{name} is a plain container, so the "
                    f"{type(item).__name__} in it would be neither trained nor saved. Use a "
                    "ModuleList, ModuleDict, ParameterList or ParameterDict; or, to leave it out "
                    "on purpose, a types.SimpleNamespace"
                )
        return modules

    def named_modules(self, *, prefix: str = "") -> Iterator[tuple[str, Module]]:
        """This module and all within it, once each, with their dotted paths."""
        return _distinct(self._walk(prefix))

    def modules(self) -> Iterator[Module]:
        """This module and all within it, once each."""
        return (module for _, module in self.named_modules())

    def _own_parameters(self) -> list[tuple[str, Parameter]]:
        buffers, replaced = self._buffers, self._replaced
        return [
            (k, x)
            for k, x in vars(self).items()
            if (isinstance(x, Parameter) or k in replaced) and k not in buffers
        ]

    def _stand_in(self, members: Mapping[str, Array], replaced: frozenset[str]) -> None:
        """Set members unchecked. Those that are `replaced` go on counting as parameters."""
        vars(self).update(members, _replaced=replaced)
        if not replaced:
            del self._replaced

    def _own_buffers(self) -> list[tuple[str, Array]]:
        return [(k, x) for k in self._buffers if (x := vars(self).get(k)) is not None]

    def named_parameters(
        self, prefix: str = "", recurse: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted paths. One that is shared comes once."""
        modules = self._walk_checked(prefix) if recurse else [(prefix, self)]
        return _distinct(
            [(_join(path, k), x) for path, m in modules for k, x in m._own_parameters()]
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, once each, and with `recurse` those of all modules within."""
        return (x for _, x in self.named_parameters("", recurse))

    def named_buffers(self, prefix: str = "", recurse: bool = True) -> Iterator[tuple[str, Array]]:
        """The buffers with their dotted paths. One that is shared comes once."""
        modules = self._walk(prefix) if recurse else [(prefix, self)]
        return _distinct([(_join(path, k), x) for path, m in modules for k, x in m._own_buffers()])

    def buffers(self, recurse: bool = True) -> Iterator[Array]:
        """The buffers, once each, and with `recurse` those of all modules within."""
        return (x for _, x in self.named_buffers("", recurse))

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on each module within, children first, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Have dropout and batch normalisation act as in training, or if not `mode` as in use."""
        if not isinstance(mode, bool):
            raise TypeError(f"train: mode must be True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`. Operations are still recorded; `no_grad` stops that."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaw all parameters, or freeze them, which also drops their gradients."""
        for x in self.parameters():
            x.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or if not `set_to_none` replace them with zeros."""
        clear_grads([x for _, m in self._walk("") for _, x in m._own_parameters()], set_to_none)

    def to(self, device: DeviceLike | None = None, dtype: DTypeLike | None = None) -> Self:
        """Move parameters, gradients and buffers to a device, and cast the real floating ones.

        Each Parameter stays the same object, so optimisers go on working. A backward pass from a
        result that was computed before the move raises. Running statistics stay in float32 or more.
        """
        if type(device).__module__ == "torch" and hasattr(device, "index"):
            device = str(device)
        if dtype is None and not isinstance(device, str | xt.Device | None):
            device, dtype = None, device
        place = None if device is None else xt.Device(device)
        cast = None if dtype is None else parameter_dtype("to", dtype)

        move_members(self, place, cast)
        return self

    def _stored_members(self) -> dict[str, Array]:
        return {
            _join(path, name): x
            for path, module in self._walk_checked("")
            for name, x in [*module._own_parameters(), *module._own_buffers()]
            if module._buffers.get(name, True)
        }

    def state_dict(self, *, prefix: str = "") -> dict[str, Array]:
        """Parameters and persistent buffers by dotted path: untracked, but on the same memory."""
        return {prefix + key: x.detach() for key, x in self._stored_members().items()}

    def load_state_dict(
        self, state_dict: Mapping[str, ArrayLike], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values into the parameters and buffers, which keep their dtypes and devices.

        With `assign` they take the memory of the given arrays instead, with its floating dtype and
        its device. Each Parameter stays the same object.

        A wrong shape is a ValueError, and if `strict` so is a missing or unexpected key; then
        nothing has changed. The result has the lists `missing_keys` and `unexpected_keys`.
        Tied weights need only one of their keys, and different values for them are a ValueError.
        """
        name, targets = f"{type(self).__name__}.load_state_dict", self.state_dict()
        values, keys = checked_state(name, targets, state_dict, strict)
        if assign:
            values = assign_members(self, values)
        write_all(targets, values)
        return keys

    def extra_repr(self) -> str:
        """The settings that `repr` shows. Subclasses may define it."""
        values = {name: getattr(self, name) for name in self._repr_fields.split()}
        if "bias" in values:
            values["bias"] = values["bias"] is not None
        return ", ".join(f"{name}={value!r}" for name, value in values.items())

    def __repr__(self) -> str:
        settings = self.extra_repr()
        lines = [f"({k}): {x!r}" for k, x in vars(self).items() if isinstance(x, Module)]
        if not lines and "\n" not in settings:
            return f"{type(self).__name__}({settings})"
        body = indent("\n".join([settings, *lines] if settings else lines), "  ")
        return f"{type(self).__name__}(\n{body}\n)"


add_module_hints(Module)


def _path(caller: str, target: object) -> str:
    if not isinstance(target, str):
        raise TypeError(f"{caller}: needs a dotted path, not a {type(target).__name__}")
    return target


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _distinct(named: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    first: dict[int, tuple[str, Any]] = {}
    for item in named:
        first.setdefault(id(item[1]), item)
    return iter(first.values())
