"""One long-lived process for each contender. It works only when asked, and answers once it is idle again."""

from __future__ import annotations

import gc
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from experiments.contenders import CONTENDERS, Contender, Task, Trainer, Unsupported
from experiments.harness.child import DIED, Child, connect_to_parent
from experiments.harness.run import FAILED, OK, UNSUPPORTED
from experiments.scaling import sgemm, timing
from experiments.scaling.cases import Case
from ournet.engines import Untraceable

PRODUCTS = Contender("matmul", adapter="")  # no trainer: a step's matrix products, timed alone

Work = Case | str  # a name stands for that library's large square product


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
        self.timers: dict[Work, tuple[timing.Timer, str]] = {}

    @cached_property
    def make_trainer(self) -> Callable[[Task], Trainer]:
        return self.contender.load()

    def time(self, case: Work, window: float) -> Timing:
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

    def _timer(self, case: Work, window: float) -> tuple[timing.Timer, str]:
        if isinstance(case, str):
            self.contender.set_environment()
            return partial(timing.call_seconds, sgemm.square_product(case)), ""
        if self.contender == PRODUCTS:
            return timing.products_timer(case), ""
        if case.predict:
            return timing.prediction_timer(case, self.make_trainer, is_peer(self.contender.name))
        return timing.training_timer(case, self.make_trainer, window)


class Worker:
    """A `Bench` in a process of its own. A crash fails one case, and the next starts a new process."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.child: Child | None = None

    def time(self, case: Work, window: float) -> Timing:
        child = self.child = self.child or Child(__name__)
        try:
            child.send((self.contender, case, window))
            return child.receive()
        except DIED:
            reason = child.cause_of_death()
            self.close()
            return Timing(FAILED, reason=reason)

    def close(self) -> None:
        if self.child:
            self.child.close()
            self.child = None


def serve() -> None:
    """Ends when standard input does, as it will however the parent ends."""
    send = connect_to_parent()
    bench = None
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        contender, case, window = pickle.load(sys.stdin.buffer)
        bench = bench or Bench(contender)
        answer = bench.time(case, window)
        timing.wait_until_idle()
        send(answer)
