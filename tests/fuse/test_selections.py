"""`y[m]` has no length until something needs it, and no use of it can tell."""

import inspect

import pytest
from fused_programs import assert_same_outcome, outcome
from fusing import ALL

import xtensor as xt

# Two elements are chosen, or with `one` just one.
START = [
    "import copy, pickle",
    "v0 = xt.asarray([[3.0, 1, 4], [2, 5, 9]]); v1 = xt.asarray([[1, 0, 1], [2, 0, 0]])",
    "m = v0 > 4; one = v0 > 5",
]

USES = """
c.shape, c.size, c.nbytes, c.strides, c.is_contiguous, len(c), c.ndim, c.dtype
c.T; c.mT; c.real; c.imag; c.view(xt.int32); c.reshape(-1, 1); c.copy(); c.astype(int)
c[0]; c[-1]; c[5]; c[::-1]; c[None]; c[...]; c[[1, 0]]; c[c > 5]; list(c); 5 in c
repr(c); str(c); f"{c}"; c.tolist(); c.tobytes(); c.item(); float(c); bool(c); hash(c)
v0[one].item(); bool(v0[one]); float(v0[one]); v0[one] + c; v0[one] + v0; v0[v1[one]]
np.asarray(c); np.from_dlpack(c); np.asarray(memoryview(c)); np.sin(c); np.ones(2) + c
xt.from_dlpack(c); xt.Array(c); xt.asarray([c, c]); xt.asarray(c, copy=False)
pickle.loads(pickle.dumps(c)); copy.copy(c); copy.deepcopy(c); c.to_device(c.device)
c @ c; c @ v0; c.__imatmul__(xt.eye(2)); divmod(c, 2); c + v0.T; c + [1, 2]; c + np.ones(2)
c + np.float32(0.1); c + 1j; c ** -1; v1[m] ** -1; v1[m] // 0; v1[m] << 1; v1[m] < 2**70
v1[m] + 2**70; c & 1; v1[m].__iadd__(c); c.__iadd__(v1[m]); c.__iadd__(1j)
xt.add(1, 2, out=c); xt.add(c, 1, out=xt.empty(2)); xt.add(c, 1, out=v1[m]); xt.sum(c)
xt.where(c > 5, c, 0); xt.where(True, c, v1[m]); xt.clip(c, 6, None); xt.concat([c, v0[0]])
v0[v1[m]]; v0[:, v1[m]]; v0[m[m]]; v0[c > 5]; xt.zeros(v1[m]); v0.reshape(v1[m] + 3 - v1[one])
c.__setitem__(0, 7) or c; c.__setitem__(c > 5, 0) or c; c.__setitem__(..., v1[m]) or c
v0.__setitem__((..., 0), c); v0.__setitem__(v1[m], 1); v0.__setitem__(([0, 1], 1), c)
v0.__setitem__(one, c); v0.__setitem__(m, v0[one]); v0.__setitem__(m, c * 1j); v0.__setitem__(~m, c)
v1.__setitem__(m, c / 2); v1.__setitem__(m, xt.nan); v1.__setitem__(m, 2**70)
m.__setitem__(m, c > 5)
xt.broadcast_to(v0, (2, 3)).__setitem__(m, c); xt.broadcast_to(v0[0], (2, 3)).__setitem__(m, c)
autograd.variable(c); c.detach(); setattr(c, "requires_grad", True) or c * 2
c * autograd.variable(2.0); autograd.grad(xt.sum)(c); autograd.vmap(xt.sin)(c)
setattr(c, "requires_grad", True) or xt.sum(c * c).backward() or c.grad
autograd.vjp(xt.sin, xt.ones(2))[1](c); autograd.jvp(xt.sin, (c,), (v0[m],))
autograd.vmap(lambda row: v0[m])(v0); autograd.jacobian(lambda row: v0[m])(v0[0])
setattr(w := autograd.variable(xt.ones(2)), "grad", c) or xt.sum(w).backward() or w.grad
xt.defaults(dtype=xt.float32)(lambda: v1[m] + 0.1)()
xt.defaults(dtype=xt.float32)(lambda: (v1[m] + 1) / 3)(); xt.fuse(enabled=False)(lambda: c + 1)()
"""

