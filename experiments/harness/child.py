"""Both ends of a timed process: starting it on equal terms, talking to it, and making sure that it ends."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

# Each of these would limit, or warm up, some contenders and not others. Dask's workers set several.
_UNFAIR_VARIABLES = ("OMP_", "OPENBLAS_", "MKL_", "VECLIB_", "MALLOC_", "TF_", "XLA_", "JAX_", "KERAS_")

DIED = (BrokenPipeError, EOFError, pickle.UnpicklingError)
"""What talking to a child that has ended raises."""


class Child:
    """A fresh Python process that runs `serve()` of the named module."""

    def __init__(self, module: str) -> None:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_UNFAIR_VARIABLES)
        }
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        command, pipe = [sys.executable, "-P", "-c", f"import {module}; {module}.serve()"], subprocess.PIPE
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, env=environment)
        assert self._process.stdin and self._process.stdout
        self.requests, self._answers = self._process.stdin, self._process.stdout

    def send(self, message: object) -> None:
        _send(self.requests, message)

    def receive(self) -> Any:
        return pickle.load(self._answers)

    def cause_of_death(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the process {ending}" + (f": {last_words}" if last_words else "")

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError), self._log, self._process:  # closes the pipes
            pass


def connect_to_parent() -> Callable[[object], None]:
    """Call this first in `serve()`. Returns what sends an answer; requests come on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a contender prints goes to the log
    return lambda message: _send(answers, message)


def _send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()
