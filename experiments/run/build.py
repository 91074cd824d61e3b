"""From an experiment file's settings to the harness's definition."""

import math
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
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
from experiments.run.experiment_file import ExperimentFile, ModelSettings, VariantSettings
from experiments.run.inputs import embedded, shaped, with_positions
from ournet import BinaryCrossEntropy, CrossEntropy


def build_experiment(
    settings: ExperimentFile, path: Path, data_folder: Path | None = None
) -> tuple[Experiment, Dataset]:
    """Load the data and see that each model fits it. Paths start at `data_folder`, or beside the file."""
    name = _folder_name(settings.name or path.stem)
    chosen = settings.variants or {name: settings}
    data = _load(settings, [variant.model for variant in chosen.values()], data_folder or path.parent)
    places = {name: f"{path}: " + f"variants.{name}." * bool(settings.variants) for name in chosen}
    variants = [_variant(name, variant, data, places[name]) for name, variant in chosen.items()]
    data = shaped(data, settings.data.shape, variants)
    for variant in variants:
        with _blamed_on(f"{places[variant.name]}model.layers"):
            _check_outputs(variant, data)
    contenders = [
        str(path.parent / entry) if entry.endswith(".py") else entry for entry in settings.contenders
    ]
    with _blamed_on(f"{path}: contenders"):
        for entry in contenders:
            find(entry)
    experiment = Experiment(
        name=name,
        title=settings.title or name,
        description=settings.description,
        data=partial(_loaded, data),
        variants=tuple(variants),
        contenders=contenders,
        seeds=settings.seeds,
        target_loss=settings.training.target_loss,
        assessed=True,
    )
    return experiment, data


@contextmanager
def _blamed_on(key: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _load(settings: ExperimentFile, models: list[ModelSettings], folder: Path) -> Dataset:
    """All variants share one data set."""
    classes, *others = {isinstance(model.loss, CrossEntropy | BinaryCrossEntropy) for model in models}
    if others:
        raise ValueError("variants: some losses make the target a class, and others a number")
    tokens, *differing = {frozenset(embedded(model.layers)) for model in models}
    if differing:
        raise ValueError("variants share their inputs, so all must embed the same columns, or none")
    data = settings.data
    if None in tokens and "scaling" not in data.model_fields_set:  # the numbers are tokens already
        data = data.model_copy(update={"scaling": "raw"})
    dtype = max(model.dtype for model in models)
    return load_user_data(data, folder.expanduser(), classes, dtype, list(filter(None, tokens)))


def _variant(name: str, settings: VariantSettings, data: Dataset, place: str) -> Variant:
    model, training = settings.model, settings.training
    steps = training.steps or (training.epochs or 1) * math.ceil(len(data.x_train) / training.batch_size)
    if steps > MAX_STEPS:
        raise ValueError(f"{place}training.epochs: that makes {steps:,} steps; the limit is {MAX_STEPS:,}")
    with _blamed_on(f"{place}model.layers"):
        layers = with_positions(model.layers, data.columns)
    optimizer, batch_size = training.optimizer, training.batch_size
    return Variant(name, layers, model.loss, optimizer, batch_size, steps, training.shuffle, model.dtype)


def describe_data(data: Dataset) -> str:
    """Lets the user see whether the file was read as they meant it."""
    if data.class_names:
        counts = np.bincount(np.concatenate([data.y_train, data.y_test]))
        targets = f"classes {listed(data.class_names)}; the rarest has {counts.min():,} rows"
    else:
        targets = f"targets from {data.y_train.min():.4g} to {data.y_train.max():.4g}"
    inputs = " x ".join(map(str, data.input_shape))
    rows = f"{len(data.x_train):,} training and {len(data.x_test):,} test rows"
    cautions = (f"warning: {caution}" for caution in data.cautions)
    return "\n  ".join([f"{data.name}: {rows} of {inputs} inputs", *data.notes, targets, *cautions])


def _loaded(data: Dataset, seed: int, steps: int, folder: Path | None) -> Dataset:
    """The arrays travel with the experiment, so a cluster's workers need no copy of the files."""
    return data


def _folder_name(name: str) -> str:
    """A file called mnist.toml must not displace the records of `python -m experiments.mnist`."""
    taken = {module.name for module in pkgutil.iter_modules(experiments.__path__)}
    return f"my-{name}" if name.lower() in taken else name


def _check_outputs(variant: Variant, data: Dataset) -> None:
    net = variant.network_for(data.x_train, seed=0)
    has_tokens = set(embedded(variant.layers))  # a prediction checks each of them
    rows = np.concatenate([data.x_train, data.x_test]) if has_tokens else data.x_train[:1]
    found = net.predict(rows, engine="numpy").shape[1:]
    classes = len(data.class_names)
    if isinstance(variant.loss, BinaryCrossEntropy) and classes == 2 and found != (2,):
        needed, reason = 1, "BinaryCrossEntropy tells two classes apart"
    elif classes:
        needed, reason = classes, f"the target has {classes:,} classes ({listed(data.class_names)})"
    else:
        needed, reason = data.y_train.shape[1], "there is one per target column"
    if found != (needed,):
        raise ValueError(
            f"the last layer must have {needed:,} units, not {' x '.join(map(str, found))}: {reason}"
        )