WRITES = """
v0 += 1; v0[1] = 0; v0[[1]] = 0; v0[m] = 1; v0[~m] = 1; v0.T[m.T] *= 2; v0[::-1][m] = c
m[...] = False; m[m] = False; m ^= True; xt.negative(v0, out=v0); v0 @= xt.ones((3, 3))
np.asarray(v0)[...] = 0; np.from_dlpack(m)[...] = True; memoryview(v0)[1, 1] = 0
xt.from_dlpack(v0)[...] = 0; xt.copyto(v0, 7); v0.view(xt.int64)[...] = 0; scale += 1
xt.put_along_axis(v0, v1, 0, axis=1); v0.real = 3; del v0, m
with xt.fuse(enabled=False): v0[m] = 0
"""

BESIDE_A_TRACKED_SCALAR = """
y[m] * s; s - y[m]; y[m].__isub__(s); xt.where(y[m] > 5, s, y[m]); xt.add(s, 1, out=y[m])
y.__setitem__(m, y[m].__imul__(s)) or y; xt.concat([y[m], s[None]]); y[m] @ xt.stack([s, s])
xt.stack([s, s, s])[v1[m] + 1]; xt.stack([s, s])[y[m] > 5]; y[m] * xt.stack([s, s])
"""

SEEING = """
def see(x):
    if isinstance(x, list | tuple):
        return [see(item) for item in x]
    return describe(x) if isinstance(x, xt.Array | np.ndarray) else x
"""


def cases(text):
    return [case for line in text.strip().splitlines() for case in line.split("; ")]


@pytest.mark.parametrize("use", cases(USES))
def test_any_use(use):
    assert_same_outcome([*START, SEEING, "c = v0[m]", f"seen.append(see(({use})))"], ALL)


@pytest.mark.parametrize("transform", ["grad(f)(2.0)", "jvp(f, (2.0,), (1.0,))", "vmap(f)(v0[0])"])
@pytest.mark.parametrize("use", cases(BESIDE_A_TRACKED_SCALAR))
def test_a_transform_sees_the_true_length(use, transform):
    function = f"def f(s): y = v0.copy(); return xt.sum(({use}) ** 2)"
    lines = [*START, SEEING, function, f"seen.append(see(autograd.{transform}))"]
    found = outcome(lines, ALL)
    assert not any(found[f"line {k}"] for k in range(len(lines)))
    assert_same_outcome(lines, ALL)


@pytest.mark.parametrize("write", cases(WRITES))
def test_a_selection_keeps_its_values_when_its_inputs_change(write):
    selecting = "scale = xt.ones(()); c = v0[m]; d = c * scale + v1[m]"
    assert_same_outcome([*START, selecting, write], ALL)


@pytest.mark.usefixtures("on_the_cpu")
def test_every_public_function():
    unrepeatable = "empty", "empty_like"
    names = [
        f"{module.__name__.replace('xtensor', 'xt')}.{name}"
        for module in (xt, xt.linalg, xt.fft, xt.special)
        for name in module.__all__
        if inspect.isfunction(function := getattr(module, name))
        and name not in unrepeatable
        and "Array" in str(function.__annotations__)
    ]
    assert len(names) > 200
    operands = "v0[m]", "v0[m], v0[m]", "v0, v1[m]", "v0[m], 1"
    calls = [f"seen.append(see({name}({given})))" for name in names for given in operands]
    assert_same_outcome([*START, SEEING, *calls], ALL)


@pytest.mark.usefixtures("on_the_cpu")
def test_a_masked_update_is_put_off_with_no_flush():
    with (idle := xt._native.Layer(5, {})):  # a layer that was once on does not stand in the way
        assert idle.level == 5
    x, y = xt.zeros(50_000), xt.linspace(-1, 1, 50_000)
    xt.fuse.report(reset=True)
    with xt.fuse():
        m = y > 0
        x[m] += 2 * y[m]
        x[~m] = 1
        del m
    assert xt.fuse.report().flushes == () and xt.all(x == xt.where(y > 0, 2 * y, 1))


@pytest.mark.usefixtures("on_the_cpu")
def test_a_masked_store_keeps_the_bytes_of_other_bools():
    raw = xt.full(50_000, 2, dtype=xt.uint8)
    with xt.fuse():
        raw.view(xt.bool)[xt.arange(50_000) % 2 == 0] = False
    assert raw.tolist() == [0, 2] * 25_000
