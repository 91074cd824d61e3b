"""Runs one job in a fresh process, and makes sure that the process ends."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from experiments.contenders import Contender
from experiments.harness.definition import Variant
from experiments.harness.run import FAILED, Outcome

# Each of these would limit, or warm up, some contenders and not others. Dask's workers set several.
_UNFAIR_VARIABLES = ("OMP_", "OPENBLAS_", "MKL_", "VECLIB_", "MALLOC_", "TF_", "XLA_", "JAX_", "KERAS_")


@dataclass(frozen=True)
class Job:
    contender: Contender
    variant: Variant
    seed: int
    target_loss: float | None = None
    probe: np.ndarray | None = None
    launched: float = field(default_factory=time.time)


def run_in_fresh_process(job: Job, arrays: Sequence[np.ndarray], progress: Callable[[int], None]) -> Outcome:
    """`arrays` are x and y for training, then for testing. A crash is an outcome, not an exception."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(_UNFAIR_VARIABLES)
    }
    environment["PYTHONPATH"] = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)
    command = [sys.executable, "-P", "-m", "experiments.harness.worker"]
    with tempfile.TemporaryFile() as log:
        pipe = subprocess.PIPE
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=environment)
        assert child.stdin and child.stdout
        try:
            with suppress(BrokenPipeError):  # it may have answered with an error already
                pickle.dump(job, child.stdin)
                child.stdin.flush()
                for array in arrays:
                    send_array(child.stdin, array)
            while not isinstance(message := pickle.load(child.stdout), Outcome):
                progress(message)
            return message
        except (EOFError, pickle.UnpicklingError):
            return Outcome({"status": FAILED, "reason": _cause_of_death(child.wait(), log)})
        finally:
            child.kill()
            child.wait()
            child.stdout.close()
            with suppress(BrokenPipeError):
                child.stdin.close()


def send_array(stream: IO[bytes], array: np.ndarray) -> None:
    pickle.dump((array.shape, array.dtype), stream)
    stream.write(np.ascontiguousarray(array).data)
    stream.flush()


def receive_array(stream: IO[bytes]) -> np.ndarray:
    """Read straight into the array, so that no second copy counts towards peak memory."""
    array = np.empty(*pickle.load(stream))
    if stream.readinto(array.data) != array.nbytes:  # type: ignore[attr-defined]
        raise EOFError("the data ended early")
    return array


def _cause_of_death(status: int, log: IO[bytes]) -> str:
    log.seek(0)
    last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
    ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"the process {ending}" + (f": {last_words}" if last_words else "")
