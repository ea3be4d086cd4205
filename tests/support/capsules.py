"""DLPack capsules and the C exchange API through ctypes, from the layouts in dlpack.h."""

import ctypes as c


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", c.c_void_p))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


SetError = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_char_p)
_Managed = c.POINTER(Versioned)


class Table(c.Structure):
    """ctypes lets go of the GIL round a CFUNCTYPE, and raises what a PYFUNCTYPE has set."""

    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("previous", c.c_void_p),
        (
            "allocate",
            c.CFUNCTYPE(c.c_int, c.POINTER(Tensor), c.POINTER(_Managed), c.c_void_p, SetError),
        ),
        ("export", c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(_Managed))),
        ("adopt", c.PYFUNCTYPE(c.c_int, _Managed, c.POINTER(c.c_void_p))),
        ("borrow", c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(Tensor))),
        ("stream", c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))),
    )


def _api(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((f"PyCapsule_{name}", c.pythonapi))


_new = _api("New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_get_name = _api("GetName", c.c_char_p, c.py_object)
_set_name = _api("SetName", c.c_int, c.py_object, c.c_char_p)
_get_pointer = _api("GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_drop_reference = c.PYFUNCTYPE(None, c.c_void_p)(("Py_DecRef", c.pythonapi))

# A consumer may hold a hand-made tensor for any time, and nothing but this keeps it alive.
_producers = []


def _integers(values):
    return None if values is None else (c.c_int64 * len(values))(*values)


class Producer:
    """Offers one capsule with exactly these fields, and counts the calls of its deleter."""

    def __init__(
        self,
        memory,
        shape,
        strides=None,
        *,
        ndim=None,
        dtype=(2, 64, 1),
        device=(1, 0),
        byte_offset=0,
        versioned=True,
        major=1,
        flags=0,
    ):
        self.memory, self.device, self.versioned, self.deletions = memory, device, versioned, 0
        data = None if memory is None else memory.ctypes.data
        ndim = len(shape) if ndim is None else ndim
        tensor = Tensor(
            data, device, ndim, *dtype, _integers(shape), _integers(strides), byte_offset
        )
        self.deleter = c.CFUNCTYPE(None, c.c_void_p)(self._delete)
        deleter = c.cast(self.deleter, c.c_void_p)
        if versioned:
            self.managed = Versioned((major, 0), None, deleter, flags, tensor)
        else:
            self.managed = Legacy(tensor, None, deleter)
        name = b"dltensor_versioned" if versioned else b"dltensor"
        self.capsule = _new(c.addressof(self.managed), name, None)
        _producers.append(self)

    def _delete(self, _):
        self.deletions += 1

    def retire(self):
        """Lets go of the tensor, once no consumer holds it."""
        _producers.remove(self)

    def capsule_name(self):
        return _get_name(self.capsule).decode()

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **newer):
        if newer and not self.versioned:
            raise TypeError("unexpected keyword argument")
        self.stream, self.options = stream, newer
        return self.capsule


def read_capsule(capsule, consume=False):
    name = _get_name(capsule)
    address = _get_pointer(capsule, name)
    managed = (Legacy if name == b"dltensor" else Versioned).from_address(address)
    if consume:
        _set_name(capsule, b"used_dltensor" if name == b"dltensor" else b"used_dltensor_versioned")
    return {
        "name": name.decode(),
        "address": address,
        "version": tuple(getattr(managed, "version", ())),
        "flags": getattr(managed, "flags", None),
        "deleter": managed.deleter,
        **read_tensor(managed.tensor),
    }


def read_tensor(tensor):
    return {
        "data": (tensor.data or 0) + tensor.byte_offset,
        "device": tuple(tensor.device),
        "dtype": (tensor.code, tensor.bits, tensor.lanes),
        "shape": tensor.shape[: tensor.ndim],
        "strides": tensor.strides[: tensor.ndim],
    }


def delete(managed):
    c.CFUNCTYPE(None, _Managed)(managed.deleter)(managed)


class AllocationError(Exception):
    """Its arguments are the kind and the message that the allocator reported."""


class ExchangeApi:
    """A consumer of the C exchange API of an array type."""

    def __init__(self, array_type):
        capsule = array_type.__dlpack_c_exchange_api__
        self.table = Table.from_address(_get_pointer(capsule, b"dlpack_exchange_api"))

    def allocate(self, shape, dtype=(2, 64, 1), device=(1, 0), ndim=None):
        ndim = len(shape) if ndim is None else ndim
        prototype, out, errors = (
            Tensor(None, device, ndim, *dtype, _integers(shape)),
            _Managed(),
            [],
        )
        status = self.table.allocate(prototype, out, 7, SetError(lambda *told: errors.append(told)))
        if status == 0:
            assert not errors
            return out.contents
        ((context, kind, message),) = errors
        assert (status, context, bool(out)) == (-1, 7, False)
        raise AllocationError(kind.decode(), message.decode())

    def export(self, array):
        out = _Managed()
        assert self.table.export(array, out) == 0
        return out.contents

    def adopt(self, managed):
        out = c.c_void_p()
        assert self.table.adopt(managed, out) == 0
        array = c.cast(out, c.py_object).value
        _drop_reference(out)
        return array

    def borrow(self, array):
        out = Tensor(byte_offset=99)
        assert self.table.borrow(array, out) == 0
        return out

    def stream(self, device):
        out = c.c_void_p(99)
        assert self.table.stream(*device, out) == 0
        return out.value
