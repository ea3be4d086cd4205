"""Errors that give xtensor's spelling of what `torch.nn` has and `xtensor.nn` lacks."""

from xtensor._namespace.common.hints import advice, explain_absent_members

_OF_MODULES = {
    "model.cpu()": "model.to('cpu')",
    "model.cuda()": "model.to('cuda')",
    "model.bfloat16()": "model.to(dtype=xtensor.bfloat16)",
    "model.double()": "model.to(dtype=xtensor.float64)",
    "model.float()": "model.to(dtype=xtensor.float32)",
    "model.half()": "model.to(dtype=xtensor.float16)",
    "model.type(dtype)": "model.to(dtype=dtype)",
    "model.register_module('head', layer)": "model.add_module('head', layer)",
    "model._modules": "dict(model.named_children())  # a copy, which lists a shared child once",
    "model.register_full_backward_hook(hook)": (
        "model.register_forward_hook(lambda module, args, y: y.retain_grad())"
        "  # and read y.grad after the backward pass"
    ),
}
_PROCESSES = "nn.distributed.DistributedDataParallel  # and start the program with mpiexec"
_OF_NN = {
    "nn.DataParallel": _PROCESSES,
    "nn.parallel.DistributedDataParallel": _PROCESSES,
    "nn.parameter.Parameter": "nn.Parameter",
    "nn.Buffer": "nn.Module.register_buffer",
    "nn.LazyLinear": "nn.Linear  # with in_features",
    "nn.LazyConv2d": "nn.Conv2d  # with in_channels",
}


def add_module_hints(module_class: type) -> None:
    explain_absent_members(module_class, _OF_MODULES)


def missing_name_error(name: str) -> AttributeError:
    message, hint = f"module 'xtensor.nn' has no attribute {name!r}", advice(_OF_NN, name)
    return AttributeError(f"{message}; {hint}" if hint else message)
