"""The timers and the rounds, on a simulated clock."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from experiments.contenders import CONTENDERS, Contender
from experiments.harness.run import FAILED, OK, UNSUPPORTED
from experiments.scaling.cases import Case
from experiments.scaling.rounds import best_sgemm, interleaved
from experiments.scaling.timing import step_seconds
from experiments.scaling.workers import Bench, Timing, Worker

CASE = Case(4, 1, 2)


class SimulatedTrainer:
    """Sets up for `set_up` seconds, then takes 1,000 steps of 2 seconds."""

    task = SimpleNamespace(steps=1000)

    def __init__(self, set_up, steps_per_report, weight=0.0):
        self.now, self.set_up, self.steps_per_report, self.weight = 0, set_up, steps_per_report, weight

    def train(self, progress):
        self.now += self.set_up
        for step in range(1, self.task.steps + 1):
            self.now += 2
            if step % self.steps_per_report == 0:
                progress(step)

    def get_weights(self):
        return [np.array(self.weight)]

    def timed(self):
        return step_seconds(self, window=50, clock=lambda: self.now)


@pytest.mark.parametrize("steps_per_report", [1, 7, 100])
def test_set_up_is_left_out_and_training_stops_early(steps_per_report):
    trainer = SimulatedTrainer(500, steps_per_report)
    assert trainer.timed() == 2
    assert trainer.now <= 500 + 2 * 200


@pytest.mark.parametrize("steps_per_report", [1000, 2000])
def test_a_trainer_that_works_in_one_piece_is_timed_whole(steps_per_report):
    assert SimulatedTrainer(0, steps_per_report).timed() == 2


def test_a_diverged_trainer_gives_no_time():
    with pytest.raises(FloatingPointError):
        SimulatedTrainer(0, 1, weight=np.nan).timed()


def turns(seconds, rounds=5):
    def timer(value):
        return lambda case, window: Timing(OK, value) if value else Timing(UNSUPPORTED)

    timers = {name: timer(value) for name, value in seconds.items()}
    return [name for name, _, _ in interleaved(CASE, timers, rounds, 1, always=["native"])]


def test_contenders_take_turns_to_go_first():
    assert turns({"native": 1, "jax": 1}, 3) == ["native", "jax", "jax", "native", "native", "jax"]


def test_only_peers_in_the_race_and_ournet_run_every_round():
    seconds = {"native": 50, "jax": 1, "torch": 1.4, "keras-jax": 2, "keras": 4, "sklearn": None}
    expected = {"native": 5, "jax": 5, "torch": 5, "keras-jax": 2, "keras": 1, "sklearn": 1}
    assert Counter(turns(seconds)) == expected


def test_a_fast_ournet_removes_no_peer():
    assert Counter(turns({"native": 1, "numpy": 2, "jax": 100}))["jax"] == 5


def test_a_model_that_a_peer_cannot_express_is_marked():
    pytest.importorskip("sklearn")
    timing = Bench(CONTENDERS["sklearn"]).time(Case(4, 1, 2, dropout=True), 0.001)
    assert (timing.status, timing.seconds) == (UNSUPPORTED, None)
    assert "Dropout" in timing.reason


def test_a_process_that_dies_fails_one_case():
    worker = Worker(Contender("matmul", adapter=""))
    try:
        assert worker.time(CASE, 0.001).status == OK
        worker.child._process.kill()
        assert worker.time(CASE, 0.001).status == FAILED
        assert worker.time(CASE, 0.001).status == OK
    finally:
        worker.close()


def test_the_sgemm_rate_is_that_of_the_fastest_library(monkeypatch):
    seconds = {"numpy": 2.0, "jax": 0.5, "torch": 0.1}
    monkeypatch.setattr(Worker, "time", lambda self, library, window: Timing(OK, seconds[library]))
    assert best_sgemm({"jax", "keras"}) == (pytest.approx(2 * 1024**3 / 0.5e9), "jax")
