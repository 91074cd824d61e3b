"""Seconds per step or call on both engines, in the steady-state cases of `python -m experiments.scaling`."""

import os
import random

import pytest

from experiments.contenders import CONTENDERS
from experiments.harness.measure import Job
from experiments.scaling import suites, timers

SHAPE_SEED = int(os.environ.get("OURNET_SHAPE_SEED") or random.randrange(10**6))
CASES = [case for case in suites.cases_of(suites.NAMES, SHAPE_SEED) if not case.first_steps]


@pytest.mark.parametrize("engine", ["numpy", "native"])
@pytest.mark.parametrize("case", CASES)
def test_steady_state(record, steady, case, engine):
    make = timers.maker(case.work, Job(CONTENDERS[engine], case.variant()), *case.data())
    record(steady(make), case.name + f" (seed {SHAPE_SEED})" * (case in suites.drawn(SHAPE_SEED)))
