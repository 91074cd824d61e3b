"""Runs one job in a fresh process."""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np

from experiments.contenders import Contender
from experiments.harness.child import DIED, Child
from experiments.harness.definition import Variant
from experiments.harness.run import FAILED, Outcome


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
    with closing(Child("experiments.harness.worker")) as child:
        try:
            with suppress(BrokenPipeError):  # it may have answered with an error already
                child.send(job)
                for array in arrays:
                    send_array(child.requests, array)
            while not isinstance(message := child.receive(), Outcome):
                progress(message)
            return message
        except DIED:
            return Outcome({"status": FAILED, "reason": child.cause_of_death()})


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
