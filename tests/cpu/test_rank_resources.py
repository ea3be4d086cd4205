"""How the ranks of an MPI job share a machine's cores."""

import os

import pytest
import threadpoolctl

from xtensor._cpu import resources

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@pytest.fixture
def machine(monkeypatch):
    def describe(own, launcher, quotas=(), **environment):
        monkeypatch.setattr(os, "environ", environment)
        monkeypatch.setattr(resources, "_cores_of", lambda pid: set(launcher if pid else own))
        monkeypatch.setattr(resources, "_launcher", lambda: 1)
        monkeypatch.setattr(resources, "cgroup_quotas", lambda *_: quotas)

    return describe


@pytest.mark.parametrize("variable", ["MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"])
@pytest.mark.parametrize(
    ("own", "launcher", "quotas", "expected"),
    [
        (range(32), range(32), [], 8),
        (range(8, 16), range(32), [], 8),  # each rank is bound to cores of its own
        (range(16), range(32), [], 8),  # two are bound to each socket
        (range(1), range(32), [], 1),
        (range(32), range(32), [12], 3),
        (range(2), range(2), [], 1),
    ],
)
def test_four_ranks(machine, variable, own, launcher, quotas, expected):
    machine(own, launcher, quotas, **{variable: "4"})
    assert resources.default_thread_count() == expected


@pytest.mark.parametrize(
    ("setting", "threads", "limits"),
    [({}, 4, [4]), ({"OMP_NUM_THREADS": "7"}, 7, []), ({"OPENBLAS_NUM_THREADS": "7"}, 4, [])],
)
def test_a_users_setting_wins(machine, monkeypatch, setting, threads, limits):
    made = []
    monkeypatch.setattr(threadpoolctl, "threadpool_limits", lambda n, user_api: made.append(n))
    machine(range(8), range(8), MPI_LOCALNRANKS="2", **setting)
    resources.share_blas_threads()
    assert (resources.default_thread_count(), made) == (threads, limits)
