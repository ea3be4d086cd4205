"""Random programs give the same bits, strides and errors with and without `fuse`."""

import pytest
from fused_programs import BANDED, TILED, TINY, check_programs
from fusing import ALL, ON, run_fused
from hypothesis import settings

EXAMPLES = settings.get_profile("xtensor").max_examples


@pytest.mark.parametrize(
    ("shapes", "mode", "share"),
    [(TINY, ALL, 0.4), (TILED, ALL, 0.2), (TILED, ON, 0.5)],
    ids=["tiny, compiled", "tiled, compiled", "tiled, by the usual thresholds"],
)
def test_random_programs(shapes, mode, share):
    check_programs(shapes, mode, share * EXAMPLES)


@pytest.mark.usefixtures("on_the_cpu")
def test_random_programs_on_arrays_larger_than_the_cache():
    check_programs(BANDED, ON, EXAMPLES / 15, "stencil")


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("steps", [1, 3])
def test_random_programs_whose_flushes_pause(steps):
    program = f"""
        from fused_programs import TILED, TINY, check_programs
        xt._native.set_loop_loader(lambda description: 0)
        xt._native.set_fuse_pauses({steps})
        for favourite in None, "stencil", "like_reductions":
            check_programs(TINY, {ALL}, {EXAMPLES}, favourite)
        check_programs(TILED, {ON}, {EXAMPLES / 5}, "stencil")
        print(xt.fuse.report().groups > {EXAMPLES})
    """
    assert run_fused(program, mode="0") == "True"


@pytest.mark.usefixtures("on_the_cpu")
def test_random_programs_in_the_interpreter():
    program = f"""
        from fused_programs import TILED, TINY, check_programs
        xt._native.set_loop_loader(lambda description: 0)
        check_programs(TINY, {ALL}, {EXAMPLES})
        for favourite in "masked", "stencil", "new_value":
            check_programs(TINY, {ALL}, {EXAMPLES / 3}, favourite)
        check_programs(TILED, {ALL}, {EXAMPLES / 5}, "stencil")
        print(xt.fuse.report().groups > {EXAMPLES}, "llvmlite" in sys.modules)
    """
    assert run_fused(program, mode="0") == "True False"
