"""Neural networks. Names, defaults and the keys of state dicts are PyTorch's."""

import typing as _typing
from importlib import import_module as _import_module

from xtensor._namespace.common.public_names import publish as _publish
from xtensor.nn import functional, init, optim
from xtensor.nn._activations import (
    ELU,
    GELU,
    GLU,
    Hardshrink,
    Hardswish,
    LeakyReLU,
    LogSigmoid,
    LogSoftmax,
    Mish,
    ReLU,
    Sigmoid,
    SiLU,
    Softmax,
    Softmin,
    Softshrink,
    Tanh,
    Tanhshrink,
)
from xtensor.nn._autocast import autocast
from xtensor.nn._batches import Batches, batches
from xtensor.nn._bounded_activations import Hardsigmoid, Hardtanh, ReLU6, Softsign
from xtensor.nn._checkpoints import load, save
from xtensor.nn._containers import ModuleList, Sequential
from xtensor.nn._convolution import Conv2d
from xtensor.nn._distributed import job as _job  # noqa: F401  (a rank that fails ends its job)
from xtensor.nn._functional_call import functional_call
from xtensor.nn._grad_scaler import GradScaler
from xtensor.nn._hints import missing_name_error as _missing_name_error
from xtensor.nn._hooks import RemovableHandle
from xtensor.nn._keyed_containers import ModuleDict, ParameterDict, ParameterList
from xtensor.nn._layers import Dropout, Embedding, Flatten, Identity, Linear, Unflatten
from xtensor.nn._loss_modules import (
    BCELoss,
    BCEWithLogitsLoss,
    CrossEntropyLoss,
    HingeEmbeddingLoss,
    HuberLoss,
    KLDivLoss,
    L1Loss,
    MarginRankingLoss,
    MSELoss,
    NLLLoss,
    SmoothL1Loss,
    TripletMarginLoss,
)
from xtensor.nn._module import Module
from xtensor.nn._multihead_attention import MultiheadAttention
from xtensor.nn._norms import BatchNorm1d, BatchNorm2d, GroupNorm, LayerNorm, RMSNorm
from xtensor.nn._parameter import Parameter, skip_init
from xtensor.nn._pooling import AdaptiveAvgPool2d, AvgPool2d, MaxPool2d
from xtensor.nn._rectifiers import CELU, SELU, PReLU, Softplus
from xtensor.nn._state import IncompatibleKeys
from xtensor.nn._transformer import Transformer, TransformerDecoder, TransformerEncoder
from xtensor.nn._transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer
from xtensor.nn._vectors import CosineSimilarity, PairwiseDistance

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "AdaptiveAvgPool2d",
    "AvgPool2d",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BatchNorm1d",
    "BatchNorm2d",
    "Batches",
    "Conv2d",
    "CosineSimilarity",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "GradScaler",
    "GroupNorm",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "HingeEmbeddingLoss",
    "HuberLoss",
    "Identity",
    "IncompatibleKeys",
    "KLDivLoss",
    "L1Loss",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSigmoid",
    "LogSoftmax",
    "MSELoss",
    "MarginRankingLoss",
    "MaxPool2d",
    "Mish",
    "Module",
    "ModuleDict",
    "ModuleList",
    "MultiheadAttention",
    "NLLLoss",
    "PReLU",
    "PairwiseDistance",
    "Parameter",
    "ParameterDict",
    "ParameterList",
    "RMSNorm",
    "ReLU",
    "ReLU6",
    "RemovableHandle",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "SmoothL1Loss",
    "Softmax",
    "Softmin",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Tanh",
    "Tanhshrink",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "TripletMarginLoss",
    "Unflatten",
    "autocast",
    "batches",
    "distributed",
    "functional",
    "functional_call",
    "init",
    "load",
    "optim",
    "save",
    "skip_init",
]

_publish(__name__, functional.__name__, init.__name__, optim.__name__)

if _typing.TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept every name
    from xtensor.nn import distributed
else:

    def __getattr__(name: str) -> object:
        if name == "distributed":  # on first use, since under a launcher it starts MPI
            return _import_module("xtensor.nn.distributed")
        raise _missing_name_error(name)
