"""What forked children draw."""

import pytest
from processes import run

_CHILDREN = """
import os, xtensor as xt
from xtensor import random
draw = random.normal
{}
for _ in range(2):
    if os.fork() == 0:
        print(draw().item(), flush=True)
        os._exit(0)
    os.wait()
print(draw().item())
"""


@pytest.mark.parametrize(
    "start",
    [
        "",
        "draw()",
        "random.seed(1); random.seed()",
        "state = random.get_state(); random.seed(1); random.set_state(state)",
        "draw = random.Generator().normal",
        "draw = random.Generator().spawn(1)[0].normal",
    ],
)
def test_children_of_an_unseeded_parent_differ(start):
    assert len(set(run(_CHILDREN.format(start)).split())) == 3


@pytest.mark.parametrize(
    "start", ["random.seed(5)", "random.set_state((5, 0))", "draw = random.Generator(5).normal"]
)
def test_a_seed_holds_in_every_child(start):
    expected = run("import xtensor as xt; print(xt.random.Generator(5).normal().item())")
    assert run(_CHILDREN.format(start)).split() == [expected] * 3


def test_the_workers_of_a_data_loader_differ_in_each_epoch():
    pytest.importorskip("torch")
    program = """
        import xtensor as xt
        from torch.utils.data import DataLoader
        loader = DataLoader(
            range(2), num_workers=2, multiprocessing_context="fork",
            collate_fn=lambda batch: xt.random.normal().item(),
        )
        print(len({*loader, *loader}))
    """
    assert run(program) == "4"
