"""The standard's constants."""

import math

__version__ = "0.1.0"
__array_api_version__ = "2025.12"

e = math.e
inf = math.inf
nan = math.nan
pi = math.pi
newaxis = None
