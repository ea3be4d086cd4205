"""How many threads the environment allows."""

import pytest
from processes import linux_only, run

from xtensor._cpu.resources import cgroup_quotas

pytestmark = pytest.mark.usefixtures("on_the_cpu")


@linux_only
def test_the_thread_count_follows_the_environment():
    report = "import xtensor; print(xtensor.get_num_threads())"
    assert run(report, OMP_NUM_THREADS="3,1") == "3"
    assert (
        run(f"import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); {report}") == "1"
    )


def test_cgroup_quotas(tmp_path):
    (tmp_path / "pod/job").mkdir(parents=True)
    (tmp_path / "pod/cpu.max").write_text("250000 100000\n")
    (tmp_path / "pod/job/cpu.max").write_text("max 100000\n")
    assert list(cgroup_quotas(str(tmp_path), ["0::/pod/job"])) == [3]
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text("50000\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    assert list(cgroup_quotas(str(tmp_path), ["4:cpu,cpuacct:/"])) == [1]
