"""What real NumPy programs do. Each snippet prints, and has `np` and a seeded matrix `X`."""

PRELUDE = "np.random.seed(0); X = np.random.rand(4, 3)\n"

# These print the same with `import xtensor.numpy as np`.
HABITS = {
    "standardising": "print((X - X.mean(0)) / X.std(0), X.var(1, ddof=1).round(3))",
    "repr": "print([X, X.astype('f4')[0], X[0, 0], X[:0], X[0] > 0.6], X.nonzero())",
    "long repr": "print(repr(np.arange(2000)), np.zeros((40, 40), bool))",
    "print options": """
with np.printoptions(precision=2, suppress=True):
    print(X, repr(X * 1e-9), np.array2string(X, separator=';'), f'{X[0, 0]:8.3f}', '%g' % X[1, 1])
""",
    "isinstance": """
for x in X, X[0, 0], X[0, 0, ...], np.array(['a']), np.ma.array([1]), [1], np.asarray(1):
    print(isinstance(x, np.ndarray), np.isscalar(x), type(x) == np.ndarray or np.isscalar(x))
""",
    "the class": """
x = np.ndarray((2, 3), int); x[:] = 7
print(x, np.ndarray(3, 'u1', b'abc'), np.ndarray.flatten(X[:1]), np.ndarray[int, float].__args__)
""",
    "a subclass": """
class Tagged(np.ndarray):
    def __new__(cls, data, tag):
        x = np.asarray(data).view(cls)
        x.tag = tag
        return x
    def __array_finalize__(self, other):
        self.tag = getattr(other, 'tag', None)
t = Tagged(X, 'metres')
t[0] = 0
print(repr(t[1:2] * 2), (X + t).tag, np.sin(t).tag, X[0], isinstance(t, np.ndarray))
""",
    "setting the shape": """
v = X[1:]; X.shape = (2, -1); v.shape = 9; print(X.shape, v)
y = np.arange(4, dtype='u1'); y.dtype = 'u2'; print(y)
try:
    X.T.shape = 12
except AttributeError:
    print('needs a copy')
""",
    "flat": """
X.flat[::5] = 0; X.T.flat[[1, 2, 7]] = [-1, -2]; X.T.flat[-1] = 9
print(X, X.T.flat[3], X.T.flat[2:5], list(X[:2, ::2].flat), len(X.flat), X.flat == 0, X.item(4))
X.flat = [1, 2]; print(X, np.sum(X.flat), X.item(1, 2))
""",
    "flags": """
print(X.flags, X.T.flags, X[::2].flags['C'], X.base, X[1:].base is X)
X.flags.writeable = False
for write in lambda: X.fill(0), lambda: X[0].setflags(write=True):
    try:
        write()
    except ValueError:
        print('refused')
X.setflags(write=True); X[0] = 1; print(X[0])
""",
    "column-major order": """
F = np.array(X, order='F')
print(F.strides, F.ravel('K'), X.flatten('F'), X.reshape(3, 4, order='F'), (F * 2).flags.fnc)
print(F.copy().strides, F.astype('f4').strides, np.zeros((2, 3), order='F').strides)
print(F.tobytes('F') == X.T.tobytes(), np.copy(F).strides, F.ravel('A')[1])
""",
    "dtypes": """
print(np.zeros(2, int).dtype, np.ones(1, 'f4').dtype, X.astype(complex).dtype == np.complex128)
print(repr(np.float32(1.5)), np.float32(1.5) * X.astype('f2')[0], np.int8(X[0] * 9), X.dtype.type)
print(np.issubdtype(X.dtype, np.floating), np.finfo(X.dtype).eps, X.astype('>f4').tobytes()[:4])
""",
    "strings, objects, dates and records": """
names = np.array(['ann', 'bo', 'cy', 'di'])
print(names[X[:, 0] > 0.5], names[np.argsort(X[:, 1])], np.where(X[0] > 0.6, 'hi', 'lo'))
print(np.datetime64('2020-01-01') + np.arange(3), np.arange(2) * np.timedelta64(5, 's'))
print(np.arange(2) + np.array([10**20, 1], object), X[0].astype(str), np.unique(names[[0, 0]]))
table = np.zeros(4, [('x', float), ('n', int)]); table['x'] = X[:, 0]; table['x'] *= 2
print(table, table['x'] + X[:, 1], X[:, :2].copy().view([('a', 'f8'), ('b', 'f8')])['b'])
print(np.column_stack([names, np.arange(4)]), X[0] == None, np.arange(2) == 'a')
""",
    "assignment": """
import fractions
X[0] = [1, None, '2.5']; X[1, 0] = fractions.Fraction(1, 4); X[2] = np.array([1, 2, 3], object)
row = X[np.argmax(X[:, 0])]; row[1] = -1
X[np.argmin(X[:, 0])][2] = -2
print(X)
""",
    "dropping imaginary parts": """
import warnings
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter('always')
    X[0] = np.fft.fft(X[1]); print(X[0], np.fft.fft(X[2]).astype(float))
print([warning.category.__name__ for warning in seen])
""",
    "methods": """
print(X.dot(X.T).trace(), X.argsort(0), X.cumsum(1), X.clip(0.5), X.take([0, 4]), X.diagonal())
print(X.repeat(2, 1).shape, X.swapaxes(0, 1).shape, X.prod(0), X.argmax(), X.compress([0, 1], 1))
X.sort(0); X.put([0], 5); print(X, X[:, 1].searchsorted(0.7), X.sum(0, where=X > 0.6, initial=1))
y = np.arange(4); y.resize(2, 3); print(y, y.byteswap(), y[0].choose([7, 8, 9]), y.conj() is y)
""",
    "vectorize": """
@np.vectorize
def step(x, edge=0.6):
    return 1 if x > edge else 0
print(step(X), step(X[0], edge=0), np.vectorize(str)(np.arange(2)), np.frompyfunc(abs, 1, 1)(-X[0]))
""",
    "files": """
import io
for save, load in [
    (np.save, np.load), (np.savetxt, np.loadtxt),
    (lambda file, x: np.savez(file, x=x), lambda file: np.load(file)['x']),
]:
    file = io.BytesIO(); save(file, X.T); file.seek(0); print(load(file) + X.T)
print(np.frombuffer(X.tobytes())[:2], np.fromiter((i * i for i in range(3)), float))
""",
    "testing": """
np.testing.assert_equal([X, {'a': X[0]}], [X.copy(), {'a': X[0].tolist()}])
try:
    np.testing.assert_allclose(X, X + 1e-3)
except AssertionError as error:
    print(error)
""",
    "random numbers": """
print(np.random.randn(2), np.random.randint(9, size=3), np.random.choice(X[0]), np.random.rand())
np.random.shuffle(X); print(X, np.random.RandomState(1).permutation(X[0]))
rng = np.random.default_rng(2); rng.shuffle(X, axis=1); rng.random(out=X[0])
print(X, rng.normal(X[0], 2), rng.integers(5), rng.spawn(1)[0].multivariate_normal([0], [[1]]))
print(isinstance(rng, np.random.Generator), np.random.default_rng(rng) is rng)
import copy; print(copy.deepcopy(rng).random(2), rng.random(2))
""",
    "floating-point errors": """
for modes, compute in [
    ({'divide': 'raise'}, lambda: 1 / np.zeros(2)),
    ({'all': 'raise'}, lambda: np.sqrt(-X)),
    ({'over': 'raise'}, lambda: np.exp(X * 1e4).sum()),
    ({'all': 'raise'}, lambda: np.sinc(np.zeros(2))),
    ({'invalid': 'raise', 'divide': 'ignore'}, lambda: np.log(np.zeros(1))),
]:
    try:
        with np.errstate(**modes):
            print(compute())
    except FloatingPointError as error:
        print(error)
old = np.seterr(all='raise')
try:
    X /= 0
except FloatingPointError as error:
    print(error)
np.seterr(**old)
""",
    "iterators": """
for x in np.nditer(X, op_flags=['readwrite']):
    x[...] = 2 * x
print(X, list(np.ndenumerate(X[:1])), [float(a + b) for a, b in np.broadcast(X[0], 1)])
""",
    "submodules": """
print(np.ma.masked_less(X, 0.5).mean(0), np.polynomial.Polynomial([1, 2])(X[0]))
print(np.emath.sqrt(-X[0]))
print(np.polynomial.polynomial.polyvalfromroots(X[:2, :2], [0, 1]))
print(X + np.ma.masked_less(X, 0.5), X[:3] * np.matrix(X[:3]))
print(np.lib.stride_tricks.sliding_window_view(X[0], 2), np.poly1d(np.polyfit(X[0], X[1], 1))(X[2]))
""",
    "a function as a class attribute": """
class Settings:
    make, draw, read = np.zeros, np.random.rand, np.frombuffer
print(Settings().make(2), Settings().draw(2), Settings().read(b'ab', 'u1'))
""",
    "identity": """
rows, out = list(X), np.empty(3)
first = rows[0]
np.random.shuffle(rows)
print(any(row is first for row in rows), np.require(X) is X)
print(np.random.default_rng(0).random(out=out) is out, np.add(out, 1, out) is out)
with np.errstate(all='raise'):
    print(np.asarray(X) is X, np.transpose(X).base is X)
""",
    "NumPy's scalars wrap into an unsigned array": """
pixels = np.zeros(3, 'u1'); pixels[0] = np.int64(300); pixels[1:] = np.int32(-1); print(pixels)
""",
    "an address": """
import ctypes
big = np.zeros(50_000)
cell = ctypes.c_double.from_address(big.ctypes.data)
big += 1; before = cell.value; doubled = big * 2; cell.value = 9
print(before, doubled[0])
""",
}

