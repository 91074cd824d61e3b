"""Measurements that need a process in which nothing has been compiled yet."""

import multiprocessing
import time
import warnings
from concurrent.futures import ProcessPoolExecutor


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed_fits(count, net, x, y, settings):
    """Seconds and history of each fit in a row. The first includes importing the compiler, if it is used."""
    results = []
    for _ in range(count):
        began = time.perf_counter()
        history = net.fit(x, y, verbose=False, **settings)
        results.append((time.perf_counter() - began, history))
    return results


def timed_estimator(estimator, x, y):
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    began = time.perf_counter()
    estimator.fit(x, y)
    return time.perf_counter() - began
