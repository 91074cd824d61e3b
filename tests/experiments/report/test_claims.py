import numpy as np
import pytest

from experiments import built_in
from tests.experiments.report.made_up import run, store


def verdicts(folder, name, column, values_by_seed):
    experiment = built_in(name)
    runs = [
        run(variant.name, "ournet", seed, **{column: value})
        for seed, values in enumerate(values_by_seed)
        for variant, value in zip(experiment.variants, values, strict=False)
    ]
    return experiment.verdict(store(folder, experiment, runs))


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([[10, 20, 30]], "holds (true in 1 of 1"),
        ([[10, 20, None]], "holds ("),
        ([[30, 20, 40]], "does not hold"),
        ([[None, 20, 30]], "does not hold"),
        ([[20, 20, 30]], "does not hold"),
        ([[10, 20, 30], [10, 30, 20]], "holds only sometimes (true in 1 of 2"),
        ([[10, None, None]], "cannot be judged"),
        ([[10, 20]], "cannot be judged"),
    ],
)
def test_deeper_needs_more_steps(tmp_path, steps, verdict):
    assert f"more steps. Verdict: {verdict}" in verdicts(tmp_path, "depth", "steps_to_target", steps)[1]


@pytest.mark.parametrize(("worst", "verdict"), [(0.96, "holds ("), (0.9599, "does not hold")])
def test_batch_sizes_give_a_similar_result(tmp_path, worst, verdict):
    assert verdict in verdicts(tmp_path, "batch_size", "test_accuracy", [[0.97, 0.97, worst, 0.97]])[0]


@pytest.mark.parametrize(
    ("claim", "column", "regression", "network"),
    [(0, "test_accuracy", 0.92, 0.97), (1, "steps_to_target", 90, 50), (2, "seconds_to_target", 2, 1)],
)
def test_the_network_against_softmax_regression(tmp_path, claim, column, regression, network):
    assert "holds (" in verdicts(tmp_path / "a", "softmax", column, [[regression, network]])[claim]
    assert "does not hold" in verdicts(tmp_path / "b", "softmax", column, [[network, regression]])[claim]


@pytest.mark.parametrize(
    ("loss", "steps", "verdict"),
    [
        (0.1 + np.exp(-np.arange(100) / 5), 30, "holds ("),
        (np.linspace(2, 0.1, 100), 95, "does not hold"),
        (1 + np.exp(-np.arange(100) / 5), None, "does not hold"),
    ],
    ids=["settles", "still falling", "settles above the target"],
)
def test_convergence(tmp_path, loss, steps, verdict):
    experiment = built_in("notmnist")
    records = store(tmp_path, experiment, [run("3-layer ReLU", "ournet", steps_to_target=steps)], loss=loss)
    assert verdict in experiment.verdict(records)[0]
