"""What runs in workers. It imports nothing that a first fit would have to import for itself."""

import time
import warnings

from experiments.harness.worker import Worker


def in_fresh_process(function, *arguments):
    with Worker() as worker:
        return worker.call(function, *arguments)


def seconds_of(function, *arguments):
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def last_fit(count, net, x, y, settings):
    """Seconds of the last of `count` fits. The first includes importing the compiler, if that is used."""
    for _ in range(count):
        began = time.perf_counter()
        history = net.fit(x, y, verbose=False, **settings)
        seconds = time.perf_counter() - began
    assert len(history.loss) == settings["steps"] and settings["engine"] in ("auto", history.engine)
    return seconds


def job(case, steps):
    """The last arguments of `last_fit`, but for the engine."""
    x, y = case.data()
    return case.variant().network(x.shape[1:], seed=0), x, y, {"batch_size": case.batch, "steps": steps}
