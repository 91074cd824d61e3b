"""Every download here goes to a server that the test starts on loopback."""

import dataclasses
import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from experiments.datasets import DataError, images, load_fashion_mnist
from tests.experiments.datasets.files import ARRAYS, IDX_NAMES, assert_is_the_small_set, idx_bytes

ARCHIVES = {f"{n}.gz": gzip.compress(idx_bytes(a)) for n, a in zip(IDX_NAMES, ARRAYS.values(), strict=True)}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        _, behaviour, name = self.path.split("/")
        self.server.requests.append(behaviour)
        if behaviour == "hangs-up":
            return
        body = b"other data" if behaviour == "wrong" else ARCHIVES[name]
        self.send_response(403 if behaviour == "refuses" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:20] if behaviour == "cuts" else body)

    def log_message(self, *args):
        pass


@pytest.fixture
def use_mirrors(tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("OURNET_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def use(*behaviours):
        local = dataclasses.replace(
            images.FASHION_MNIST,
            mirrors=tuple(f"http://127.0.0.1:{server.server_port}/{behaviour}/" for behaviour in behaviours),
            checksums=tuple(hashlib.sha256(body).hexdigest() for body in ARCHIVES.values()),
        )
        monkeypatch.setattr(images, "FASHION_MNIST", local)
        return server.requests

    yield use
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("fault", ["refuses", "hangs-up", "cuts", "wrong"])
def test_the_next_mirror_is_tried(use_mirrors, fault):
    requests = use_mirrors(fault, "good")
    assert_is_the_small_set(load_fashion_mnist(scaling="raw"))
    assert requests == [fault, "good"] * 4


def test_when_all_fail_the_message_says_what_to_put_where(use_mirrors, tmp_path):
    use_mirrors("refuses", "wrong", "cuts")
    with pytest.raises(DataError) as caught:
        load_fashion_mnist()
    assert all(part in str(caught.value) for part in [*ARCHIVES, "--data", str(tmp_path)])
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_only_a_damaged_file_is_downloaded_again(use_mirrors, tmp_path):
    requests = use_mirrors("good")
    load_fashion_mnist()
    (tmp_path / "fashion-mnist" / "t10k-labels-idx1-ubyte.gz").write_bytes(b"damaged")
    assert_is_the_small_set(load_fashion_mnist(scaling="raw"))
    assert len(requests) == 5


def test_no_writable_cache(use_mirrors, tmp_path, monkeypatch):
    use_mirrors("good")
    (tmp_path / "file").touch()  # nobody, root included, can make a folder below a file
    monkeypatch.setenv("OURNET_CACHE", str(tmp_path / "file" / "cache"))
    assert_is_the_small_set(load_fashion_mnist(scaling="raw"))
