"""The regression task: y = sin x."""

import numpy as np

from experiments.datasets.dataset import Dataset, check_size

SINE_RANGE = (-2 * np.pi, 2 * np.pi)
TEST_POINTS = 500
# Weights are drawn from the bare seed; a stream of its own keeps the samples independent of them.
SAMPLE_STREAM = 1


def load_sine(seed: int, rows: int) -> Dataset:
    """Draw `rows` uniform samples. With rows = steps × batch size, every step gets fresh ones.

    A shorter run sees the start of a longer run's samples. The test points are evenly spaced.
    """
    check_size((rows,), "sine samples")
    low, high = SINE_RANGE
    x = np.random.default_rng([seed, SAMPLE_STREAM]).random((rows, 1), dtype=np.float32)
    x *= high - low
    x += low
    x_test = np.linspace(low, high, TEST_POINTS, dtype=np.float32)[:, None]
    return Dataset(x, np.sin(x), x_test, np.sin(x_test), name="sine")
