"""Readers of binary array files, IDX and NPZ. Neither runs code, nor trusts the sizes in a header."""

import gzip
import math
import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from experiments.datasets.dataset import DataError, check_size, reading

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_DIMENSIONS = 8
GZIP_MAGIC = b"\x1f\x8b"
CHUNK_BYTES = 2**20


def read_idx(path: Path) -> np.ndarray:
    """Read an IDX file, gzipped or not."""
    with reading(path, "IDX"), open(path, "rb") as raw:
        # Some browsers unpack a download and keep ".gz", so the name does not tell.
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        zeros, type_code, dimensions = struct.unpack(">HBB", file.read(4))
        if zeros or type_code not in IDX_TYPES or not 1 <= dimensions <= MAX_DIMENSIONS:
            raise DataError(f"{path} is not an IDX file: its first four bytes are wrong")
        shape = struct.unpack(f">{dimensions}I", file.read(4 * dimensions))
        check_size(shape, path)
        array = np.empty(math.prod(shape), IDX_TYPES[type_code])
        buffer = array.view(np.uint8).data
        # In pieces, because gzip would otherwise hold a second copy.
        for start in range(0, len(buffer), CHUNK_BYTES):
            piece = buffer[start : start + CHUNK_BYTES]
            if file.readinto(piece) < len(piece):
                raise DataError(f"{path} is cut short: its header promises an array of shape {shape}")
        if file.read(1):
            raise DataError(f"{path} is longer than the array of shape {shape} that its header promises")
        return array.reshape(shape)


def read_npz(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    """Read the named arrays of an NPZ file."""
    with reading(path, "NPZ"), zipfile.ZipFile(path) as archive:
        present = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        for name in sorted(set(names) - set(present)):
            raise DataError(f"{path} has no array {name!r}; it has {', '.join(present) or 'none'}")
        return [_read_member(archive, name, f"{path}, array {name!r}") for name in names]


def _read_member(archive: zipfile.ZipFile, name: str, source: str) -> np.ndarray:
    npy = np.lib.format
    with archive.open(f"{name}.npy") as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.kind not in "biufUS":
            raise DataError(f"{source} holds {dtype} values; save numbers, or text with .astype(str)")
        check_size((*shape, dtype.itemsize) if dtype.kind in "US" else shape, source)
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
