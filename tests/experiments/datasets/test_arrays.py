import gzip
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.datasets import DataError
from experiments.datasets.arrays import read_idx, read_npz
from tests.experiments.datasets.files import idx_bytes

GOOD = idx_bytes(np.arange(200, dtype=np.uint8))


def test_idx_is_big_endian(tmp_path):
    (tmp_path / "a").write_bytes(bytes([0, 0, 0x0B, 1, 0, 0, 0, 2, 1, 2, 255, 254]))
    assert read_idx(tmp_path / "a").tolist() == [258, -2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (struct.pack(">HBB3I", 0, 8, 3, 2**32 - 1, 28, 28), "more than the limit of 1,073,741,824"),
        (GOOD[:-1], "cut short"),
        (GOOD + b"x", "longer than"),
        (gzip.compress(GOOD)[:-20], "cannot be read as IDX"),
        (b"<html>Not found</html>", "not an IDX file"),
        (b"", "cut short"),
    ],
    ids=["absurd", "short", "long", "short gzip", "page", "empty"],
)
def test_bad_idx(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_idx(tmp_path / "a")


def test_npz_with_an_absurd_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**12, 9)}
        )
    with pytest.raises(DataError, match="more than the limit"):
        read_npz(tmp_path / "a.npz", ["x"])


def test_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}]))
    with pytest.raises(DataError, match="'x' holds object values"):
        read_npz(tmp_path / "a.npz", ["x"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 255))
def test_a_damaged_npz_reads_the_same_or_is_named(tmp_path_factory, position, flip):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    np.savez_compressed(path, x=np.arange(9))
    content = bytearray(path.read_bytes())
    content[position % len(content)] ^= flip
    path.write_bytes(content)
    try:
        assert read_npz(path, ["x"])[0].tolist() == list(range(9))
    except DataError as error:
        assert "damaged.npz" in str(error)
