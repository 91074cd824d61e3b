import hashlib

import numpy as np
import pytest

from experiments.datasets import DataError, load_mnist1d, load_names
from experiments.datasets.sequences import BUNDLED, decode, encode

OWN = [first + second for first in "abcd" for second in "vwxyz"]


@pytest.mark.parametrize("name", ["mnist1d.npz", "names.txt"])
def test_the_notice_has_each_files_sum(name):
    content = (BUNDLED / name).read_bytes()
    assert hashlib.sha256(content).hexdigest() in (BUNDLED / "NOTICE.md").read_text()


def test_the_bundled_sets():
    signals, names = load_mnist1d(), load_names()
    assert (signals.x_train.shape, signals.y_test.shape) == ((4000, 40, 1), (1000,))
    assert (names.x_train.shape, names.y_test.shape) == ((31_033, 16), (1000, 16))
    assert sorted(decode(names.x_train) + decode(names.x_test)) == sorted(
        (BUNDLED / "names.txt").read_text().split()
    )
    assert signals.standard and names.standard


def test_each_target_is_the_next_token():
    x, y = encode(["abz", "z" * 15])
    assert x.tolist() == [[0, 1, 2, 26] + [0] * 12, [0] + [26] * 15]
    assert y.tolist() == [[1, 2, 26, 0] + [-1] * 12, [26] * 15 + [0]]


def test_own_names_as_people_save_them(tmp_path):
    (tmp_path / "names.txt").write_bytes(" \r\n\r\n".join(map(str.title, OWN)).encode("utf-8-sig"))
    data = load_names(tmp_path)
    assert sorted(decode(data.x_train) + decode(data.x_test)) == OWN
    assert len(data.x_test) == 2 and not data.standard


@pytest.mark.parametrize(
    ("lines", "message"),
    [([*OWN, "zoë"], "line 21: 'zoë'"), (["a" * 16], "line 1.*1 to 15 letters"), (OWN[:3], "has 3 names")],
)
def test_bad_names_are_refused(tmp_path, lines, message):
    (tmp_path / "names.txt").write_text("\n".join(lines), "utf-8")
    with pytest.raises(DataError, match=message):
        load_names(tmp_path)


def test_other_signals_are_marked_or_refused(tmp_path):
    with pytest.raises(DataError, match="no such file"):
        load_mnist1d(tmp_path)
    arrays = {"x_train": np.ones((3, 40)), "y_train": [0, 1, 9], "x_test": np.ones((1, 40)), "y_test": [2]}
    np.savez(tmp_path / "mnist1d.npz", **arrays)
    assert not load_mnist1d(tmp_path).standard
    np.savez(tmp_path / "mnist1d.npz", **arrays | {"y_test": [10]})
    with pytest.raises(DataError, match="a label from 0 to 9"):
        load_mnist1d(tmp_path)
