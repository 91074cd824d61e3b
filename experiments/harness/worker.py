"""The one way to start a timed process: on equal terms with every other, and certain to end.

with Worker() as worker:
    seconds = worker.call(function, *arguments)  # all of which must be picklable
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from queue import SimpleQueue
from typing import Any

import numpy as np

from experiments.harness.environment import fair_environment
from experiments.harness.run import FAILED, OK, UNSUPPORTED

_PROGRESS = "progress"
_answers: Any = None  # in a worker's process, the pipe to its parent


class Failure(ChildProcessError):
    """The function raised, or its process died. `columns` are the status and reason of a `Run`."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(f"{status}: {reason}")
        self.columns: dict[str, Any] = {"status": status, "reason": reason}


class Worker(AbstractContextManager["Worker"]):
    """A fresh process, which starts with the first call, and again with the next one if it dies."""

    _process: Any = None

    def call(self, function: Callable[..., Any], *arguments: Any, progress: Any = lambda steps: None) -> Any:
        """`progress` gets whatever the function passes to `report`."""
        buffers: list[pickle.PickleBuffer] = []
        request = pickle.dumps((function, arguments), 5, buffer_callback=buffers.append)
        process = self._process or self._start()
        try:
            pickle.dump((request, [buffer.raw().nbytes for buffer in buffers]), process.stdin)
            process.stdin.writelines(buffer.raw() for buffer in buffers)
            process.stdin.flush()
            while (answer := pickle.load(process.stdout))[0] == _PROGRESS:
                progress(answer[1])
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            answer = FAILED, self._cause_of_death()
            self.__exit__()
        if answer[0] != OK:
            raise Failure(*answer)
        return answer[1]

    def _start(self) -> Any:
        command, pipe = [sys.executable, "-P", "-c", f"import {__name__} as w; w._serve()"], subprocess.PIPE
        self._log = log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=fair_environment())
        return self._process

    def _cause_of_death(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the process {ending}" + (f": {last_words}" if last_words else "")

    def __exit__(self, *error: object) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()
            with suppress(BrokenPipeError), self._log, process:  # closes the pipes
                pass


def report(value: object, status: str = _PROGRESS) -> None:
    """Called in a worker, this tells its parent of progress."""
    _answers.write(pickle.dumps((status, value)))
    _answers.flush()


def _serve() -> None:
    global _answers
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    pipe, _answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # a contender reads nothing, and prints to the log
    os.dup2(2, 1)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    while True:
        request, buffers = requests.get()
        try:
            function, arguments = pickle.loads(request, buffers=buffers)
            report(function(*arguments), OK)
        except Exception as error:
            # Not sooner: importing ournet may be what is timed.
            from experiments.contenders import Unsupported

            if isinstance(error, Unsupported):
                report(str(error), UNSUPPORTED)
            else:
                report(f"{type(error).__name__}: {error}", FAILED)


def _listen(pipe: Any, requests: SimpleQueue[Any]) -> None:
    """Arrays are read straight into place, so that no second copy counts towards peak memory."""
    try:
        while True:
            request, sizes = pickle.load(pipe)
            buffers = [np.empty(size, np.uint8) for size in sizes]
            for buffer in buffers:
                pipe.readinto(buffer)
            requests.put((request, buffers))
    finally:  # the pipe closes however the parent ends
        os._exit(1)
