"""Special functions, with the names, arguments and edge cases of `scipy.special`.

Only `softmax` and `log_softmax` differ: entries of +inf share all the weight, where SciPy has NaN.
Bools and integers give float64. Half types are computed in float32 and keep their dtype.
"""

from xtensor._namespace.extra.special import (
    erf,
    erfc,
    expit,
    gammaln,
    log_softmax,
    logsumexp,
    ndtr,
    softmax,
)

__all__ = ["erf", "erfc", "expit", "gammaln", "log_softmax", "logsumexp", "ndtr", "softmax"]
