"""The choice of an instruction set."""

import pytest
from processes import run

from xtensor import _native

pytestmark = pytest.mark.usefixtures("on_the_cpu")


def test_each_instruction_set_can_be_forced():
    program = "from xtensor import _native; print(_native.instruction_sets()[0])"
    for name in _native.instruction_sets()[1]:
        assert run(program, XTENSOR_CPU_ISA=name) == name
    with pytest.raises(AssertionError, match="XTENSOR_CPU_ISA is 'mmx'"):
        run(program, XTENSOR_CPU_ISA="mmx")
