"""The timer of steps, on a simulated clock, and what the other timers call."""

from types import SimpleNamespace

import numpy as np
import pytest

from experiments.contenders import CONTENDERS
from experiments.contenders.ournet_engines import OurnetTrainer
from experiments.harness.measure import Job
from experiments.scaling.cases import Case
from experiments.scaling.timers import maker, step_seconds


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


@pytest.mark.parametrize(
    ("work", "rows"), [("fit_batch", [4]), ("fit_batch + predict", [4, 1]), ("predict", [4])]
)
def test_each_call_does_the_named_work_on_new_rows(monkeypatch, work, rows):
    case, seen = Case(4, 1, 4, work=work), []
    for method in "fit_batch", "predict":
        monkeypatch.setattr(OurnetTrainer, method, lambda self, x, *y: seen.append(x))
    timer, _ = maker(work, Job(CONTENDERS["numpy"], case.variant()), *case.data())()
    seen.clear()
    assert timer(0) > 0 and timer(0) > 0
    assert [len(x) for x in seen] == rows * 2 and len({x.tobytes() for x in seen}) == len(seen)
