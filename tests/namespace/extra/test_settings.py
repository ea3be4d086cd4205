"""The defaults, the number of threads, and the report of the configuration."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import run

import xtensor as xt
from xtensor import _native

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def test_the_default_dtype_governs_creation():
    with xt.defaults(dtype=xt.float32):
        made = [xt.zeros(1), xt.empty(1), xt.full(1, 0.5), xt.asarray(1.0), xt.asarray([1.0])]
        made += [xt.arange(2.0), xt.linspace(0, 1, 2), xt.eye(1), xt.fft.fftfreq(2)]
        assert {x.dtype for x in made} == {xt.float32}
        assert xt.asarray([1j]).dtype == xt.asarray(1j).dtype == xt.complex64
        assert xt.asarray(np.ones(1)).dtype == xt.asarray([np.ones(1)]).dtype == xt.float64
        assert xt.__array_namespace_info__().default_dtypes()["complex floating"] == xt.complex64
    assert xt.zeros(1).dtype == xt.float64


def test_a_defaults_block_is_local_to_its_thread_and_ends_on_error():
    with pytest.raises(KeyError), xt.defaults(dtype=xt.float32), ThreadPoolExecutor() as pool:
        assert pool.submit(xt.zeros, 1).result().dtype == xt.float64
        raise KeyError
    assert xt.zeros(1).dtype == xt.float64


def test_set_defaults_reaches_all_threads():
    assert (
        run("""
        import threading, xtensor as xt
        xt.set_defaults(dtype=xt.float32)
        threading.Thread(target=lambda: print(xt.zeros(1).dtype)).start()
    """)
        == "float32"
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: xt.set_defaults(dtype=xt.int8), "int8"),
        (lambda: xt.set_defaults(dtype=xt.float32, device="tpu"), "tpu"),
        (lambda: xt.set_num_threads(0), "not 0"),
        (lambda: xt.set_num_threads(10**30), "threads"),
    ],
)
def test_a_bad_setting_changes_nothing(change, cause):
    threads = xt.get_num_threads()
    with pytest.raises(ValueError, match=cause):
        change()
    assert (xt.zeros(1).dtype, xt.get_num_threads()) == (xt.float64, threads)


def test_show_config(capsys):
    xt.show_config()
    assert f"instruction set  {_native.instruction_sets()[0]}" in capsys.readouterr().out
