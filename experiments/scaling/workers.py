"""One long-lived process for each contender. It works only when asked, and answers once it is idle again."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from experiments.contenders import CONTENDERS, Contender, Task, Trainer, Unsupported
from experiments.harness.process import _UNFAIR_VARIABLES, _cause_of_death
from experiments.harness.run import FAILED, OK, UNSUPPORTED
from experiments.scaling import timing
from experiments.scaling.cases import Case
from ournet.engines import Untraceable

PRODUCTS = Contender("matmul", adapter="")  # no trainer: a step's matrix products, timed alone


def is_peer(name: str) -> bool:
    return name in CONTENDERS and not CONTENDERS[name].adapter.startswith("ournet")


@dataclass(frozen=True)
class Timing:
    """`seconds` are per step or per prediction. Unless `status` is OK, `reason` says why there are none."""

    status: str
    seconds: float | None = None
    tuning: str = ""
    reason: str = ""


class Bench:
    """What lives in the process: the framework, and the timer of the latest case."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.timers: dict[Case, tuple[timing.Timer, str]] = {}

    @cached_property
    def make_trainer(self) -> Callable[[Task], Trainer]:
        return self.contender.load()

    def time(self, case: Case, window: float) -> Timing:
        try:
            if case not in self.timers:
                self.timers.clear()
                self.timers[case] = self._timer(case, window)
                gc.collect()  # or a full collection of what compiling left might fall in a timing
            timer, tuning = self.timers[case]
            return Timing(OK, timer(window), tuning)
        except (Unsupported, Untraceable) as error:
            return Timing(UNSUPPORTED, reason=str(error))
        except Exception as error:
            return Timing(FAILED, reason=f"{type(error).__name__}: {error}")

    def _timer(self, case: Case, window: float) -> tuple[timing.Timer, str]:
        if self.contender == PRODUCTS:
            return timing.products_timer(case), ""
        if case.predict:
            return timing.prediction_timer(case, self.make_trainer, is_peer(self.contender.name))
        return timing.training_timer(case, self.make_trainer, window)


class Worker:
    """A `Bench` in a process of its own. A crash fails one case, and the next starts a new process."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.process: Any = None

    def time(self, case: Case, window: float) -> Timing:
        if self.process is None:
            self._start()
        try:
            pickle.dump((self.contender, case, window), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            reason = _cause_of_death(self.process.wait(), self.log)
            self.close()
            return Timing(FAILED, reason=reason)

    def _start(self) -> None:
        environment = {
            name: text for name, text in os.environ.items() if not name.startswith(_UNFAIR_VARIABLES)
        }
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        command, pipe = (
            [sys.executable, "-P", "-c", f"import {__name__}; {__name__}.serve()"],
            subprocess.PIPE,
        )
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.log, env=environment)

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            with suppress(BrokenPipeError), self.log, self.process:  # closes the pipes, and waits
                self.process = None


def serve() -> None:
    """Ends when standard input does, as it will however the parent ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a contender prints goes to the log
    bench = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        contender, case, window = pickle.load(sys.stdin.buffer)
        bench = bench or Bench(contender)
        answer = bench.time(case, window)
        timing.wait_until_idle()
        pickle.dump(answer, answers)
        answers.flush()
