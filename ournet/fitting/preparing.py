"""Everything that is read and checked before training, so that an error leaves the network as it was."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ournet.checks.models import require_trainable
from ournet.checks.parts import check_shapes
from ournet.checks.settings import flag, number, one_of, whole_number
from ournet.data.batches import Batches
from ournet.data.classes import split, with_class_weights
from ournet.data.reading import Data, read_data
from ournet.engines.choice import ENGINES
from ournet.engines.threads import checked_threads
from ournet.fitting.adapting import never_adapted
from ournet.fitting.evaluation import counted_steps
from ournet.fitting.learner import Learner
from ournet.fitting.measuring import Metrics, read_metrics, require_measurable
from ournet.layers.base import Mask
from ournet.losses import ClassLoss
from ournet.model.architecture import Model


class Job(NamedTuple):
    """The arguments of one `fit`, checked."""

    data: Data  # with the class weights in its weights
    measured: Data  # the same without, as metrics take it
    validation: Data | None
    batches: Batches
    steps: int
    resumes_epoch: bool
    metrics: Metrics
    counted: Mask  # of `data`, if accuracy or a metric needs to know
    engine: str
    threads: int | None


def read_job(
    net: Learner, x: Any, y: Any, batch_size: int, epochs: int | None, steps: int | None, shuffle: bool,
    validation_data: Any, validation_split: float, sample_weight: Any, class_weight: Any, metrics: Any,
    engine: str, threads: int | None,
) -> Job:  # fmt: skip
    engine, threads = one_of("engine", engine, ENGINES), checked_threads(threads)
    batch_size, shuffle = whole_number("batch_size", batch_size), flag("shuffle", shuffle)
    if epochs is not None and steps is not None:
        raise ValueError("give epochs or steps, not both")
    if number("validation_split", validation_split, 0, 1) and validation_data is not None:
        raise ValueError("give validation_data or validation_split, not both")
    asked = read_metrics(net.model, metrics)

    engines, x = net.engines_for(x)
    model, validation = engines.model, None
    measured = read_data(model, x, y, sample_weight)
    require_measurable(asked, model, measured)
    if validation_split:
        measured, validation = split(model, measured, validation_split, net.seed, shuffle)
    elif validation_data is not None:
        validation = _read_validation(net, validation_data, asked)
    # The order within a lone batch changes only the rounding, and the shortcut for such fits skips it too.
    shuffle = shuffle and (batch_size < measured.size or model.may_draw or engine != "native")
    batches = Batches(measured.size, batch_size, shuffle, net.seed, measured.subset)
    require_ready(net, model, measured, batches.batch_size)

    needs_count = asked or isinstance(model.loss, ClassLoss)
    counted = counted_steps(engines, net.variables, measured) if needs_count else None
    if counted is not None and not counted[measured.rows(slice(None))].any():
        raise ValueError("nothing would train: every target is padding, or of the ignored class")
    # As in Keras, class weights are for the training loss only.
    data = measured if class_weight is None else with_class_weights(model, measured, class_weight, counted)
    if data.weights is not None and not data.weights[data.rows(slice(None))].any():
        raise ValueError("nothing would train: every row's weight is 0")

    resumes_epoch = steps is not None and net.position.rows == data.size
    if steps is None:
        steps = whole_number("epochs", 1 if epochs is None else epochs) * -(-data.size // batches.batch_size)
    steps = whole_number("steps", steps)
    return Job(data, measured, validation, batches, steps, resumes_epoch, asked, counted, engine, threads)


def _read_validation(net: Learner, given: Any, metrics: Metrics) -> Data:
    if not isinstance(given, tuple | list) or len(given) not in (2, 3):
        raise ValueError("validation_data must be (x, y) or (x, y, sample_weight)")
    try:
        engines, x = net.engines_for(given[0])
        data = read_data(engines.model, x, *given[1:])
        require_measurable(metrics, engines.model, data)
    except ValueError as error:
        raise ValueError(f"validation_data: {error}") from None
    return data


def require_ready(net: Learner, model: Model, data: Data, batch_size: int) -> None:
    """`model` is the network's, for the length of `data`."""
    require_trainable(model.stack.layers, model.places, model.loss, batch_size)
    if model.custom_parts:
        check_shapes(model, net.variables, data.batch(slice(batch_size)))
    for name in never_adapted(model, net.variables):
        warnings.warn(
            f"{name!r} has no statistics, so it changes nothing: call net.adapt(x) first", stacklevel=4
        )


@contextmanager
def learning_names(net: Learner, x: Any, y: Any = None) -> Iterator[None]:
    """Takes the names that the network lacks from frames. An error before any weight changes undoes all."""
    held, before = net._held, (net.model, net.position, net.history)
    net.model = net.with_names(x, y)
    try:
        yield
    except (ValueError, TypeError):
        if net._held is held:
            net.model, net.position, net.history = before
        raise
