"""Training and prediction on both engines, over the cases of `python -m experiments.scaling`.

A training round is one whole `fit` with its code already compiled. `extra_info` has the time per step.
"""

import os
import random
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from experiments.scaling import suites
from ournet.engines import Untraceable

SHAPE_SEED = int(os.environ.get("OURNET_SHAPE_SEED") or random.randrange(10**6))
CASES = suites.cases_of(suites.NAMES, SHAPE_SEED)
FIT_SECONDS, MOST_STEPS = 0.02, 2000

pytestmark = pytest.mark.parametrize("engine", ["numpy", "native"])


@pytest.fixture
def warm_up(benchmark, case):
    """Label the benchmark, and make the call that compiles."""
    benchmark.group = case.name + (f" (seed {SHAPE_SEED})" if case in suites.drawn(SHAPE_SEED) else "")

    def call(function):
        try:
            function()
        except Untraceable as error:
            pytest.skip(str(error))

    return call


@pytest.mark.parametrize("case", [case for case in CASES if not case.predict])
def test_steps(benchmark, warm_up, case, engine):
    task = case.task(FIT_SECONDS)
    task = replace(task, steps=min(task.steps, MOST_STEPS))

    def fit(steps=task.steps):
        return task.net.fit(
            task.x, task.y, task.batch_size, steps=steps, shuffle=task.shuffle, engine=engine, verbose=False
        )

    warm_up(lambda: fit(1))
    history = benchmark.pedantic(fit, rounds=5)
    assert (history.engine, len(history.loss)) == (engine, task.steps)
    if benchmark.enabled:
        benchmark.extra_info["seconds_per_step"] = benchmark.stats["median"] / task.steps


@pytest.mark.benchmark(max_time=0.3)
@pytest.mark.parametrize("case", [case for case in CASES if case.predict])
def test_predict(benchmark, warm_up, case, engine):
    net, batches = case.network(), cycle(case.batches_to_predict())

    def predict():
        x = next(batches)
        return x, net.predict(x, engine=engine)

    warm_up(predict)
    x, output = benchmark(predict)
    np.testing.assert_allclose(output[:100], net.predict(x[:100], engine="numpy"), atol=1e-5)
