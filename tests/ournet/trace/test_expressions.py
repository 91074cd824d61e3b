"""Each traced function gives NumPy's type and value, in the graph and in all that runs it."""

import re

import numpy as np
import pytest

import ournet as nn
from ournet.engines.errors import Untraceable
from ournet.engines.trace import symbols as tracer
from tests.ournet.trace import interpreter
from tests.ournet.trace.in_layers import Trial
from tests.ournet.trace.programs import (
    EXTREME,
    FINITE,
    TEMPLATES,
    Program,
    generate,
    quietly,
    symbols,
    values,
)


def arrays(rows):
    rng = np.random.default_rng(rows)
    reals = {
        "x": ((rows, 4), "f4"),
        "y": ((rows, 3, 4), "f8"),
        "w": ((4, 3), "f4"),
        "u": ((4,), "f8"),
        "z": ((), "f4"),
    }
    others = {"whole": values(rng, (rows, 4), np.int64), "truth": values(rng, (rows, 1), np.int64) > 0}
    return {name: values(rng, *form, EXTREME) for name, form in reals.items()} | others


def assert_graph_agrees(program, inputs):
    graph, names = symbols(inputs)
    traced = program(names)
    with quietly():
        found = interpreter.run(graph, [traced[step.name].node for step in program.steps], inputs)
    program.assert_agrees(
        found, inputs, lambda known: [np.asarray(known[step.name]) for step in program.steps]
    )


def test_every_traced_function_on_extreme_values(monkeypatch):
    class Watched(dict):
        def __getitem__(self, function):
            unused.discard(function)
            return super().__getitem__(function)

    unused = set(tracer.FUNCTIONS)
    monkeypatch.setattr(tracer, "FUNCTIONS", Watched(tracer.FUNCTIONS))
    for seed, template in enumerate(dict.fromkeys(TEMPLATES)):
        program = generate(seed, arrays, 4, templates=[template])
        assert program.steps, template
        known = {name: np.asarray(value) for name, value in program(arrays(9)).items()}
        for step in program.steps:  # each from NumPy's own operands, so that no rounding adds up
            assert_graph_agrees(Program([step], {}), {name: known[name] for name in step.reads})
    assert not unused


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_in_the_graph(seed):
    assert_graph_agrees(generate(seed, arrays, 10), arrays(5))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_native_functions_over_the_whole_range(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    functions = np.exp, np.expm1, np.log, np.log1p, np.tanh, np.sqrt, np.sign, np.floor, np.rint, np.cosh
    with quietly():
        sizes = np.exp2(rng.uniform(limits.minexp - limits.nmant, limits.maxexp - 0.01, 2000))
        x = np.hstack([sizes, -sizes, rng.uniform(-750, 750, 2000), rng.normal(0, 3, 2000), FINITE]).astype(
            dtype
        )

        class Functions(nn.Layer):
            def output_shape(self, input_shape):
                return (len(functions),)

            def forward(self, x, params, mode):
                return np.hstack([function(x) for function in functions]), None

        net = nn.Network([Functions()], 1, dtype=dtype)
        found, expected = (net.predict(x, engine=engine) for engine in ("native", "numpy"))
    np.testing.assert_allclose(found, expected, rtol=8 * limits.eps, atol=2 * limits.smallest_subnormal)
    np.testing.assert_array_equal(np.signbit(found[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_predict_natively(seed):
    trial = Trial(seed, 12, mixes_rows=seed % 2 == 1)
    net = trial.predictor()
    for rows, threads in (1, 1), (2, 1), (5, 2), (70, 2):
        trial.assert_predicted(
            net.predict(trial.rows(rows), engine="native", threads=threads), trial.rows(rows)
        )


@pytest.mark.parametrize("seed", range(10, 18))
def test_random_programs_as_native_gradients(seed):
    with quietly():
        Trial(seed, 12, mixes_rows=True).assert_fit_agrees(*[(1, 1), (5, 1), (70, 1), (70, 2)][seed % 4])


def test_random_programs_in_onnx_runtime(tmp_path):
    runtime, path, refusals = pytest.importorskip("onnxruntime"), tmp_path / "model.onnx", []
    templates = [each for each in TEMPLATES if not re.search(r"uniform|len\(|size", each)]
    for seed in range(40):
        trial = Trial(seed, 12, extreme=False, templates=templates)
        try:
            trial.predictor().export(path)
        except Untraceable as error:
            refusals.append(str(error))
            continue
        session = runtime.InferenceSession(path)
        for x in map(trial.rows, (1, 5)):
            trial.assert_predicted(session.run(None, {"input": x})[0], x)
    assert len(refusals) < 15 and all("number of rows" in each for each in refusals)
