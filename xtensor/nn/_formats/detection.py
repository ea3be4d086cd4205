"""Telling what a file is by its first bytes. Its name says little: `.bin` is used for anything."""

import re
from typing import IO, Literal, TypeAlias

Kind: TypeAlias = Literal["safetensors", "zip", "index"]

_BOM = rb"(\xef\xbb\xbf)?"
_READABLE: dict[Kind, bytes] = {
    "safetensors": rb".{4}\x00{4}\s*\{",  # the header's length, and its JSON
    "zip": rb"PK(\x03\x04|\x05\x06)",
    "index": _BOM + rb"\s*\{",
}
# What each other kind of file starts with, what it is, and what to do.
_OTHERS = [
    (rb"\Z", "empty", "download or save it again"),
    (
        rb"\x80.{1,10}\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19",
        "a PyTorch file in the legacy format from before 1.6",
        "in PyTorch, run torch.save(torch.load(path, map_location='cpu'), new_path)",
    ),
    (
        rb"version https://git-lfs",
        "a Git LFS pointer, not the file that it stands for",
        "run `git lfs pull`",
    ),
    (
        _BOM + rb"\s*(?i:<(!doctype html|html|head|body|!--))",
        "an HTML page",
        "download the file itself; on Hugging Face its address has /resolve/ in place of /blob/",
    ),
    (
        _BOM + rb"\s*<\?xml",
        "XML, such as a server's error message",
        "download the file again",
    ),
    (
        rb"GGUF",
        "a GGUF model",
        "get the model as safetensors, or read its arrays with the gguf package",
    ),
    (
        rb"\x89HDF\r\n",
        "an HDF5 file, as Keras writes",
        "read its arrays with h5py, and pass them to load_state_dict",
    ),
    (
        rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]",  # protobuf: ir_version, then a field
        "an ONNX model",
        "get the model as safetensors, or read graph.initializer with the onnx package",
    ),
    (rb".{4}TFL3", "a TensorFlow Lite model", "get the model as safetensors"),
    (rb"\x93NUMPY", "a single NumPy array", "use xtensor.asarray(numpy.load(path))"),
    (
        rb"\x80[\x02-\x05]",
        "a plain pickle, which can run code",
        "if you trust it, use pickle.load",
    ),
    (
        rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar",
        "a compressed file or a tar archive",
        "unpack it, and load the checkpoint within",
    ),
]


def identify(file: IO[bytes]) -> Kind:
    start = file.read(512)
    file.seek(0)
    for kind, pattern in _READABLE.items():
        if re.match(pattern, start, re.DOTALL):
            return kind
    for pattern, what, advice in _OTHERS:
        if re.match(pattern, start, re.DOTALL):
            raise ValueError(f"it seems to be {what}; {advice}")
    raise ValueError(
        "it is damaged, or is not safetensors, a PyTorch file, .npz or an index of shards; "
        f"it starts with {start[:32]!r}"
    )
