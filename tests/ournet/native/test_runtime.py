"""Training threads, memory and the cache of compiled code."""

import gc
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import product

import numpy as np
import psutil
import pytest

import ournet as nn
from ournet import SGD, Dense
from ournet.data.batches import Batches
from ournet.engines.native import jit, runtime, trainer
from ournet.fitting import training
from tests.cases import SINE, Case


def trained(case, **options):
    net = case.network("float32")
    net.fit(*case.data(1000), batch_size=100, engine="native", **options)
    return net


def test_the_result_does_not_depend_on_which_thread_runs_a_task(monkeypatch):
    together = trained(SINE, steps=300, threads=4).get_weights()
    monkeypatch.setattr(runtime.Helper, "wake", lambda helper: None)
    for shared, alone in zip(together, trained(SINE, steps=300, threads=4).get_weights(), strict=True):
        np.testing.assert_array_equal(shared, alone)


@pytest.mark.parametrize("options", [{}, {"validation_split": 0.1}])
@pytest.mark.parametrize("growth", [1, 1e30])
def test_shuffling_ahead_changes_nothing_even_if_training_diverges(monkeypatch, growth, options):
    monkeypatch.setattr(trainer, "usable_cores", lambda: 2)
    monkeypatch.setattr(training, "AHEAD_ROWS", 1)
    monkeypatch.setattr(training, "MAX_CHUNK_ROWS", 170)
    cutters, cut = set(), Batches.chunk
    monkeypatch.setattr(Batches, "chunk", lambda *args: cutters.add(threading.get_ident()) or cut(*args))
    case = Case(optimizer=SGD(nn.ExponentialDecay(0.01, 95, growth, staircase=True)))

    def outcome(threads):
        net = case.network("float32")
        with pytest.raises(nn.DivergenceError) if growth > 1 else nullcontext():
            net.fit(*case.data(75), batch_size=10, steps=120, engine="native", threads=threads, **options)
        return [net.history.loss, net.position, *net.get_weights()]

    plain = outcome(1)
    assert len(cutters) == 1
    np.testing.assert_equal(outcome(None), plain)
    assert len(cutters) > 1


def test_new_settings_and_a_repeat_compile_nothing():
    trained(replace(SINE, optimizer=SGD(0.01, 0.9)), steps=1)
    compiled = len(jit._addresses)
    trained(replace(SINE, optimizer=SGD(nn.CosineDecay(0.003, 10), 0.5)), steps=1)
    assert len(jit._addresses) == compiled


def test_the_callers_floating_point_mode_is_restored():
    trained(SINE, steps=1)
    assert np.float32(1e-38) / np.float32(100) > 0


def test_built_in_layers_flush_denormal_numbers_on_every_thread():
    net = nn.Network([nn.Rescaling(1e-20)], 1)
    x = np.full((64, 1), 1e-20, np.float32)
    assert net.predict(x, engine="numpy").all()
    assert not net.predict(x, engine="native", threads=2).any()


def test_a_thousand_fits_leak_no_memory_or_threads():
    case = Case((Dense(3),))
    x, y = case.data(64)

    def fit(times):
        for _ in range(times):
            case.network().fit(x, y, engine="native", threads=2)
        gc.collect()
        return psutil.Process().memory_info().rss, threading.active_count(), len(jit._addresses)

    with pytest.MonkeyPatch.context() as patch:
        runtime.close_shared_teams()
        patch.setattr(runtime, "LONG_SECONDS", 0)
        memory, *counts = fit(100)
        memory_after, *counts_after = fit(1000)
    assert counts_after == counts
    assert memory_after - memory < 16e6


@pytest.mark.parametrize("engine", ["numpy", "native"])
def test_memory_beyond_a_mapped_data_set_does_not_grow_with_its_rows(tmp_path, engine):
    case = Case((Dense(32, "relu"), Dense(10, "softmax")), (784,), nn.CrossEntropy())

    def peak(rows):
        x = np.lib.format.open_memmap(tmp_path / f"{rows}.npy", "w+", np.uint8, (rows, 784))
        y = np.arange(rows) % 10
        tracemalloc.start()
        net = case.network("float32")
        net.fit(x, y, batch_size=500, steps=120, engine=engine)
        net.evaluate(x[:60_000], y[:60_000], engine=engine)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    # What does grow is a shuffled row number and a label for each row: 12 bytes beside the row's 784.
    assert peak(600_000) < peak(60_000) + 16 * 540_000 + 2**24


def test_one_row_follows_the_weights_and_checks_its_input():
    net = trained(SINE, steps=1)
    row = np.array([[0.5]], np.float32)
    for _ in range(2):
        first, second = (net.predict(x, engine="native") for x in (row, -row))
        np.testing.assert_allclose(
            [first, second], [net.predict(x, engine="numpy") for x in (row, -row)], 1e-5
        )
        net.set_weights([array * 1.5 for array in net.get_weights()])
    for bad in (row * np.nan, np.array([[1.0], [np.inf]])):
        with pytest.raises(ValueError, match="NaN, infinity"):
            net.predict(bad, engine="native")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(net)).predict(row), net.predict(row), 1e-5)


def test_many_threads_may_predict_at_once():
    net = trained(SINE, steps=1)
    parts = [np.full((rows, 1), rows / 1000, np.float32) for rows in [1, 7, 1, 3000, 1, 1025] * 10]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda x: net.predict(x, engine="native"), parts))
    for x, output in zip(parts, found, strict=True):
        np.testing.assert_allclose(output, net.predict(x, engine="numpy"), 1e-5)


def test_auto_goes_by_the_size_of_the_job():
    x, y = SINE.data(1000)
    assert SINE.network().fit(x, y, batch_size=100, steps=10).engine == "numpy"
    assert SINE.network().fit(x, y, batch_size=100, steps=2000).engine == "native"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("width", [1, 3, 16, 37])
@pytest.mark.parametrize("rows", [1, 3000])
def test_predict_refuses_a_value_that_is_not_finite_wherever_it_lies(rows, width, dtype):
    net = nn.Network([nn.Dense(4, "tanh"), nn.Dense(1)], width, dtype=dtype)  # tanh would hide an infinity
    x = np.random.default_rng(0).standard_normal((rows, width)).astype(dtype)
    for row, column, value in product({0, rows - 1}, {0, width // 2, width - 1}, [np.nan, np.inf, -np.inf]):
        bad = x.copy()
        bad[row, column] = value
        with pytest.raises(ValueError, match="NaN, infinity"):
            net.predict(bad, engine="native", threads=2)
        found = net.predict(x, engine="native", threads=2)
        np.testing.assert_allclose(found, net.predict(x, engine="numpy"), atol=1e-5)
