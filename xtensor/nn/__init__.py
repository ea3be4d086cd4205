"""Neural networks. Names, defaults and the keys of state dicts are PyTorch's."""

import typing as _typing
from importlib import import_module as _import_module

from xtensor._namespace.common.public_names import publish as _publish
from xtensor.nn import functional, init, optim, utils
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
from xtensor.nn._channel_dropout import Dropout1d, Dropout2d, Dropout3d
from xtensor.nn._checkpoints import load, save
from xtensor.nn._containers import ModuleList, Sequential
from xtensor.nn._convolution import Conv1d, Conv2d, Conv3d
from xtensor.nn._distributed import job as _job  # noqa: F401  (a rank that fails ends its job)
from xtensor.nn._functional_call import functional_call
from xtensor.nn._grad_scaler import GradScaler
from xtensor.nn._hints import missing_name_error as _missing_name_error
from xtensor.nn._hooks import RemovableHandle
from xtensor.nn._instance_norms import InstanceNorm1d, InstanceNorm2d, InstanceNorm3d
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
from xtensor.nn._norms import BatchNorm1d, BatchNorm2d, BatchNorm3d, GroupNorm, LayerNorm, RMSNorm
from xtensor.nn._padding import (
    CircularPad1d,
    CircularPad2d,
    CircularPad3d,
    ConstantPad1d,
    ConstantPad2d,
    ConstantPad3d,
    ReflectionPad1d,
    ReflectionPad2d,
    ReflectionPad3d,
    ReplicationPad1d,
    ReplicationPad2d,
    ReplicationPad3d,
    ZeroPad1d,
    ZeroPad2d,
    ZeroPad3d,
)
from xtensor.nn._parameter import Parameter, skip_init
from xtensor.nn._pooling import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AdaptiveAvgPool3d,
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    AdaptiveMaxPool3d,
    AvgPool1d,
    AvgPool2d,
    AvgPool3d,
    MaxPool1d,
    MaxPool2d,
    MaxPool3d,
)
from xtensor.nn._quantization import quantize
from xtensor.nn._quantized_weight import QuantizedWeight
from xtensor.nn._rectifiers import CELU, SELU, PReLU, Softplus
from xtensor.nn._recurrent import GRU, LSTM, RNN, RNNBase
from xtensor.nn._recurrent_cells import GRUCell, LSTMCell, RNNCell
from xtensor.nn._state import IncompatibleKeys
from xtensor.nn._transformer import Transformer, TransformerDecoder, TransformerEncoder
from xtensor.nn._transformer_layers import TransformerDecoderLayer, TransformerEncoderLayer
from xtensor.nn._transposed_convolution import ConvTranspose1d, ConvTranspose2d, ConvTranspose3d
from xtensor.nn._upsampling import (
    PixelShuffle,
    PixelUnshuffle,
    Upsample,
    UpsamplingBilinear2d,
    UpsamplingNearest2d,
)
from xtensor.nn._vectors import CosineSimilarity, PairwiseDistance

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "GRU",
    "LSTM",
    "RNN",
    "SELU",
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "BCELoss",
    "BCEWithLogitsLoss",
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "Batches",
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "CosineSimilarity",
    "CrossEntropyLoss",
    "Dropout",
    "Dropout1d",
    "Dropout2d",
    "Dropout3d",
    "Embedding",
    "Flatten",
    "GRUCell",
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
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "KLDivLoss",
    "L1Loss",
    "LSTMCell",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSigmoid",
    "LogSoftmax",
    "MSELoss",
    "MarginRankingLoss",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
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
    "PixelShuffle",
    "PixelUnshuffle",
    "QuantizedWeight",
    "RMSNorm",
    "RNNBase",
    "RNNCell",
    "ReLU",
    "ReLU6",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "RemovableHandle",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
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
    "Upsample",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
    "autocast",
    "batches",
    "distributed",
    "functional",
    "functional_call",
    "init",
    "load",
    "optim",
    "quantize",
    "save",
    "skip_init",
    "utils",
]

_publish(__name__, functional.__name__, init.__name__, optim.__name__)

if _typing.TYPE_CHECKING:  # a type checker that saw `__getattr__` would accept every name
    from xtensor.nn import distributed
else:

    def __getattr__(name: str) -> object:
        if name == "distributed":  # on first use, since under a launcher it starts MPI
            return _import_module("xtensor.nn.distributed")
        raise _missing_name_error(name)
