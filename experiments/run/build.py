"""From an experiment file's settings to the harness's definition."""

import math
import pkgutil
from functools import partial
from pathlib import Path

import numpy as np

import experiments
from experiments.contenders import find
from experiments.datasets import Dataset
from experiments.datasets.dataset import listed
from experiments.datasets.user_data import load_user_data
from experiments.harness.cli import MAX_STEPS
from experiments.harness.definition import Experiment, Variant
from experiments.run.experiment_file import ExperimentFile
from ournet import AveragePooling2D, BinaryCrossEntropy, Conv2D, CrossEntropy, MaxPooling2D


def build_experiment(
    settings: ExperimentFile, path: Path, data_folder: Path | None = None
) -> tuple[Experiment, Dataset]:
    """Load the data and see that the model fits it. Paths start at `data_folder`, or beside the file."""
    model, training = settings.model, settings.training
    data = load_user_data(
        settings.data,
        (data_folder or path.parent).expanduser(),
        classes=isinstance(model.loss, CrossEntropy | BinaryCrossEntropy),
        flat=not any(isinstance(layer, Conv2D | MaxPooling2D | AveragePooling2D) for layer in model.layers),
        dtype=model.dtype,
    )
    steps = training.steps or (training.epochs or 1) * math.ceil(len(data.x_train) / training.batch_size)
    if steps > MAX_STEPS:
        raise ValueError(f"{path}: training.epochs: that makes {steps:,} steps; the limit is {MAX_STEPS:,}")
    name = _folder_name(settings.name or path.stem)
    variant = Variant(
        name,
        tuple(model.layers),
        model.loss,
        training.optimizer,
        training.batch_size,
        steps,
        training.shuffle,
        model.dtype,
    )
    try:
        _check_outputs(variant, data)
    except ValueError as error:
        raise ValueError(f"{path}: model.layers: {error}") from None
    contenders = [
        str(path.parent / entry) if entry.endswith(".py") else entry for entry in settings.contenders
    ]
    try:
        for entry in contenders:
            find(entry)
    except ValueError as error:
        raise ValueError(f"{path}: contenders: {error}") from None
    experiment = Experiment(
        name=name,
        title=settings.title or name,
        description=settings.description,
        data=partial(_loaded, data),
        variants=(variant,),
        contenders=contenders,
        seeds=settings.seeds,
        target_loss=training.target_loss,
    )
    return experiment, data


def describe_data(data: Dataset) -> str:
    """Lets the user see whether the file was read as they meant it."""
    if data.class_names:
        counts = np.bincount(np.concatenate([data.y_train, data.y_test]))
        targets = f"classes {listed(data.class_names)}; the rarest has {counts.min():,} rows"
    else:
        targets = f"targets from {data.y_train.min():.4g} to {data.y_train.max():.4g}"
    inputs = " x ".join(map(str, data.input_shape))
    rows = f"{len(data.x_train):,} training and {len(data.x_test):,} test rows"
    return "\n  ".join([f"{data.name}: {rows} of {inputs} inputs", *data.notes, targets])


def _loaded(data: Dataset, seed: int, steps: int, folder: Path | None) -> Dataset:
    """The arrays travel with the experiment, so a cluster's workers need no copy of the files."""
    return data


def _folder_name(name: str) -> str:
    """A file called mnist.toml must not displace the records of `python -m experiments.mnist`."""
    taken = {module.name for module in pkgutil.iter_modules(experiments.__path__)}
    return f"my-{name}" if name.lower() in taken else name


def _check_outputs(variant: Variant, data: Dataset) -> None:
    net = variant.network(data.input_shape, seed=0)
    found, classes = net.predict(data.x_train[:1], engine="numpy").shape[1:], len(data.class_names)
    loss = variant.loss
    if classes and loss.from_logits == isinstance(net.layers[-1], loss.activation):
        raise ValueError(
            f"{type(loss).__name__} needs either a last {loss.activation.__name__} or from_logits = true"
        )
    if isinstance(loss, BinaryCrossEntropy) and classes == 2 and found != (2,):
        needed, reason = 1, "BinaryCrossEntropy tells two classes apart"
    elif classes:
        needed, reason = classes, f"the target has {classes:,} classes ({listed(data.class_names)})"
    else:
        needed, reason = data.y_train.shape[1], "there is one per target column"
    if found != (needed,):
        raise ValueError(
            f"the last layer must have {needed:,} units, not {' x '.join(map(str, found))}: {reason}"
        )
