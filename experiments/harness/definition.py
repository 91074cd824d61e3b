"""An experiment as data. A module defines one and hands it to the command line:

    EXPERIMENT = Experiment(
        name="tiny",
        title="A tiny classifier",
        data=Stored(load_mnist, {"scaling": "divide255"}),
        variants=(Variant("tiny", (Dense(10), Softmax()), CrossEntropy(), SGD(0.1), 100, steps=600),),
        contenders=("ournet", "keras"),
    )

    if __name__ == "__main__":
        raise SystemExit(main(EXPERIMENT))  # from experiments.harness.cli

A timed process receives one variant and the arrays. It never imports the experiment's module, so that
module may import matplotlib and pandas without adding to anyone's memory.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ournet import History, Network, Normalization

if TYPE_CHECKING:
    from experiments.datasets import Dataset

_TAKEN_NAMES = ("earlier", "report.html")  # in an output folder

DataSource = Callable[[int, int, Path | None], "Dataset"]
"""`data(seed, steps, folder)`: called once per seed, with the longest variant's steps and `--data`.

It must be picklable (a function or a `functools.partial`). It reports bad or absent data by raising
ValueError or OSError, whose message the user sees.
"""


@dataclass
class Stored:
    """The source of data that is the same for every seed: `load(folder, **options)`."""

    load: Callable[..., Dataset]
    options: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, seed: int, steps: int, folder: Path | None) -> Dataset:
        return self.load(folder, **self.options)


@dataclass(frozen=True)
class Variant:
    """One model and its training. `batch_size=None` means the whole training set."""

    name: str
    layers: Sequence[Any]
    loss: Any
    optimizer: Any
    batch_size: int | None
    steps: int
    shuffle: bool = False
    dtype: str = "float32"

    def network(self, input_shape: tuple[int, ...], seed: int) -> Network:
        """The untrained network whose weights every contender starts from."""
        parts: dict[str, Any] = {"loss": self.loss, "optimizer": self.optimizer, "dtype": self.dtype}
        return Network(list(self.layers), input_shape=input_shape, seed=seed, **parts)

    def network_for(self, x: np.ndarray, seed: int) -> Network:
        """The same, where each `Normalization` that was given no statistics has those of the rows `x`."""
        net = self.network(x.shape[1:], seed)
        for place in net.model.places:
            if isinstance(place.layer, Normalization) and place.layer.mean is None:
                net.adapt(x, place.label)
        return net

    def fit(self, net: Network, x: np.ndarray, y: np.ndarray, **options: Any) -> History:
        """Train as ournet's contender does, but untimed."""
        options |= {"batch_size": min(self.batch_size or len(x), len(x)), "shuffle": self.shuffle}
        return net.fit(x, target_rows(net, y), steps=self.steps, verbose=False, **options)


def target_rows(net: Network, y: np.ndarray) -> np.ndarray:
    """Targets as a contender's `Task` has them."""
    shape = net.model.shapes[-1]
    if y.size == len(y) * math.prod(shape):
        y = y.reshape(len(y), *shape)
    elif y.ndim == 1 and getattr(net.loss, "ignore_class", None) is None:
        y = y[:, None] == np.arange(shape[-1])
    return y.astype(net.dtype, copy=False)


@dataclass(frozen=True)
class Published:
    """A published result. `values` is keyed by columns of runs.csv, such as "test_loss"."""

    label: str
    values: Mapping[str, float]


@dataclass(frozen=True)
class Experiment:
    """Everything that a run, a table or a figure needs to know.

    name: the folder of its records. title, description: for people.
    contenders: those that run when `--contenders` is not given. seeds: likewise for `--seeds`.
    quick_steps, quick_contenders: the most steps of any variant, and who runs, under `--quick`.
    target_loss: the training loss whose steps and seconds are recorded.
    probe: inputs whose predictions are stored with each run.
    margins: by column of runs.csv, the largest difference that counts as equivalent.
    headline: the score in the page's sentence, such as "test_loss". By default the accuracy, if any.
    assessed: whether to add the measures of `assessment.py`. The data must be the same for every seed.
    examine: takes each variant's network, trained once more for validation curves, and the data. It returns
        what to store as JSON.
    figures, verdict: hooks that only `experiments.report` calls.
    """

    name: str
    title: str
    data: DataSource
    variants: Sequence[Variant]
    contenders: Sequence[str] = ("ournet", "keras")
    description: str = ""
    seeds: int = 1
    quick_steps: int = 100
    quick_contenders: Sequence[str] | None = None
    target_loss: float | None = None
    probe: np.ndarray | None = None
    published: Sequence[Published] = ()
    margins: Mapping[str, float] = field(default_factory=dict)
    headline: str = ""
    assessed: bool = False
    examine: Callable[[Network, Dataset], Any] | None = None
    figures: Callable[..., Any] | None = None
    verdict: Callable[..., Any] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]{0,99}", self.name) or self.name in _TAKEN_NAMES:
            raise ValueError(f"{self.name!r} cannot name an experiment, because it cannot name its folder")
        names = [variant.name for variant in self.variants]
        if not names or len(set(names)) < len(names):
            raise ValueError(f"an experiment needs one or more variants with distinct names, not {names}")
