"""Runs a case on both engines."""

import numpy as np


def results(case, x, y, engine, dtype, **options):
    net = case.network(dtype)
    history = net.fit(x, y, engine=engine, **options)
    assert history.engine == engine
    measures = [] if history.accuracy is None or dtype == "float32" else [history.accuracy]
    predictions = [net.predict(rows, engine=engine, threads=options.get("threads")) for rows in (x, x[:1])]
    scores = net.evaluate(x, y, sample_weight=options.get("sample_weight"), engine=engine)
    measures.append(np.array(list(scores.values())[: 1 if dtype == "float32" else 2], dtype))
    return [history.loss, *measures, *net.variables.arrays(), *predictions]


def assert_engines_agree(case, x, y, dtype="float64", **options):
    tolerance = 1e-10 if dtype == "float64" else 2e-4
    native, reference = (results(case, x, y, engine, dtype, **options) for engine in ("native", "numpy"))
    for found, expected in zip(native, reference, strict=True):
        assert found.dtype == expected.dtype == dtype
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * max(np.abs(expected).max(), 1))
