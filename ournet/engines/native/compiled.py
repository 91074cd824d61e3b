"""All that has been compiled for one model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ournet.data.reading import Data
from ournet.engines.estimates import Estimates
from ournet.engines.native import target as targets
from ournet.engines.native.online import Copies, OnlineStep
from ournet.engines.native.predictor import NativePredictor
from ournet.engines.native.trainer import Job, NativeTrainer
from ournet.engines.native.variables import NativeVariables
from ournet.engines.outputs import Output
from ournet.model.architecture import Model
from ournet.model.variables import Variables

SHORT_STEPS = 64  # such a fit is likely to be one of many, so its threads wait for the next
KEPT_TRAINERS = 4


class Compiled:
    def __init__(self, model: Model, estimates: Estimates, like: Variables) -> None:
        self.model, self.estimates = model, estimates
        self.variables = NativeVariables(targets.Target.of(targets.host_cpu(), model.dtype), like)
        self._trainers: dict[Job, NativeTrainer] = {}
        self._aside: Copies | None = None
        self._predictors: dict[Output, NativePredictor] = {}

    @contextmanager
    def trainer(
        self,
        like: Variables,
        data: Data,
        batch_size: int,
        steps: int,
        threads: int | None,
        keeps_outputs: bool,
    ) -> Iterator[NativeTrainer]:
        job = Job.of(self.model, data, batch_size, threads, keeps_outputs)
        trainer = self._trainers.pop(job, None) or NativeTrainer(
            self.model, self.estimates, self.variables, job
        )
        trainer.compile_seconds = 0.0
        with self.variables.lock:
            trainer.program(like, batch_size)
            if self.model.custom_parts and data.size % batch_size:  # traced now, from the same code
                trainer.program(like, data.size % batch_size)
        self._trainers[job] = trainer
        if len(self._trainers) > KEPT_TRAINERS:
            del self._trainers[next(iter(self._trainers))]
        with trainer.own_threads() if steps > SHORT_STEPS else nullcontext():
            yield trainer

    def online_step(self, like: Variables, data: Data, threads: int | None) -> OnlineStep:
        with self.trainer(like, data, data.size, 1, threads, False) as trainer, self.variables.lock:
            self._aside = self._aside or Copies(self.variables, like)
            return OnlineStep(trainer, like, self._aside)

    def predictor(self, like: Variables, wanted: Output) -> NativePredictor:
        with self.variables.lock:
            if wanted not in self._predictors:
                self._predictors[wanted] = NativePredictor(
                    self.model, self.estimates, self.variables, wanted, like
                )
        return self._predictors[wanted]
