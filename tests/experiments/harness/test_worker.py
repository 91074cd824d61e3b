import os
import platform
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from experiments.harness import machine
from experiments.harness.rounds import in_turn
from experiments.harness.worker import Failure, Worker

ROOT = Path(__file__).parents[3]


def test_a_timed_process_inherits_nothing_that_slows_one_library(monkeypatch):
    slowing = {"OPENBLAS_CORETYPE": "Nehalem", "OPENBLAS_L2_SIZE": "1", "OMP_NUM_THREADS": "1"}
    for name, value in (slowing | {"HARMLESS": "kept"}).items():
        monkeypatch.setenv(name, value)
    with Worker() as worker:
        assert [worker.call(os.getenv, name) for name in [*slowing, "HARMLESS"]] == [None] * 3 + ["kept"]
        assert "Nehalem" not in str(worker.call(threadpool_info))


def test_nothing_that_times_starts_a_process_in_another_way():
    folders = "experiments/harness", "experiments/scaling", "tests/benchmarks"
    starts = re.compile(r"sys\.executable|multiprocessing|ProcessPool|os\.fork")
    files = [path for folder in folders for path in (ROOT / folder).glob("*.py")]
    assert [path.name for path in files if starts.search(path.read_text(encoding="utf-8"))] == ["worker.py"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is of x86")
def test_the_limit_to_avx2_reaches_numpy_and_the_record(monkeypatch):
    monkeypatch.delenv("OURNET_ISA", raising=False)
    unlimited = machine.describe_machine()
    monkeypatch.setenv("OURNET_ISA", "avx2")
    with Worker() as worker:
        assert {pool.get("architecture", "Haswell") for pool in worker.call(threadpool_info)} <= {"Haswell"}
        assert not re.search("512|V4", str(worker.call(np.show_config, "dicts")["SIMD Extensions"]["found"]))
        assert worker.call(os.getenv, "OURNET_ISA") == "avx2"
    limited = machine.describe_machine()
    assert limited["cpu"].endswith("limited to AVX2") and limited["machine"] != unlimited["machine"]
    monkeypatch.setenv("OURNET_ISA", "sse2")
    with pytest.raises(ValueError, match="only limit"):
        machine.describe_machine()


def test_a_worker_outlives_an_error_and_starts_again_after_a_crash():
    with Worker() as worker:
        first = worker.call(os.getpid)
        for array in np.arange(6).reshape(2, 3).T, np.arange(9.0)[::2], np.empty((0, 3)):
            np.testing.assert_array_equal(worker.call(np.negative, array), -array)
        with pytest.raises(Failure, match="EOFError"):
            worker.call(input)
        assert worker.call(os.getpid) == first
        with pytest.raises(Failure, match="exited with status 3"):
            worker.call(sys.exit, 3)
        assert worker.call(os.getpid) != first


def test_contenders_take_turns_to_go_first():
    assert ["".join(in_turn("abc", number)) for number in range(4)] == ["abc", "bca", "cab", "abc"]
