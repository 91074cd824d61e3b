"""The cases, in suites. Three sweeps vary one size of `BASE`; one suite is drawn at random."""

import math
import random
from collections.abc import Iterable
from dataclasses import replace

from experiments.scaling.cases import NARROW, PREDICT, SMALL_BATCH, Case, SequenceCase

BASE = Case(width=128, depth=2, batch=128)
SWEEPS = {"width": (8, 32, 128, 512, 2048), "depth": (1, 2, 4, 8), "batch": (1, 16, 128, 1024, 4096)}
SMALL = Case(64, 2, 32, inputs=20, outputs=1)
# Each model's batch, and steps for which its fastest peer needs a few seconds.
SEQUENCES = {
    "mnist1d cnn": (100, 3000),
    "mnist1d gru": (100, 2000),
    "lstm 50": (32, 2000),
    "names gru": (32, 2000),
    "names transformer": (32, 500),
}

FIXED: dict[str, list[Case | SequenceCase]] = {
    **{size: [replace(BASE, **{size: value}) for value in values] for size, values in SWEEPS.items()},  # type: ignore[arg-type]
    "narrow": [
        Case(17, 3, 32, inputs=5, outputs=1, optimizer="Adam"),
        Case(100, 1, 200, inputs=30, outputs=3, optimizer="Adam"),
        Case(63, 6, 7, inputs=21, outputs=1),
        Case(256, 2, 1, optimizer="Adam"),
        Case(255, 3, 32, inputs=100, optimizer="Adam"),
        Case(256, 3, 512, inputs=256),
        Case(8, 1, 256, inputs=1, outputs=1),
        Case(200, 1, 64, inputs=13, outputs=1, optimizer="Adam"),
        Case(256, 1, 24, inputs=784),
        Case(256, 1, 512, inputs=784),
        Case(141, 1, 48, inputs=29, outputs=5, last_width=67),
    ],
    "wide": [
        Case(777, 2, 32, optimizer="Adam"),
        Case(384, 2, 2048),
        Case(1023, 2, 512, inputs=256, optimizer="Adam"),
        Case(2048, 1, 512, inputs=512),
        Case(2048, 4, 128, optimizer="Adam"),
    ],
    "inputs": [
        Case(128, 2, 256, inputs=784),
        Case(128, 2, 256, inputs=784, density=0.2),
        Case(64, 1, 32, inputs=2000, density=0.02, optimizer="Adam"),
        replace(BASE, shuffle=False),
    ],
    "layers": [
        replace(BASE, dropout=True),
        replace(BASE, normalization=True),
        Case(75, 4, 32, optimizer="Adam", dropout=True, normalization=True),
    ],
    "float64": [
        Case(50, 3, 32, outputs=1, optimizer="Adam", dtype="float64"),
        Case(200, 2, 256, dtype="float64"),
    ],
    "convolution": [
        Case(8, 2, 128, inputs=784, optimizer="Adam", convolution=True),
        Case(32, 2, 32, inputs=784, convolution=True),
    ],
    "predict": [
        Case(8, 1, 100_000, inputs=300, outputs=1, work=PREDICT),
        Case(33, 3, 1, inputs=10, outputs=1, work=PREDICT),
        Case(33, 3, 100_000, inputs=10, outputs=1, work=PREDICT),
        Case(256, 2, 1, inputs=100, work=PREDICT),
        Case(256, 2, 100_000, inputs=100, work=PREDICT),
        Case(512, 2, 1, inputs=512, work=PREDICT),
        Case(2048, 2, 1, inputs=512, work=PREDICT),
        Case(2048, 2, 1, inputs=2048, work=PREDICT),
        Case(2048, 8, 1, inputs=100, work=PREDICT),
    ],
    "rows": [
        *(replace(SMALL, batch=rows, work=PREDICT) for rows in (1, 2, 8, 32, 128, 1000, 10_000)),
        *(Case(256, 2, rows, inputs=100, work=PREDICT) for rows in (3, 20, 300)),
    ],
    "online": [
        replace(SMALL, optimizer="Adam", work=method + between)
        for method in ("train_on_batch", "fit_batch")
        for between in ("", " + predict")
    ],
    "sequences": [SequenceCase(model, batch) for model, (batch, _) in SEQUENCES.items()],
    "sequences-compiling": [SequenceCase(name, rows, first_steps=n) for name, (rows, n) in SEQUENCES.items()],
    "sequences-predict": [SequenceCase(model, rows, PREDICT) for model in SEQUENCES for rows in (1, 256)],
    "length": [SequenceCase(f"lstm {length}", 32, first_steps=100) for length in (10, 100, 1000)],
}
RANDOM = "random"
NAMES = (*FIXED, RANDOM)


def drawn(seed: int) -> list[Case]:
    """Four narrow networks and a wide one. Sizes are uniform in their logarithms, so most are odd ones."""
    generator = random.Random(seed)

    def size(low: int, high: int) -> int:
        return round(math.exp(generator.uniform(math.log(low), math.log(high))))

    def case(width: int, depth: int, batch: int) -> Case:
        outputs = generator.choice([1, size(3, 30)])
        return Case(width, depth, batch, size(2, 800), outputs, generator.choice(["SGD", "Adam"]))

    narrow = [case(size(8, NARROW), generator.randint(1, 8), size(1, SMALL_BATCH)) for _ in range(4)]
    return [*narrow, case(size(NARROW + 1, 1024), generator.randint(1, 3), size(16, 1024))]


def cases_of(suites: Iterable[str], seed: int, quick: bool = False) -> list[Case | SequenceCase]:
    """Each case once. A quick run takes each suite's two cheapest, and `BASE` with a sweep."""
    cases = []
    for suite in suites:
        own: list[Case | SequenceCase] = [*drawn(seed)] if suite == RANDOM else FIXED[suite]
        if quick:
            own = sorted(own, key=lambda case: case.operations)[:2] + [BASE] * (suite in SWEEPS)
        cases += own
    return list(dict.fromkeys(cases))
