import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import ournet as nn
from ournet.engines import threads
from ournet.engines.quota import quota_cores
from ournet.engines.threads import blas_threads, usable_cores

V2 = "30 25 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
V1 = (
    "31 25 0:27 {0} /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
    "32 25 0:28 {0} /sys/fs/cgroup/cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
)


def version_1(quota, group=""):
    return {
        f"cpu,cpuacct/{group}cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{group}cpu.cfs_period_us": "100000\n",
    }


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "cores"),
    [
        ("0::/\n", V2, {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", V2, {"cpu.max": "150000 100000\n"}, 2),
        ("0::/\n", V2, {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", V2, {"cpu.max": "max 100000\n"}, None),
        ("0::/\n", V2, {"cpu.max": ""}, None),
        ("0::/\n", V2, {}, None),
        ("0::/pod/box\n", V2, {"pod/cpu.max": "150000 50000\n", "pod/box/cpu.max": "max 100000\n"}, 3),
        ("0::/pod/box\n", V2, {"pod/cpu.max": "800000 100000\n", "pod/box/cpu.max": "400000 100000\n"}, 4),
        ("0::/pod\n", V2, {"other/cpu.max": "100000 100000\n"}, None),
        ("4:cpu,cpuacct:/docker/a\n3:cpuset:/\n", V1.format("/docker/a"), version_1("300000\n"), 3),
        ("4:cpu,cpuacct:/docker/a\n0::/\n", V1.format("/"), version_1("100000\n", "docker/a/"), 1),
        ("4:cpu,cpuacct:/\n", V1.format("/"), version_1("-1\n"), None),
        ("nonsense", "nonsense", {}, None),
    ],
)
def test_a_containers_quota_is_read(tmp_path, groups, mounts, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert quota_cores(tmp_path) == cores


def test_another_system_has_no_quota(tmp_path):
    assert quota_cores(tmp_path) is None


def blas_settings():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_of_eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "allowed_cores", lambda: 8)
    monkeypatch.setattr(threads, "quota_cores", lambda: None)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(2, "blas"):
        if blas_settings() != {2}:
            pytest.skip("this BLAS cannot be limited")
        yield


@pytest.mark.parametrize(("quota", "cores", "blas"), [(None, 8, 2), (1, 1, 1), (4, 4, 2), (16, 8, 2)])
def test_the_default_keeps_within_the_quota(two_of_eight_cores, monkeypatch, quota, cores, blas):
    monkeypatch.setattr(threads, "quota_cores", lambda: quota)
    with blas_threads(None):
        assert (usable_cores(), blas_settings()) == (cores, {blas})
    assert blas_settings() == {2}


@contextmanager
def another_thread_predicting():
    began, may_end = Event(), Event()

    class Waiting(nn.Activation):
        def function(self, x):
            began.set()
            may_end.wait(30)
            return x

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(nn.Network([Waiting()], 1).predict, np.ones((1, 1)), engine="numpy", threads=1)
        assert began.wait(30)
        try:
            yield lambda: (may_end.set(), result.result())
        finally:
            may_end.set()


def test_calls_that_overlap_put_the_setting_back(two_of_eight_cores):
    with another_thread_predicting() as end_the_first, blas_threads(1):
        end_the_first()
        assert blas_settings() == {1}
    assert blas_settings() == {2}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_is_free_of_another_threads_limit(two_of_eight_cores):
    with another_thread_predicting():
        if not (child := os.fork()):
            found = None
            try:
                with blas_threads(1):
                    inside = blas_settings()
                found = inside, blas_settings()
            finally:
                os._exit(found != ({1}, {2}))
        assert os.waitpid(child, 0)[1] == 0
