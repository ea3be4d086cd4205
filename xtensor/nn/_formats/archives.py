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
    # zipfile has many words for a wrong field. RuntimeError is its one for "encrypted".
    except (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError) as error:
        raise ValueError(f"it is a zip archive that is cut short or damaged: {error}") from None


def _read(archive: zipfile.ZipFile, device: xt.Device) -> Any:
    names = archive.namelist()
    if len(set(names)) < len(names) or not all(map(_is_sound, archive.infolist())):
        raise zipfile.BadZipFile("a member is listed wrongly, or compressed in an unusual way")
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


def _is_sound(member: zipfile.ZipInfo) -> bool:
    """The list of members has no checksum, and zipfile takes it on trust."""
    return (
        member.header_offset >= 0
        and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        and not member.comment.startswith(b"PK\1\2")  # a wrong length swallows later members
    )
