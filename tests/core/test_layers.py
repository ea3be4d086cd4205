"""The hook: nothing that reads, views, writes or exports a hooked array goes unseen."""

import gc
import sys
import weakref

import numpy as np
import pytest
from calls import CALLS, matrix

import xtensor as xt
from xtensor import _native
from xtensor._namespace.standard import fft


class Recorder:
    """Lets every primitive run, and follows its results as a tape would."""

    def __init__(self):
        self.names = []

    def __call__(self, primitive, *args):
        self.names.append(primitive.name)
        result = primitive.run(*args)
        if primitive.name in ("assign", "scatter"):
            _native.set_hook(_native.root(args[0]), self)
        elif primitive.name != "export":
            for x in result if isinstance(result, tuple) else (result,):
                if isinstance(x, xt.Array) and _native.root(x) is x:
                    _native.set_hook(x, self)
        return result


def recorded(x):
    recorder = Recorder()
    _native.set_hook(x, recorder)
    return recorder


def is_followed(x):
    return _native.get_hook(_native.root(x)) is not None


@pytest.mark.parametrize("name", CALLS)
def test_results_of_every_function_come_through_the_hook(name):
    x = matrix()
    expected = CALLS[name](x.copy())
    recorder = recorded(x)
    result = CALLS[name](x)
    assert recorder.names and "export" not in recorder.names
    pairs = (
        zip(result, expected, strict=True) if isinstance(result, tuple) else [(result, expected)]
    )
    for got, wanted in pairs:
        assert is_followed(got)
        np.testing.assert_array_equal(got.tolist(), wanted.tolist())


def test_every_primitive_with_an_operand_is_seen():
    x = matrix()
    recorder = recorded(x)
    for call in CALLS.values():
        call(x)
    _native.transfer(x, x.device), _native.export(x), _native.ops.copy(x)
    _native.mean_square(x, None, False)
    x[0, 0].item(), float(x[0, 0]), x.tolist(), x.tobytes()
    x[[0]] = 1
    x[0] = 1
    modules = [m for name, m in sys.modules.items() if name.startswith("xtensor._namespace")]
    values = [v for m in (_native, _native.ops, *modules) for v in vars(m).values()]
    values += fft.TRANSFORMS.values()
    defined = {p.name for p in values if type(p) is _native.Primitive}
    assert {"linalg.svd", "fft.irfftn", "sort", "add"} < defined
    assert defined - set(recorder.names) == {"empty", "full", "random_bits"}


@pytest.mark.parametrize("name", ["inv", "svd", "eigh"])
def test_a_library_call_is_one_named_primitive(name):
    x = matrix()
    recorder = recorded(x)
    getattr(xt.linalg, name)(x)
    assert recorder.names[-1] == f"linalg.{name}"
    assert not _native.is_shared(x)


def test_a_primitive_defined_in_python_hides_its_parts():
    x = matrix()
    recorder = recorded(x)
    result = _native.Primitive("twice", lambda pair: pair[0] + pair[1])((x, x))
    assert recorder.names == ["twice"]
    assert result.tolist() == (2 * matrix()).tolist()


WRITES = {
    "slice": (lambda x: x.__setitem__(slice(1), 5), ["index", "assign"]),
    "element": (lambda x: x.__setitem__((0, 0), 5), ["index", "assign"]),
    "positions": (lambda x: x.__setitem__([0], 5), ["index", "scatter"]),
    "in place": (lambda x: x.__iadd__(5), ["add", "assign"]),
    "matmul": (lambda x: x.__imatmul__(xt.ones((3, 3))), ["matmul", "assign"]),
    "out": (lambda x: xt.exp(xt.ones(3), out=x), ["assign"]),
}
EXPORTS = {
    "__array__": lambda x: x.__array__(),
    "buffer": memoryview,
    "asarray": np.asarray,
    "DLPack": np.from_dlpack,
    "legacy DLPack": xt.Array.__dlpack__,
    "own DLPack": xt.from_dlpack,
    "Array": xt.Array,
}


@pytest.mark.parametrize(("write", "names"), WRITES.values(), ids=WRITES)
def test_writes_are_seen_through_a_view_made_earlier(write, names):
    x, expected = matrix(), matrix()
    view = x[1:][:1]
    recorder = recorded(x)
    write(view)
    write(expected[1:2])
    assert recorder.names == names
    assert x.tolist() == expected.tolist()


