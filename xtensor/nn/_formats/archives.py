"""Zip archives, in which both PyTorch and NumPy keep arrays."""

import struct
import zipfile
import zlib
from typing import IO, Any

import xtensor as xt
from xtensor.nn._formats import npz, pytorch


def read(file: IO[bytes], device: xt.Device) -> Any:
    try:
        with zipfile.ZipFile(file) as archive:
            return _read(archive, device)
    # zipfile has many words for a wrong field. RuntimeError is its one for "encrypted" and for
    # unknown compression.
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError) as error:
        raise ValueError(f"it is a zip archive that is cut short or damaged: {error}") from None


def _read(archive: zipfile.ZipFile, device: xt.Device) -> Any:
    names = archive.namelist()
    # The list has no checksum. A wrong length in it makes later members part of a comment.
    unsound = any(m.header_offset < 0 or m.comment[:4] == b"PK\1\2" for m in archive.infolist())
    if unsound or len(set(names)) < len(names):
        raise zipfile.BadZipFile("its list of members is wrong")
    if all(name.endswith(".npy") for name in names):
        return npz.read(archive, device)
    # PyTorch puts everything in one folder, named as the file was at first.
    folder = names[0].partition("/")[0]
    if f"{folder}/constants.pkl" in names:
        raise ValueError(
            "it seems to be a TorchScript program; "
            "in PyTorch, run torch.save(torch.jit.load(path).state_dict(), new_path)"
        )
    if f"{folder}/archive_format" in names:
        raise ValueError(
            "it seems to be a program from torch.export; "
            "in PyTorch, run torch.save(torch.export.load(path).state_dict, new_path)"
        )
    if f"{folder}/data.pkl" in names:
        return pytorch.read(archive, folder, device)
    if "model.weights.h5" in names:
        raise ValueError(
            "it seems to be a Keras model; in Keras, store model.get_weights() with numpy.savez"
        )
    raise ValueError(
        f"it is a zip archive of other files, such as {names[-1]!r}; "
        "unpack it, and load the checkpoint within"
    )
