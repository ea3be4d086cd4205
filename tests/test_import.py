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


def test_an_untracked_array_answers_without_autograd():
    program = """
import sys, xtensor as xt
x = xt.ones(2)
print(x.requires_grad, x.is_leaf, x.grad, x.detach().tolist(), "xtensor.autograd" in sys.modules)
x.requires_grad = True
x.sum().backward()
print(x.grad.tolist())
"""
    assert run(program).splitlines() == ["False True None [1.0, 1.0] False", "[1.0, 1.0]"]


def test_an_interrupted_import_can_be_repeated():
    program = """
import sys, xtensor as xt

def interrupt_at(ending):
    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(ending):
            return None
        if event == "return" and frame.f_code.co_name == "<module>":
            raise KeyboardInterrupt
        return trace
    sys.settrace(trace)

for ending in "_rules/special.py", "_fused/activations.py":
    interrupt_at(ending)
    try:
        import xtensor.nn
    except KeyboardInterrupt:
        print("interrupted")
x = xt.autograd.variable([-1.0, 2.0])
xt.nn.functional.relu(x).sum().backward()
print(x.grad.tolist())
"""
    assert run(program).splitlines() == ["interrupted", "interrupted", "[0.0, 1.0]"]
