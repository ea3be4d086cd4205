"""Neural networks. Names, defaults and the keys of state dicts are PyTorch's."""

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
    Softshrink,
    Tanh,
    Tanhshrink,
)
from xtensor.nn._checkpoints import load, save
from xtensor.nn._containers import ModuleList, Sequential
from xtensor.nn._convolution import Conv2d
from xtensor.nn._functional_call import functional_call
from xtensor.nn._layers import Dropout, Embedding, Flatten, Linear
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
from xtensor.nn._state import IncompatibleKeys
from xtensor.nn._transformer import Transformer, TransformerDecoder, TransformerEncoder
from xtensor.nn._transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer

__all__ = [
    "ELU",
    "GELU",
    "GLU",
    "AdaptiveAvgPool2d",
    "AvgPool2d",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv2d",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "Hardshrink",
    "Hardswish",
    "HingeEmbeddingLoss",
    "HuberLoss",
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
    "ModuleList",
    "MultiheadAttention",
    "NLLLoss",
    "Parameter",
    "RMSNorm",
    "ReLU",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "SmoothL1Loss",
    "Softmax",
    "Softshrink",
    "Tanh",
    "Tanhshrink",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "TripletMarginLoss",
    "functional",
    "functional_call",
    "init",
    "load",
    "optim",
    "save",
    "skip_init",
]

_publish(__name__, functional.__name__, init.__name__, optim.__name__)