def test_a_hooked_value_written_into_a_plain_array_is_seen():
    x = matrix()
    recorder = recorded(x)
    xt.zeros((2, 3, 3))[0] = x
    xt.zeros((2, 3, 3))[[1]] = x
    assert recorder.names == ["assign", "scatter"]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_hook_can_refuse_an_export_of_an_earlier_view(export):
    def refuse(primitive, *args):
        raise RuntimeError(f"{primitive.name}: detach first")

    x = matrix()
    view = x.T
    _native.set_hook(x, refuse)
    with pytest.raises(RuntimeError, match="export: detach"):
        export(view)
    assert not _native.is_shared(x)


@pytest.mark.parametrize("write", [write for write, _ in WRITES.values()], ids=WRITES)
def test_watchers_are_told_before_a_write_through_any_alias(write):
    x = matrix()
    alias, seen = _native.alias(x), []

    def watcher(_):
        seen.append(x.tolist())

    _native.watch(x, watcher)
    write(alias[1:2])
    assert seen == [matrix().tolist()] != [x.tolist()]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_counts_as_a_write_and_marks_the_storage(export):
    x, seen = matrix(), []
    watcher = seen.append
    _native.watch(x, watcher)
    repr(x), x.tolist(), x + x, xt.sort(x), xt.linalg.det(x)
    assert not seen and not _native.is_shared(x)
    held = export(x[0])
    # A new Array is none of the others, as the watchers see its writes.
    assert len(seen) == 1 and _native.is_shared(x) == (export is not xt.Array)
    del held
    assert not _native.is_shared(x)


@pytest.mark.usefixtures("on_the_cpu")
def test_imports_are_shared_and_private_results_are_not():
    assert _native.is_shared(xt.asarray(np.ones(2)))
    assert _native.is_shared(xt.from_dlpack(np.ones(2)))
    assert not _native.is_shared(xt.asarray([1, 2]))
    assert not _native.is_shared(xt.linalg.inv(matrix()))


@pytest.mark.parametrize("write", [write for write, _ in WRITES.values()], ids=WRITES)
def test_a_watcher_that_raises_stops_the_write(write):
    def watcher(_):
        raise ZeroDivisionError

    x = matrix()
    _native.watch(x, watcher)
    with pytest.raises(ZeroDivisionError):
        write(x)
    assert x.tolist() == matrix().tolist()


def test_an_alias_and_a_cleared_hook_are_not_seen():
    x = matrix()
    recorder = recorded(x)
    alias = _native.alias(x)
    alias += 1
    _native.set_hook(x, None)
    assert (x - 1).tolist() == matrix().tolist()
    assert recorder.names == []


def test_a_cycle_through_the_hook_is_collected():
    x = matrix()
    view = x[0]
    recorded(x).kept = view
    alive = weakref.ref(x)
    del x, view
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("use", "last"),
    [
        (lambda x, h: x * [h], "multiply"),
        (lambda x, h: xt.sum([[h]]), "sum"),
        (lambda x, h: [h] @ x, "matmul"),
        (lambda x, h: xt.concat([x, [h]]), "concat"),
        (lambda x, h: x.__iadd__([h]), "assign"),
    ],
)
def test_a_hooked_array_inside_a_list_is_seen(use, last):
    row = matrix()[0].copy()
    recorder = recorded(row)
    assert is_followed(use(matrix(), row))
    assert recorder.names[-1] == last


def test_only_a_root_takes_a_hook():
    with pytest.raises(ValueError, match="root"):
        recorded(matrix()[0])


def test_a_watcher_that_holds_its_array_does_not_keep_it():
    x = matrix()
    _native.watch(x, lambda _, kept=x: 1 / 0)
    x += 1
    alive = weakref.ref(x)
    del x
    assert alive() is None


def test_a_watcher_that_is_done_is_not_told_again():
    x, seen = matrix(), []
    watchers = lambda _: seen.append("once") or True, lambda _: seen.append("always")
    for watcher in watchers:
        _native.watch(x, watcher)
    x[0] = x[1] = 1
    assert seen == ["once", "always", "always"]
