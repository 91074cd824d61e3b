"""Whether a step takes longer when it draws from ten times as many rows."""

import time
from functools import partial

import numpy as np
import pytest

from experiments import built_in
from ournet import Callback


class Stopwatch(Callback):
    """Times the steps alone. Checking the data, once for each fit, does grow with its size."""

    def on_train_begin(self, net, history):
        self.began = time.perf_counter()

    def on_train_end(self, net, history):
        self.seconds = time.perf_counter() - self.began


def steps(net, path, y, engine):
    x, watch = np.load(path, mmap_mode="r")[: len(y)], Stopwatch()
    net.fit(x, y, 500, steps=1200, engine=engine, callbacks=[watch], verbose=False)
    return watch.seconds


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_ten_times_mnists_rows_from_a_memory_map(compare, worker, tmp_path, engine):
    experiment = built_in("mnist")
    (variant,), data = experiment.variants, experiment.data(0, 1, None)
    rows = len(data.x_train)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (10 * rows, *data.input_shape))
    x.reshape(10, rows, -1)[:] = data.x_train
    x.flush()
    fit = partial(worker.call, steps, variant.network(data.input_shape, seed=0), tmp_path / "x.npy")
    once, tenfold = (partial(fit, np.concatenate([data.y_train] * count), engine) for count in (1, 10))
    once()
    compare(once=once, tenfold=tenfold)
    (tmp_path / "x.npy").unlink()
