"""DLPack capsules made and read with ctypes, from the layout in the DLPack specification."""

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


def _api(name, result, *arguments):
    return c.PYFUNCTYPE(result, *arguments)((f"PyCapsule_{name}", c.pythonapi))


_new = _api("New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_get_name = _api("GetName", c.c_char_p, c.py_object)
_set_name = _api("SetName", c.c_int, c.py_object, c.c_char_p)
_get_pointer = _api("GetPointer", c.c_void_p, c.py_object, c.c_char_p)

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
        self.stream = stream
        return self.capsule


def read_capsule(capsule, consume=False):
    name = _get_name(capsule)
    address = _get_pointer(capsule, name)
    managed = (Legacy if name == b"dltensor" else Versioned).from_address(address)
    if consume:
        _set_name(capsule, b"used_dltensor" if name == b"dltensor" else b"used_dltensor_versioned")
    tensor = managed.tensor
    return {
        "name": name.decode(),
        "address": address,
        "data": tensor.data + tensor.byte_offset,
        "device": tuple(tensor.device),
        "dtype": (tensor.code, tensor.bits, tensor.lanes),
        "shape": tensor.shape[: tensor.ndim],
        "strides": tensor.strides[: tensor.ndim],
        "flags": getattr(managed, "flags", None),
        "deleter": managed.deleter,
    }
