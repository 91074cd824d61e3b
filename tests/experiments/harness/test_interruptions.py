"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.experiments.harness.tiny import HANGS_ONCE, run, runs, user_file, wait_for

pytestmark = pytest.mark.usefixtures("unpublished")
RESULTS = ["variant", "contender", "seed", "status", "train_loss", "test_loss", "steps_to_target"]


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[3], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def hanging_run(folder):
    wait_for((folder / "pid").exists)
    return psutil.Process(int((folder / "pid").read_text()))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def contents(out):
    files = sorted(str(path.relative_to(out)) for path in (out / "tiny").rglob("*"))
    return files, runs(out)[RESULTS].sort_values(["seed", "contender"]).to_csv(index=False)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_a_stopped_run_leaves_no_process_and_resumes_to_the_same_records(tmp_path, ending):
    options = ["--seeds", 2, "--contenders", f"numpy,{user_file(tmp_path, HANGS_ONCE)}"]
    run(tmp_path / "alone", *options)
    (tmp_path / "trap").touch()
    out = tmp_path / "stopped"
    with started(
        *["tests.experiments.harness.tiny", "--out", out, *options],
        stderr=subprocess.PIPE,
        env=os.environ | {"HOME": os.devnull},  # nothing can be written under it
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs ignore it
    ) as command:
        child = hanging_run(tmp_path)
        assert run(out, *options) == 2  # the folder is in use
        command.send_signal(getattr(signal, ending))
        said = command.communicate()[1].decode()
    wait_for(lambda: has_ended(child))
    if ending == "SIGINT":
        assert command.returncode == 130 and "--resume" in said and "Traceback" not in said

    (kept,) = runs(out).train_seconds
    (out / "tiny/.runs.0a1b2c3d.partial.csv").write_text("variant,conte")  # as a kill during a write leaves
    assert run(out, *options, "--resume") == 0
    assert runs(out).train_seconds[0] == kept
    assert contents(out) == contents(tmp_path / "alone")


def test_a_cluster_finishes_every_seed_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    options = ["--seeds", 3, "--contenders", f"numpy,{user_file(tmp_path, HANGS_ONCE)}"]
    run(tmp_path / "alone", *options)
    (tmp_path / "trap").touch()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster, ThreadPoolExecutor() as pool:
        address = cluster.scheduler_address
        worker = ["dask", "worker", address, "--no-nanny", "--host", "127.0.0.1"]
        worker += ["--dashboard-address", "127.0.0.1:0", "--no-dashboard", "--local-directory", tmp_path]
        with started(*worker) as first, started(*worker) as second:
            status = pool.submit(run, tmp_path / "cluster", *options, "--scheduler", address)
            child = hanging_run(tmp_path)
            {first.pid: first, second.pid: second}[child.ppid()].kill()
            assert status.result(timeout=120) == 0
            wait_for(lambda: has_ended(child))
            assert contents(tmp_path / "cluster") == contents(tmp_path / "alone")

            finished = runs(tmp_path / "cluster")
            assert run(tmp_path / "cluster", *options, "--scheduler", address, "--resume") == 0
            assert runs(tmp_path / "cluster").equals(finished)
