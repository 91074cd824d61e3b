"""The check, measured: a mutant fails exactly when it changes what the example computes."""

import warnings

import numpy as np
import pytest

from experiments.check.cases import MODELS
from experiments.check.verdict import Settings, check_file
from tests.experiments.check.files import ADAM_EXAMPLE, EXAMPLE, EXAMPLES
from tests.experiments.check.mutants import mutants

PLAIN = [("mse", "linear", {}), ("mse", "sigmoid", {}), ("cross_entropy", "softmax", {})]
OPTIONS = [
    ("binary_cross_entropy", "sigmoid", {"momentum": 0.5}),
    ("mse", "linear", {"adam": True, "l2": 0.1}),
]


def result(source, problems):
    """Losses and final outputs, on models and data that the check does not use."""
    rng, names, found = np.random.default_rng(5), {}, []
    try:
        exec(source, names)
        for loss, last, options in problems:
            kernels = [rng.normal(size=shape) / 2 for shape in [(3, 9), (9, 8), (8, 6), (6, 4)]]
            biases = [rng.normal(size=kernel.shape[1]) for kernel in kernels]
            net = names["Adapter"](kernels, biases, ["relu", "tanh", "sigmoid", last], loss, 0.1, **options)
            x, y = rng.normal(size=(10, 3)), np.eye(4)[rng.integers(4, size=10)]
            found += [float(net.step(x, y)) for _ in range(4)] + list(np.hstack(net.outputs(x)).flat)
    except Exception:
        return None
    return np.array(found)


@pytest.mark.parametrize(
    ("path", "problems", "models", "least"),
    [(EXAMPLE, PLAIN, [MODELS[i] for i in (1, 0, 6)], 150), (ADAM_EXAMPLE, OPTIONS, MODELS[4:5], 150)],
)
def test_a_mutant_fails_exactly_when_it_changes_the_result(
    path, problems, models, least, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(EXAMPLES)
    warnings.simplefilter("ignore")
    source, misjudged, changes = path.read_text(), [], 0
    original = result(source, problems)
    for description, mutant in mutants(source):
        found = result(mutant, problems)
        changed = found is None or found.shape != original.shape or not np.allclose(found, original, 1e-7)
        (tmp_path / "net.py").write_text(mutant)
        failed = any(check_file(tmp_path / "net.py", Settings([model], 4)).exit_status for model in models)
        changes += changed
        misjudged += [description] * (failed != changed)
    assert misjudged == []
    assert changes >= least
