"""The simulator catches faults that are planted for it."""

import pytest
from planted import run_planted

import xtensor as xt

pytestmark = pytest.mark.simulated


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("items[t + 1] = 0;", "write of 4 bytes out of bounds, by thread 255"),
        ("items[t] = items[t - 1];", "read of 4 bytes out of bounds, by thread 0"),
        ("items[0] = load<int>(data[0] + t);", "misaligned"),
        ("items[0] = load_pack<int, 4>(data[0] + 4 * t % 64).items[t % 4];", "misaligned"),
        ("items[0] = load_pack<int, 4>(data[0] + 1024).items[t % 4];", "out of bounds"),
        ("if (t < 64) __syncthreads();", "part of a block reached a barrier"),
        ("if (t % 2) items[t] = shuffle(t, 0);", "part of a warp reached a shuffle"),
    ],
)
def test_faults(body, cause, monkeypatch):
    from simulator.driver import DeviceFault

    x = xt.ones(256, dtype=xt.int32)
    with pytest.raises(DeviceFault, match=cause):
        run_planted(body, x, monkeypatch)
    assert xt.sum(xt.ones(300)).item() == 300


def test_memory_of_another_device(monkeypatch):
    from simulator.driver import DeviceFault

    with pytest.raises(DeviceFault, match="on another device"):
        run_planted("items[t] = 0;", xt.ones(256, dtype=xt.int32, device="cuda:1"), monkeypatch)


@pytest.mark.parametrize("barrier", ["__syncthreads();", ""])
def test_a_missing_barrier_shows(barrier, monkeypatch):
    x = xt.zeros(512, dtype=xt.int32)
    body = f"""__shared__ int seen[256]; seen[t] = blockIdx.x + 1; {barrier}
        items[first_thread()] = seen[255 - t];"""
    run_planted(body, x, monkeypatch)
    assert (x.tolist() == [1] * 256 + [2] * 256) == bool(barrier)


def test_atomics_count_every_thread(monkeypatch):
    x = xt.zeros(513, dtype=xt.int32)
    run_planted("items[1 + atomicAdd(items, 1)] = first_thread();", x, monkeypatch)
    count, *order = x.tolist()
    assert count == 512 and sorted(order) == list(range(512)) != order
