"""An experiment that runs in a moment, and users' networks that misbehave on request."""

import time
from dataclasses import replace

import numpy as np

from experiments.datasets import Dataset
from experiments.harness import records
from experiments.harness.cli import main
from experiments.harness.definition import Experiment, Variant
from ournet import SGD, CrossEntropy, Dense


def two_clouds(seed, steps, folder):
    generator = np.random.default_rng(seed)
    y = generator.integers(0, 2, 80)
    gap = float((folder / "gap").read_text()) if folder else 3
    x = (generator.normal(size=(80, 3)) + gap * (y[:, None] - 0.5)).astype(np.float32)
    return Dataset(x[:60], y[:60], x[60:], y[60:], class_names=("a", "b"), standard=gap == 3)


VARIANT = Variant("=small", (Dense(4, "tanh"), Dense(2, "softmax")), CrossEntropy(), SGD(0.2), 16, 40, True)
TINY = Experiment(
    "tiny", "Tiny", two_clouds, (VARIANT,), ("numpy",), quick_steps=5, target_loss=0.2, probe=np.eye(3)
)

_USER_FILE = """
import os, pathlib, time

class Adapter:
    def __init__(self, kernels, biases, *settings):
        self.own = kernels, biases
        here = pathlib.Path(__file__).parent
        {behaviour}
    def step(self, x, y):
        return 1.0
    def outputs(self, x):
        return x
    def weights(self):
        return self.own
"""
# The first process to find the file `trap` takes it, leaves its id there, and hangs.
HANGS_ONCE = """try: (here / "trap").rename(here / "taken")
        except FileNotFoundError: return
        (here / "taken").write_text(str(os.getpid()))
        (here / "taken").rename(here / "pid")
        time.sleep(300)"""


def user_file(folder, behaviour="pass", name="mine.py"):
    (folder / name).write_text(_USER_FILE.format(behaviour=behaviour))
    return str(folder / name)


def run(out, *options, **changes):
    return main(replace(TINY, **changes), ["--out", str(out), *map(str, options)])


def runs(out):
    return records.load(out / "tiny").runs


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


if __name__ == "__main__":
    raise SystemExit(main(TINY))
