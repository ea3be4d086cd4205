"""Starting values that are the same in every library."""

import math
from typing import Any

import numpy as np

from benchmarks.libraries import Library


def load_random_weights(model: Any, library: Library) -> None:
    """Normal values, scaled so that each output has the variance of the inputs."""
    rng, state = np.random.default_rng(1), model.state_dict()
    for name, p in model.named_parameters():
        values = rng.standard_normal(p.shape) / math.sqrt(math.prod(p.shape[1:]))
        state[name] = library.array(values.astype(np.float32))
    model.load_state_dict(state)
