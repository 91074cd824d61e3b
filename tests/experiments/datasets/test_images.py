import gzip
import hashlib
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from experiments.datasets import DataError, load_fashion_mnist, load_mnist, load_notmnist
from experiments.datasets.images import BUNDLED_MNIST
from tests.experiments.datasets.files import (
    ARRAYS,
    IDX_NAMES,
    assert_is_the_small_set,
    idx_bytes,
    write_idx_set,
)


def test_bundled_files_have_the_published_checksums():
    sums = [
        hashlib.md5(gzip.decompress((BUNDLED_MNIST / f"{n}.gz").read_bytes())).hexdigest() for n in IDX_NAMES
    ]
    assert sums == [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ]


def test_mnist_is_standardised_without_a_second_copy():
    tracemalloc.start()
    data = load_mnist()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.35 * (data.x_train.nbytes + data.x_test.nbytes)
    assert (data.x_train.shape, data.x_test.shape, data.x_train.dtype) == (
        (60000, 784),
        (10000, 784),
        np.float32,
    )
    assert data.y_train[:5].tolist() == [5, 0, 4, 1, 9] and data.standard
    corner, centre = data.x_train[:, 0], data.x_train[:, 406].astype(float)
    assert not corner.any()
    assert (centre.mean(), centre.std()) == pytest.approx((0, 1), abs=1e-6)


def test_loading_imports_no_large_package(tmp_path):
    write_idx_set(tmp_path)
    code = "import sys, experiments.datasets as d; d.load_mnist(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert not {"pandas", "pooch", "pydantic"} & set(modules)


def test_scalings_and_layouts(tmp_path):
    write_idx_set(tmp_path)
    train, test = ARRAYS["x_train"][..., None], ARRAYS["x_test"][..., None]
    for scaling, expected in [("divide255", test / 255), ("standard", (test - train.mean(0)) / train.std(0))]:
        np.testing.assert_allclose(load_mnist(tmp_path, scaling, flat=False).x_test, expected, atol=1e-5)


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
@pytest.mark.parametrize(
    "rename",
    [
        str,
        str.upper,
        lambda name: name + ".gz",
        lambda name: name.replace("-idx", ".idx"),
        lambda name: name.replace("-idx", ".idx") + ".gz",
        lambda name: f"MNIST/raw/{name}",
    ],
)
def test_idx_spellings(tmp_path, rename, pack):
    write_idx_set(tmp_path, rename, pack)
    assert_is_the_small_set(load_mnist(tmp_path, "raw"))


def test_keras_npz(tmp_path):
    np.savez_compressed(tmp_path / "mnist.npz", **ARRAYS)
    assert_is_the_small_set(load_mnist(tmp_path, "raw"))
    assert_is_the_small_set(load_mnist(tmp_path / "mnist.npz", "raw"))


@pytest.mark.parametrize("header", ["", ",".join(["label", *(f"pixel{i}" for i in range(784))])])
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_kaggle_csv(tmp_path, header, newline, encoding):
    for part in ("train", "test"):
        table = np.column_stack([ARRAYS[f"y_{part}"], ARRAYS[f"x_{part}"].reshape(-1, 784)])
        with open(tmp_path / f"mnist_{part}.csv", "w", encoding=encoding, newline=newline) as file:
            np.savetxt(file, table, "%d", ",", header=header, comments="")
    assert_is_the_small_set(load_mnist(tmp_path, "raw"))


def test_kaggle_csv_without_labels(tmp_path):
    for name in ("train.csv", "test.csv"):
        np.savetxt(tmp_path / name, np.zeros((2, 784)), "%d", ",")
    with pytest.raises(DataError, match="784 columns; expected the label"):
        load_mnist(tmp_path)


def test_notmnist_splits_its_one_part_in_order(tmp_path):
    write_idx_set(tmp_path)
    data = load_notmnist(tmp_path)
    assert (data.y_train.tolist(), data.y_test.tolist()) == ([9, 8, 7, 6, 5, 4, 3, 2], [1, 0])


@pytest.mark.parametrize("load", [load_mnist, load_fashion_mnist, load_notmnist])
def test_a_missing_set_is_never_replaced(tmp_path, load):
    with pytest.raises(DataError, match="is not a folder"):
        load(tmp_path / "absent")
    write_idx_set(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(DataError, match=r"put t10k-labels-idx1-ubyte\.gz there"):
        load(tmp_path)


def test_another_set_under_the_same_file_names_is_refused():
    with pytest.raises(DataError, match="holds MNIST, but this experiment needs notMNIST"):
        load_notmnist(BUNDLED_MNIST)


@pytest.mark.parametrize(
    ("file", "array", "message"),
    [
        (1, ARRAYS["y_train"][:29], r"30 images, but labels of shape \(29,\)"),
        (1, ARRAYS["y_train"] + 1, "label of image 10 is 10"),
        (0, ARRAYS["x_train"][:, :27], "expected 28 x 28 images"),
    ],
)
def test_files_that_do_not_belong_together(tmp_path, file, array, message):
    write_idx_set(tmp_path, str)
    (tmp_path / IDX_NAMES[file]).write_bytes(idx_bytes(array))
    with pytest.raises(DataError, match=message):
        load_mnist(tmp_path)


def test_a_copy_is_standard_in_any_form_until_one_pixel_differs(tmp_path):
    for name in IDX_NAMES:
        (tmp_path / name).write_bytes(gzip.decompress((BUNDLED_MNIST / f"{name}.gz").read_bytes()))
    assert load_mnist(tmp_path, "raw").standard
    with (tmp_path / IDX_NAMES[0]).open("r+b") as images:
        images.seek(16)
        images.write(b"\x01")
    assert not load_mnist(tmp_path, "raw").standard