# These need the runner, which gives a program NumPy's own scalars.
SCALAR_HABITS = {
    "types": """
import numbers
print(type(X), type(X) is np.ndarray, [type(x) for x in (X[0, 0], X.sum(), X[0] @ X[1], max(X[0]))])
print(isinstance(np.mean(X), float), isinstance(X.argmax(), numbers.Integral))
print(np.linalg.slogdet(X[:3]).sign)
""",
    "the standard library": """
import datetime, json, pickle, statistics
print(json.dumps({'least': X.min()}), statistics.median(X[0]), datetime.timedelta(days=X[0, 0]))
print(b'xtensor' in pickle.dumps([X]), pickle.loads(pickle.dumps(X.T)), {X[0, 0]: 1})
""",
    "scalars that other code takes out": """
import random, statistics
print(statistics.stdev(X[0]), isinstance(random.choice(X[0]), float), X.__class__ is np.ndarray)
""",
    "the protocols of a program's own class": """
class Quantity(np.ndarray):
    def __eq__(self, other):
        return np.ndarray.__eq__(self, other).view(np.ndarray)
    def __array_function__(self, function, types, args, options):
        mine = {np.sum: 'mine'}.get(function)
        return mine or super().__array_function__(function, types, args, options)
class Spy:
    def __array_ufunc__(self, ufunc, method, *inputs):
        return ufunc is np.add
q = X[0].view(Quantity)
print(repr(q == X[0]), np.sum(q), np.max(q), np.add(Spy(), X), X + Spy())
""",
    "floor division": """
with np.errstate(all='ignore'):
    print(np.array([np.inf, 1]) // np.array([2, -np.inf]))
""",
}
