"""The one place that chooses an engine.

`auto` decides from the shapes of a network's jobs and never from a clock, so a program always gives the same
result. It compiles once the estimated cost of those jobs so far, the present one included, exceeds that of
compiling.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from ournet.data.batches import Chunk
from ournet.data.reading import Data, Rows
from ournet.engines import numpy_engine
from ournet.engines.errors import Untraceable
from ournet.engines.estimates import Estimates
from ournet.engines.forks import compiler_lock
from ournet.engines.outputs import LAST, Output
from ournet.engines.purity import attributes, undeclared
from ournet.engines.threads import blas_threads
from ournet.model.architecture import Model
from ournet.model.variables import Held, Variables
from ournet.support.arrays import Array

if TYPE_CHECKING:
    from ournet.engines.native.compiled import Compiled
    from ournet.engines.native.online import OnlineStep
    from ournet.engines.native.predictor import Quick

ENGINES = ("auto", "numpy", "native")
PREDICT_CALL_SECONDS, STEP_CALL_SECONDS = 3e-5, 2e-4  # that a shortcut saves on each call
KEPT_PREDICTIONS, KEPT_STEPS = 1024, 64  # shortcuts, one for each size of batch


class Trainer(Protocol):
    name: str
    reason: str  # why this engine was chosen
    compile_seconds: float
    leaves_a_core: bool  # free, and the interpreter with it, while it runs

    def run(
        self,
        variables: Variables,
        data: Data,
        chunk: Chunk,
        coefficients: Array,
        outputs: Array | None = None,
    ) -> tuple[Variables, Array] | None:
        """The variables after the chunk, and each step's loss and accuracy; None if any is not finite.

        `coefficients` has a row for each step. `outputs` gets what the loss took, at each row's number.
        """


class Engines:
    """Chooses for one model, and keeps what has been compiled for it."""

    def __init__(self, model: Model) -> None:
        self.model, self.estimates = model, Estimates(model)
        self._spent = {"training": 0.0, "predicting": 0.0}
        self._trains_natively = self.has_trained_natively = False
        self._forget()

    def _forget(self) -> None:
        self._compiled: Compiled | None = None
        self.generation = object()  # a trainer from an earlier one may run a part's old code
        self._attributes = attributes(self.model)
        # Shortcuts for repeated calls, by the shapes of their arrays and the number of threads.
        self.quick_predictions: dict[Any, Quick] = {}
        self.quick_steps: dict[Any, OnlineStep] = {}
        self._obstacles: dict[Any, str] = {}  # why `auto` could not compile something

    def for_model(self, model: Model) -> Engines:
        """A new learning rate keeps what has been compiled, since the rate is an argument of a step."""
        engines, old = Engines(model), self.model
        if not (old.custom_parts or model.custom_parts) and _apart_from_rate(old) == _apart_from_rate(model):
            vars(engines).update(vars(self), model=model, _trains_natively=False)
        return engines

    def is_stale(self) -> bool:
        """Whether a user's part has changed since anything was compiled."""
        return bool(self.model.custom_parts and self._compiled) and attributes(self.model) != self._attributes

    def _native(self, variables: Variables) -> Compiled:
        if self._compiled is None:
            try:
                with compiler_lock:
                    from ournet.engines.native.compiled import Compiled

                    self._compiled = Compiled(self.model, self.estimates, variables)
                self._attributes = attributes(self.model)
            except (ImportError, OSError, RuntimeError) as error:  # no llvmlite, or it does not know this CPU
                raise Untraceable(
                    f'the native engine cannot start here ({error}). engine="numpy" can run'
                ) from error
        return self._compiled

    def _against_native(self, engine: str, work: str, seconds: float, x: Rows, what: Any) -> str | None:
        """The reason to use NumPy, if there is one."""
        if engine != "auto":
            return "it was asked for" if engine == "numpy" else None
        if names := undeclared(self.model):
            return f"{' and '.join(names)} does not declare pure = True, so a trace could miss what it does"
        if what in self._obstacles:
            return self._obstacles[what]
        if x.stays_sparse and not seconds:
            return "the rows are sparse, and making them dense would cost more than compiling saves"
        self._spent[work] += seconds
        is_paid = (
            self._spent[work] > self.estimates.compile_seconds(self._compiled is None)
            or self._trains_natively
        )
        return None if is_paid else "the job is too short to repay compiling"

    @contextmanager
    def trainer(
        self, variables: Variables, data: Data, batch_size: int, steps: int, engine: str, threads: int | None,
        keeps_outputs: bool = False,
    ) -> Iterator[Trainer]:  # fmt: skip
        if undeclared(self.model) or (self.model.custom_parts and steps > 1) or self.is_stale():
            self._forget()  # a fit traces all that it runs, so that it never mixes old code with new
        gains = not data.x.stays_sparse or self.estimates.dense_rows_pay(batch_size)
        seconds = (steps * self.estimates.step_seconds(batch_size) + STEP_CALL_SECONDS) * gains
        reason = self._against_native(engine, "training", seconds, data.x, "training")
        with ExitStack() as stack:
            if reason is None:
                try:
                    job = variables, data, batch_size, steps, threads, keeps_outputs
                    trainer: Trainer = stack.enter_context(self._native(variables).trainer(*job))
                except Untraceable as error:
                    if engine == "native":
                        raise
                    reason = self._obstacles["training"] = str(error)
                else:
                    trainer.reason = "it was asked for" if engine == "native" else "the job repays compiling"
                    self._trains_natively = self.has_trained_natively = True
                    stack.callback(setattr, self, "_trains_natively", False)
            if reason is not None:
                stack.enter_context(blas_threads(threads))
                trainer = numpy_engine.NumpyTrainer(self.model, reason)
            yield trainer

    def online_step(
        self, like: Callable[[], Variables], data: Data, engine: str, threads: int | None
    ) -> OnlineStep | None:
        """For a loop of single steps on all of `data`. None if such a step should go through `trainer`."""
        if self.is_stale():
            self._forget()
        key = data.size, data.y.shape, None if data.weights is None else data.weights.shape, threads
        if engine == "numpy" or data.x.stays_sparse or undeclared(self.model):
            return None
        if key not in self.quick_steps:
            if self._against_native(engine, "training", 0, data.x, "training"):
                return None
            try:
                remember(
                    self.quick_steps, key, self._native(like()).online_step(like(), data, threads), KEPT_STEPS
                )
            except Untraceable:
                return None  # `trainer` says why
        return self.quick_steps[key]

    def predict(
        self,
        variables: Variables,
        x: Rows,
        engine: str,
        threads: int | None,
        wanted: Output = LAST,
        *targets: Array,
    ) -> list[Array]:
        """Refuses rows that are not finite."""
        if self.is_stale():
            self._forget()
        seconds = 0 if x.stays_sparse else self.estimates.forward_seconds(len(x)) + PREDICT_CALL_SECONDS
        if self._against_native(engine, "predicting", seconds, x, wanted) is None:
            key = (len(x), *x.shape), threads
            quick = self.quick_predictions.get(key) if wanted == LAST and x.is_ready else None
            if quick and (output := quick(variables, x.source)) is not None:
                return [output]
            try:
                predictor = self._native(variables).predictor(variables, wanted)
                results = predictor.predict(variables, x, threads, *targets)
            except Untraceable as error:
                if engine == "native":
                    raise
                self._obstacles[wanted] = str(error)
            else:
                may_be_quick = wanted == LAST and key not in self.quick_predictions
                if may_be_quick and (quick := predictor.quick(variables, len(x), threads)):
                    checked = partial(self._unless_stale, quick) if self.model.custom_parts else quick
                    remember(self.quick_predictions, key, checked, KEPT_PREDICTIONS)
                return results
        with blas_threads(threads):
            return numpy_engine.predict(self.model, self.estimates, variables, x, wanted, *targets)

    def _unless_stale(self, quick: Quick, held: Held, x: Array) -> Array | None:
        return None if self.is_stale() else quick(held, x)


def remember(cache: dict[Any, Any], key: Any, value: Any, limit: int) -> None:
    if len(cache) >= limit:
        cache.clear()
    cache[key] = value


def _apart_from_rate(model: Model) -> tuple[Any, ...]:
    rule = type(model.optimizer), vars(model.optimizer) | {"learning_rate": None}
    return model.layers, model.input_shape, model.dtype, model.columns, model.loss, rule
