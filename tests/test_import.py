"""The import loads nothing slow, and only a request for the device notices a missing GPU."""

import os
import subprocess
import sys

import pytest
from processes import run

PROGRAM = """
import sys
{hide}
import xtensor as xt

assert xt.ones(2).sum() == 2 and not sys.modules.get("cupy")
assert not xt.cuda.is_available() and xt.cuda.device_count() == 0
assert xt.__array_namespace_info__().devices() == ("cpu",)
for request in lambda: xt.ones(2, device="cuda"), xt.cuda.synchronize, xt.cuda.runtime_version:
    try:
        request()
    except RuntimeError as error:
        print(error)
"""


@pytest.mark.parametrize("hide", ["sys.modules['cupy'] = None", ""], ids=["no CuPy", "no GPU"])
def test_the_error_says_what_to_install(hide):
    command = [sys.executable, "-c", PROGRAM.format(hide=hide)]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    printed = subprocess.check_output(command, env=environment, text=True)
    assert printed.count("CUDA is not available") == printed.count("the extra [cuda]") == 3


@pytest.mark.usefixtures("on_the_cpu")
def test_import_loads_nothing_slow():
    assert (
        run("import sys, xtensor as xt; xt.ones(2) + 1; print('ml_dtypes' in sys.modules)")
        == "False"
    )
