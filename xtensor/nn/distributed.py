"""Data-parallel training on MPI: `mpiexec -n 4 python train.py`.

Under a launcher, importing this starts MPI. Without one, a script is the only rank.
"""

from xtensor._namespace.common import hints as _hints
from xtensor._namespace.common.public_names import publish as _publish
from xtensor.nn._distributed.collectives import all_reduce, barrier, broadcast, rank, world_size
from xtensor.nn._distributed.data_parallel import DistributedDataParallel

__all__ = ["DistributedDataParallel", "all_reduce", "barrier", "broadcast", "rank", "world_size"]

_publish(__name__)
_hints.explain_absent_names(__name__, "torch.distributed")
_hints.explain_calls(__name__, "DistributedDataParallel")
