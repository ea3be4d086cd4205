"""Layers: nothing that makes, reads, views, writes or exports an array goes round them."""

import gc
import threading
import weakref
from collections import defaultdict, deque
from itertools import permutations

import numpy as np
import pytest
from calls import CALLS, matrix
from primitive_calls import PROGRAMS, reachable
from recorder import Recorder

import xtensor as xt
from xtensor import _native


def recorded(x):
    recorder = Recorder()
    recorder.follow(x)
    return recorder


@pytest.mark.parametrize("name", CALLS)
def test_results_of_every_function_come_through_a_layer(name):
    x = matrix()
    expected = CALLS[name](x.copy())
    recorder = recorded(x)
    result = CALLS[name](x)
    assert recorder.names and "export" not in recorder.names
    pairs = (
        zip(result, expected, strict=True) if isinstance(result, tuple) else [(result, expected)]
    )
    for got, wanted in pairs:
        assert recorder.follows(got)
        np.testing.assert_array_equal(got.tolist(), wanted.tolist())


def test_a_layer_that_is_switched_on_sees_every_primitive():
    x, recorder = matrix(), Recorder(level=-1)
    with recorder.layer:
        for program in PROGRAMS.values():
            program(x)
    assert set(recorder.names) == reachable()


@pytest.mark.parametrize(
    ("read", "name"),
    [
        (repr, "host_values"),
        (xt.Array.tolist, "host_values"),
        (xt.Array.tobytes, "host_values"),
        (lambda x: hash(x[0, 0]), "item"),
        (lambda x: f"{x[0, 0]:.1f}", "item"),
    ],
)
def test_every_read_is_seen(read, name):
    x = matrix()
    recorder = recorded(x)
    read(x)
    assert recorder.names[-1] == name


def noting(level, name, seen):
    def rule(layer, primitive, *operands, **options):
        seen.append(name)
        return layer.forward(primitive, *operands, **options)

    return _native.Layer(level, defaultdict(lambda: rule))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_call_goes_down_the_levels_whatever_the_order_of_operands(order):
    seen, operands = [], [xt.ones(2) for _ in range(3)]
    # Of two on one level, the later is higher.
    layers = noting(-2, "low", seen), noting(5, "earlier", seen), noting(5, "later", seen)
    for layer, k in zip(layers, order, strict=True):
        layer.set(operands[k], True)
    with noting(3, "context", seen):
        _native.ops.clip(*operands)
    assert seen == ["later", "earlier", "context", "low"]


def test_a_rule_gets_operands_by_position_and_every_option_by_name():
    x, seen = xt.ones((2, 2)), []
    rules = defaultdict(
        lambda: lambda _, primitive, *a, **k: seen.append((primitive.name, a, k)) or x
    )
    _native.Layer(1, rules).set(x, True)
    xt.sum(x, axis=0), x * [1, 2]
    assert seen[0] == ("sum", (x,), {"axis": 0, "keepdims": False, "dtype": None})
    assert seen[1][1][1].tolist() == [1, 2]


def test_each_layer_has_its_own_slot():
    x, first, second = xt.ones(2), _native.Layer(1, {}), _native.Layer(2, {})
    first.set(x, "first"), second.set(x, "second"), first.set(x, "again")
    assert (first.get(x), second.get(x)) == ("again", "second")
    second.set(x, None)
    assert (first.get(x), second.get(x)) == ("again", None)


def test_a_layer_is_on_only_within_its_block_and_thread():
    recorder = Recorder()
    with pytest.raises(ValueError, match="negative"), recorder.layer:
        other = threading.Thread(target=xt.ones, args=[1])
        other.start(), other.join()
        xt.empty(1), xt.zeros(-1)
    xt.ones(1)
    assert recorder.names == ["empty", "full"]


def test_a_layer_that_is_on_does_not_see_the_calls_of_its_own_rules():
    def twice(layer, primitive, **options):
        return xt.zeros(options["shape"]) + 2

    lower = Recorder(level=1)
    with _native.Layer(2, defaultdict(lambda: None, {_native.full: twice})), lower.layer:
        x = xt.ones(2)
    assert (x.tolist(), lower.names) == ([2, 2], ["full", "add"])


def test_special_and_nn_share_one_softmax():
    x = matrix()
    recorder = recorded(x)
    xt.special.softmax(x, -1), xt.nn.functional.softmax(x, -1)
    assert recorder.names == ["softmax", "softmax"]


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
    with recorder.layer:
        xt.linalg.pinv(x)
    assert recorder.names == ["linalg.pinv"]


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


def test_a_followed_value_written_into_a_plain_array_is_seen():
    x = matrix()
    recorder = recorded(x)
    xt.zeros((2, 3, 3))[0] = x
    xt.zeros((2, 3, 3))[[1]] = x
    assert recorder.names == ["assign", "scatter"]


@pytest.mark.usefixtures("on_the_cpu")
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_layer_can_refuse_an_export_of_an_earlier_view(export):
    def refuse(layer, primitive, *args):
        raise RuntimeError(f"{primitive.name}: detach first")

    x = matrix()
    view = x.T
    _native.Layer(1, {_native.export: refuse}).set(x, True)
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


def test_an_array_whose_slot_is_cleared_is_not_seen():
    x = matrix()
    recorder = recorded(x)
    recorder.layer.set(x, None)
    assert (x - 1).tolist() == (matrix() - 1).tolist()
    assert recorder.names == []


def test_a_cycle_through_a_slot_is_collected():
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
        (lambda x, h: xt.multiply(x, deque([h])), "multiply"),
        (lambda x, h: [h] @ x, "matmul"),
        (lambda x, h: xt.concat([x, [h]]), "concat"),
        (lambda x, h: x.__iadd__([h]), "assign"),
    ],
)
def test_a_followed_array_inside_a_list_is_seen(use, last):
    row = matrix()[0].copy()
    recorder = recorded(row)
    assert recorder.follows(use(matrix(), row))
    assert recorder.names[-1] == last


def test_only_a_root_has_slots():
    with pytest.raises(ValueError, match="root"):
        Recorder().layer.set(matrix()[0], True)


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
