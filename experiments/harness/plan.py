"""What one command is to run, in what order, and the running of one seed."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from experiments.contenders import Contender
from experiments.datasets import Dataset
from experiments.harness import machine
from experiments.harness.definition import Experiment, Variant
from experiments.harness.measure import Job, run_in_fresh_process
from experiments.harness.rounds import in_turn
from experiments.harness.run import NOT_INSTALLED, Curves, Run

RunKey = tuple[str, str, int, str, str]
"""Variant, contender, seed, code and machine. A stored run stands in only for one with the same key."""

Stamps = dict[str, dict[str, Any]]
"""By contender, the columns of a run that depend on where it is made."""


@dataclass(frozen=True)
class Plan:
    """An experiment with the command's options applied. `changes` words those that alter its settings."""

    experiment: Experiment
    contenders: tuple[Contender, ...]
    seeds: int
    data_folder: Path | None = None
    changes: tuple[str, ...] = ()
    only: Collection[str] = ()  # the variants to run, if not all

    @property
    def variants(self) -> list[Variant]:
        return [variant for variant in self.experiment.variants if not self.only or variant.name in self.only]

    def dataset(self, seed: int) -> Dataset:
        steps = max(variant.steps for variant in self.experiment.variants)
        return self.experiment.data(seed, steps, self.data_folder)

    def missing(self, seed: int, stamps: Stamps, stored: Collection[RunKey]) -> list[tuple[Variant, Any]]:
        """The runs of one seed that are not stored, in their order."""
        made_by = itemgetter("code", "machine")
        return [
            (variant, one)
            for index, variant in enumerate(self.variants)
            for one in in_turn(self.contenders, seed + index)
            if (variant.name, one.name, seed, *made_by(stamps[one.name])) not in stored
        ]


def stamp(contenders: Collection[Contender]) -> Stamps:
    """Describe this machine and its copy of each contender. One that is not installed has no "versions"."""
    here, source = machine.describe_machine() | {"commit": machine.commit()}, machine.source_digest()
    stamps = {}
    for contender in contenders:
        versions = machine.versions(contender.libraries)
        own_file = contender.options["path"].read_bytes().hex() if "path" in contender.options else ""
        code = machine.digest(source, versions, own_file)
        stamps[contender.name] = here | {"versions": versions, "code": code}
    return stamps


def data_digest(data: Dataset) -> str:
    parts = [(a.shape, hashlib.sha256(np.ascontiguousarray(a).data).hexdigest()) for a in _arrays(data)]
    return machine.digest(parts)


def run_seed(
    plan: Plan, seed: int, stored: Collection[RunKey], progress: Callable[[Variant, str, int, int], None]
) -> Iterator[tuple[Run, Curves | None]]:
    """Make a seed's missing runs here, one at a time. `progress` takes variant, contender, seed and steps."""
    stamps = stamp(plan.contenders)
    data, experiment = plan.dataset(seed), plan.experiment
    scale = data.target_scale if experiment.assessed else None
    for variant, contender in plan.missing(seed, stamps, stored):
        report = partial(progress, variant, contender.name, seed)
        report(0)
        if stamps[contender.name]["versions"]:
            job = Job(contender, variant, seed, experiment.target_loss, experiment.probe, scale)
            columns, curves = run_in_fresh_process(job, _arrays(data), report)
        else:
            columns, curves = {"status": NOT_INSTALLED, "reason": contender.install_command}, None
        columns |= stamps[contender.name]
        yield Run(variant.name, contender.name, seed, steps=variant.steps, **columns), curves


def _arrays(data: Dataset) -> tuple[np.ndarray, ...]:
    return data.x_train, data.y_train, data.x_test, data.y_test
